#!/usr/bin/env python
"""Takes the arguments of Apple's clang++, and runs Zig's with them."""

import subprocess
import sys
import tempfile
from pathlib import Path

SDK = Path(__file__).resolve().parent / "sdk"


def python_stub(allowed_undefined: Path, folder: str) -> str:
    """A library of the symbols that nanobind leaves for the interpreter to define.

    Zig's linker has no -U, and could only allow every undefined symbol at once.
    """
    symbols = [word for word in allowed_undefined.read_text().split() if word != "-U"]
    stub = Path(folder, "python.tbd")
    stub.write_text(
        "--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-macos ]\n"
        "install-name: python\nexports:\n  - targets: [ arm64-macos ]\n"
        f"    symbols: [ {', '.join(symbols)} ]\n...\n"
    )
    return str(stub)


def main() -> int:
    target = "aarch64-macos"
    is_link = "-c" not in sys.argv
    # Zig spends a minute on its own C++ library for each new way of linking.
    ignored = ("-O0", "-O3", "-Wl,-S") if is_link else ()
    arguments = [f"-isystem{SDK}/include", f"-F{SDK}/Frameworks"]
    if not is_link:
        # Unlike Apple's clang, Zig writes debug information unless told not to.
        arguments.append("-g0")
    with tempfile.TemporaryDirectory() as folder:
        for argument in sys.argv[1:]:
            if argument.startswith("-mmacosx-version-min="):
                target += "." + argument.partition("=")[2]
            elif argument.startswith("-Wl,@"):
                arguments.append(python_stub(Path(argument[5:]), folder))
            elif argument not in ignored:
                arguments.append("-shared" if argument == "-bundle" else argument)
        if is_link and "." not in target:
            sys.exit("Linking needs a deployment target.")
        zig = [sys.executable, "-m", "ziglang", "c++", "-target", target]
        return subprocess.run([*zig, *arguments]).returncode


if __name__ == "__main__":
    sys.exit(main())
