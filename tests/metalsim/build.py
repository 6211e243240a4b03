"""Builds the simulator, and makes `metalsim` importable in this environment."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
BUILD = SOURCE.parents[1] / "build" / "metalsim"


def cmake(*arguments: str | Path) -> None:
    program = Path(sysconfig.get_path("scripts"), "cmake")
    done = subprocess.run(
        [program, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    if done.returncode or b"warning:" in done.stdout:
        sys.stderr.buffer.write(done.stdout)
    if done.returncode:
        sys.exit(done.returncode)


def main() -> None:
    if not BUILD.exists():
        print("Building the Metal simulator", flush=True)
    python = f"-DPython_EXECUTABLE={sys.executable}"
    cmake("-S", SOURCE, "-B", BUILD, "-DCMAKE_BUILD_TYPE=Release", python)
    cmake("--build", BUILD, "--parallel", str(os.cpu_count() or 1))
    link = Path(sysconfig.get_path("purelib"), SOURCE.name)
    link.unlink(missing_ok=True)
    link.symlink_to(SOURCE)


if __name__ == "__main__":
    main()
