"""Finds and runs the programs that `make m1-setup` unpacks."""

import os
import subprocess
from pathlib import Path

from ..compiler.clang import CompileError
from ..paths import REPOSITORY

FOLDER = REPOSITORY / "build/m1"
ROOT = FOLDER / "root"
LIBRARIES = ROOT / "usr/lib/x86_64-linux-gnu"
LLVM_VERSION = 19
LLVM = ROOT / f"usr/lib/llvm-{LLVM_VERSION}"
# Written last, so it also says that the unpacking finished.
VERSION_FILE = FOLDER / "mesa-version"


def mesa_version() -> str:
    if not VERSION_FILE.exists():
        raise RuntimeError("Mesa's M1 compiler is missing. Run `make m1-setup`.")
    return VERSION_FILE.read_text()


def run(*command: str | Path, text: str | None = None, **env: str) -> str:
    """Runs a program on the unpacked C library, which may be newer than the host's.

    Returns its stdout followed by its stderr.
    """
    loader = LIBRARIES / "ld-linux-x86-64.so.2"
    done = subprocess.run(
        [loader, "--library-path", LIBRARIES, *command],
        cwd=ROOT,
        env=os.environ | env,
        input=text,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise CompileError(done.stderr or done.stdout[-2000:])
    return done.stdout + done.stderr
