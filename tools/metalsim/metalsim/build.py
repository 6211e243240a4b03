"""Builds the simulator, and makes `metalsim` importable in this environment.

Arguments go to CMake. METALSIM_BUILD names another folder to build in, and to load
the simulator from.
"""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
BUILD = Path(
    os.environ.get("METALSIM_BUILD", SOURCE.parents[1] / "build" / "metalsim")
).resolve()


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
    options = ["-DCMAKE_BUILD_TYPE=Release", f"-DPython_EXECUTABLE={sys.executable}"]
    cmake("-S", SOURCE, "-B", BUILD, *options, *sys.argv[1:])
    cmake("--build", BUILD, "--parallel", str(os.cpu_count() or 1))
    link = Path(sysconfig.get_path("purelib"), "metalsim")
    link.unlink(missing_ok=True)
    link.symlink_to(SOURCE / "metalsim")


if __name__ == "__main__":
    main()
