"""Runs the clang inside the ziglang package as if it were Metal's compiler."""

import importlib.util
import re
import subprocess
from pathlib import Path

SHADER = Path(__file__).resolve().parents[1] / "shader"
# Clang runs in that folder's parent, so the paths of its headers start with this.
SHADER_PREFIX = "shader/"

# Metal 3.1, which MLX asks for on macOS 14, is based on C++14.
LANGUAGE = [
    *("-x", "c++", "-std=c++14", "-nostdinc", "-fno-exceptions", "-fno-rtti"),
    *("-fsigned-char", "-Xclang", "-cl-single-precision-constant"),
]
PREDEFINED = ["-D__METAL__", "-D__METAL_VERSION__=310"]
KEYWORDS = [
    "-Ddevice=__attribute__((address_space(1)))",
    "-Dconstant=const __attribute__((address_space(2)))",
    "-Dthreadgroup=__attribute__((address_space(3)))",
    *("-Dhalf=_Float16", "-Dbfloat=__bf16"),
]
OPENCL = [
    *("-cc1", "-triple", "spir64", "-x", "clcpp", "-cl-std=clc++2021"),
    *("-Ddevice=__global", "-Dconstant=__constant", "-Dthreadgroup=__local"),
    *("-Dthread=__private", "-Dhalf=_Float16", "-Dbfloat=__bf16"),
]
CODE_GENERATION = [
    *("-O2", "-fPIC", "-fno-strict-aliasing", "-fno-stack-protector"),
    *("-fno-math-errno", "-ftrivial-auto-var-init=pattern"),
]
SANITIZERS = (
    "signed-integer-overflow,integer-divide-by-zero,shift-exponent,array-bounds"
)
WARNINGS = [
    *("-Wall", "-Wvla", "-Wzero-length-array", "-Wc++20-designator"),
    *("-Wno-duplicate-decl-specifier", "-Wno-gnu-line-marker"),
    *("-Wno-unused-function", "-Wno-unused-const-variable"),
]
# Every warning is an error, except for the later C++ that MLX's kernels use.
ALLOWED_WARNINGS = re.compile(
    r"(constexpr if|inline variables|'static_assert' with no message) "
    r"(is|are) a C\+\+17 extension"
)


class CompileError(Exception):
    pass


def run_unchecked(
    tool: str, *arguments: str | Path, text: str | None = None
) -> subprocess.CompletedProcess[str]:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise CompileError("The ziglang package is missing. Run `make setup`.")
    zig = Path(spec.origin).with_name("zig")
    return subprocess.run(
        [zig, tool, *arguments],
        cwd=SHADER.parent,
        input=text,
        capture_output=True,
        text=True,
    )


def run(tool: str, *arguments: str | Path, text: str | None = None) -> str:
    """Returns the tool's output. Raises CompileError on an error or a warning."""
    done = run_unchecked(tool, *arguments, text=text)
    output = re.sub(r"(?m)^In file included from .*\n", "", done.stderr)
    diagnostics = re.split(r"(?m)^(?=\S+ (?:warning|error): )", output)
    errors = "".join(d for d in diagnostics if not ALLOWED_WARNINGS.search(d))
    if done.returncode or " warning: " in errors:
        raise CompileError(errors)
    return done.stdout


def preprocess(source: str, *options: str) -> str:
    """Expands macros and includes, but leaves Metal's keywords as they are."""
    return run(
        "clang",
        *LANGUAGE,
        *PREDEFINED,
        *("-isystem", "shader/include", "-isystem", "shader", "-include", "entry.h"),
        *("-E", *options, "-"),
        text=source,
    )


def check_syntax(source: str) -> None:
    options = [*LANGUAGE, *KEYWORDS, "-Dthread=", *WARNINGS]
    run("clang", *options, "-fsyntax-only", "-", text=source)


def check_syntax_as_opencl(source: str) -> None:
    """Like Metal, C++ for OpenCL gives each local variable an address space."""
    # The simulator's own headers use function pointers, which OpenCL otherwise forbids.
    source = "#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable\n" + source
    run("clang", *OPENCL, "-fsyntax-only", "-w", "-", text=source)


def unoptimised_ir(source: str) -> str:
    return run(
        "clang",
        *(*LANGUAGE, *KEYWORDS, "-Dthread=", *CODE_GENERATION, *WARNINGS),
        *(f"-fsanitize={SANITIZERS}", "-fno-sanitize-recover=all"),
        *("-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-o", "-", "-"),
        text=source,
    )


def syntax_tree(source: str) -> str:
    """Dumps the syntax tree of a source that is known to compile.

    To keep `thread` visible in types, it is defined as the unrelated `__unaligned`.
    That can cause errors which the source does not have, so errors are ignored.
    """
    done = run_unchecked(
        "clang",
        *(*LANGUAGE, *KEYWORDS, "-fms-extensions", "-Dthread=__unaligned"),
        *("-fsyntax-only", "-ferror-limit=0", "-Xclang", "-ast-dump", "-"),
        text=source,
    )
    if not done.stdout:
        raise CompileError(done.stderr)
    return done.stdout


def link(ir: str, folder: Path) -> Path:
    code, library = folder / "shader.o", folder / "shader.so"
    # The hooks take most of a run, so more optimisation would only slow the build.
    run("clang", "-x", "ir", "-O1", "-fPIC", "-c", "-o", code, "-", text=ir)
    run("ld.lld", "-shared", "-Bsymbolic", code, "-o", library)
    return library
