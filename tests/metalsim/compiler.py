"""Compiles Metal source to a shared library that the executor can run.

Usage: compiler.py CACHE_FOLDER < SOURCE. Prints the library's path, or the
compiler's errors with a non-zero status. It is a program of its own because its
caller, deep inside `mx.eval`, must not wait for the interpreter's lock.
"""

import hashlib
import importlib.util
import re
import subprocess
import sys
import tempfile
from pathlib import Path

SHADER_HEADERS = Path(__file__).resolve().parent / "shader"
LANGUAGE = [
    *("-x", "c++", "-std=c++17", "-nostdinc", f"-I{SHADER_HEADERS}"),
    *("-D__METAL_VERSION__=310", "-fno-exceptions", "-fno-rtti", "-fsigned-char"),
]
CODE = ["-O2", "-fPIC", "-fno-strict-aliasing", "-fno-stack-protector"]
WARNINGS = ["-Wall", "-Werror", "-Wno-duplicate-decl-specifier"]

KERNEL = re.compile(r"\[\[kernel\]\]\s*void\s+(\w+)\s*\((.*?)\)\s*\{", re.DOTALL)
INSTANTIATION = re.compile(
    r'template\s*\[\[\s*host_name\(\s*"(\w+)"\s*\)\]\]\s*\[\[kernel\]\]'
    r"\s*decltype\((.*?)\)\s*\2\s*;",
    re.DOTALL,
)
ATTRIBUTE = re.compile(r"\[\[(\w+)(?:\((\d+)\))?\]\]")
# `threadgroup` is a macro here, so its attribute needs another name.
THREADGROUP_ATTRIBUTE = re.compile(r"\[\[\s*threadgroup\s*\(")

SHARED_POINTER = r"ptr addrspace\((?P<space>[123])\) (?P<pointer>.+?)"
ALIGNMENT = r", align (?P<alignment>\d+)"
LOAD = re.compile(rf"= load (?P<type>[^,]+), {SHARED_POINTER}{ALIGNMENT}")
STORE = re.compile(rf"store (?P<type><.*?>|\w+) .+?, {SHARED_POINTER}{ALIGNMENT}")
BULK_COPY = re.compile(r"call void @llvm\.mem\w+\S*\.p[123]")


class CompileError(Exception):
    pass


def llvm(tool: str, *arguments: str, text: str | None = None) -> str:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise CompileError("The ziglang package is missing. Run `make setup`.")
    zig = Path(spec.origin).with_name("zig")
    done = subprocess.run(
        [zig, tool, *arguments], input=text, capture_output=True, text=True
    )
    if done.returncode:
        raise CompileError(done.stderr)
    return done.stdout


def argument_source(attribute: str, index: str) -> str:
    if attribute in ("buffer", "threadgroup_memory"):
        return f"metalsim::Bound<{str(attribute != 'buffer').lower()}, {index}>"
    return f"metalsim::Builtin<&metalsim::ThreadContext::{attribute}>"


def with_entry_points(source: str) -> str:
    """Plain C++, with each host name bound as the kernel's attributes say."""
    signatures = {
        name: ", ".join(argument_source(*found) for found in ATTRIBUTE.findall(body))
        for name, body in KERNEL.findall(source)
    }

    def entry_points(instantiation: re.Match[str]) -> str:
        host_name, kernel = instantiation.groups()
        template = kernel.partition("<")[0].strip()
        if template not in signatures:
            raise CompileError(f"{template} is not a [[kernel]] function")
        signature = f"metalsim::Signature<{signatures[template]}>"
        return (
            f'extern "C" void run_{host_name}(const metalsim::ThreadContext& c) '
            f"{{ {signature}::call({kernel}, c); }} "
            f'extern "C" void declare_{host_name}() '
            f"{{ {signature}::declare({kernel}); }}"
        )

    source = INSTANTIATION.sub(entry_points, source)
    return KERNEL.sub(lambda kernel: ATTRIBUTE.sub("", kernel[0]), source)


def with_access_hooks(ir: str) -> str:
    """Unoptimised LLVM IR, with a call before each access to shared memory."""
    lines = []
    for number, line in enumerate(ir.splitlines()):
        if BULK_COPY.search(line):
            raise CompileError("cannot check a whole struct copied to shared memory")
        if access := LOAD.search(line) or STORE.search(line):
            space = access["space"]
            size = f"getelementptr ({access['type']}, ptr null, i32 1)"
            lines += [
                f"%address{number} = "
                f"ptrtoint ptr addrspace({space}) {access['pointer']} to i64",
                f"call void @metalsim_access(i64 %address{number}, "
                f"i64 ptrtoint (ptr {size} to i64), i64 {access['alignment']}, "
                f"i32 {space}, i32 {int(access.re is STORE)})",
            ]
        lines.append(line)
    lines.append("declare void @metalsim_access(i64, i64, i64, i32, i32)")
    return "\n".join(lines)


def compile_library(source: str, library: Path) -> None:
    source = THREADGROUP_ATTRIBUTE.sub("[[threadgroup_memory(", source)
    expanded = llvm("clang", *LANGUAGE, "-include", "entry.h", "-E", "-", text=source)
    ir = llvm(
        "clang",
        *LANGUAGE,
        *CODE,
        *WARNINGS,
        *("-Wno-gnu-line-marker", "-Wno-unused-function"),
        *("-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-o", "-", "-"),
        text=with_entry_points(expanded),
    )
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        code, linked = f"{folder}/shader.o", f"{folder}/shader.so"
        hooked = with_access_hooks(ir)
        llvm("clang", "-x", "ir", *CODE, "-c", "-o", code, "-", text=hooked)
        llvm("ld.lld", "-shared", "-Bsymbolic", code, "-o", linked)
        Path(linked).replace(library)


def cached_library(source: bytes, cache: Path) -> Path:
    if not source.isascii():
        raise CompileError("the source is not ASCII, which is how MLX decodes it")
    digest = hashlib.sha256(source)
    for path in [Path(__file__), *sorted(SHADER_HEADERS.iterdir())]:
        digest.update(path.read_bytes())
    library = cache / f"{digest.hexdigest()[:32]}.so"
    if not library.exists():
        cache.mkdir(parents=True, exist_ok=True)
        compile_library(source.decode(), library)
    return library


if __name__ == "__main__":
    try:
        print(cached_library(sys.stdin.buffer.read(), Path(sys.argv[1])), end="")
    except CompileError as error:
        sys.exit(str(error))
