#!/usr/bin/env python
"""Takes the arguments of Apple's clang++, and runs Zig's with them."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

SDK = Path(__file__).resolve().parent / "sdk"
ZIG = [sys.executable, "-m", "ziglang"]
# What macOS's own C++ library defines: names in std and __cxxabiv1, their vtables and
# type information, that of the built-in types, new, delete, and the runtime's calls.
CXX_RUNTIME = re.compile(
    r"__Z(T[ISTV]|Thn\w+?_|Tv\w+?_)?N?K?(St|10__cxxabiv1)\w+|__ZTIP?K?[a-z]|__Z(n[wa]|d[la])\w+"
    r"|___(cxa_\w+|gxx_personality_v0|dynamic_cast)"
)


def stub_library(name: str, symbols: list[str], folder: str) -> str:
    """A library that only says that it defines the symbols.

    Zig's linker has no -U, and could only allow every undefined symbol at once.
    """
    stub = Path(folder, f"{name}.tbd")
    stub.write_text(
        "--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-macos ]\n"
        f"install-name: {name}\nexports:\n  - targets: [ arm64-macos ]\n"
        f"    symbols: [ {', '.join(symbols)} ]\n...\n"
    )
    return str(stub)


def link(arguments: list[str], folder: str) -> int:
    """Links against a stub of the C++ library, as Zig takes minutes to build its own.

    A first attempt, with no C++ library, lists the symbols that the stub needs.
    """
    command = [*ZIG, "cc", "-fno-sanitize=undefined", *arguments]
    errors = subprocess.run(command, capture_output=True, text=True).stderr
    missing = re.findall(r"undefined symbol: (\S+)", errors)
    stub = stub_library("c++", list(filter(CXX_RUNTIME.fullmatch, missing)), folder)
    return subprocess.run([*command, stub]).returncode


def main() -> int:
    target = "aarch64-macos"
    arguments = [f"-isystem{SDK}/include", f"-F{SDK}/Frameworks"]
    with tempfile.TemporaryDirectory() as folder:
        for argument in sys.argv[1:]:
            if argument.startswith("-mmacosx-version-min="):
                target += "." + argument.partition("=")[2]
            elif argument.startswith("-Wl,@"):
                # The symbols that nanobind leaves for the interpreter to define.
                words = Path(argument[5:]).read_text().split()
                symbols = [word for word in words if word != "-U"]
                arguments.append(stub_library("python", symbols, folder))
            elif argument != "-Wl,-S":
                arguments.append("-shared" if argument == "-bundle" else argument)
        arguments = ["-target", target, *arguments]
        if "-c" in arguments:
            # Unlike Apple's clang, Zig writes debug information unless told not to.
            return subprocess.run([*ZIG, "c++", "-g0", *arguments]).returncode
        if "." not in target:
            sys.exit("Linking needs a deployment target.")
        return link(arguments, folder)


if __name__ == "__main__":
    sys.exit(main())
