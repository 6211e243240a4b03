"""Builds the simulator. Usage: python -m metalsim.build [CMAKE_OPTION ...].

The environment variable METALSIM_BUILD names another folder to build in, and to load
the simulator from.
"""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from metalsim.paths import BUILD, SOURCE

# These would tell CMake's make to use the jobserver of a make that called us. It cannot
# reach that from here, and would warn.
OUTER_MAKE_VARIABLES = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")


def cmake(*arguments: str | Path, shows_progress: bool = False) -> None:
    """Runs CMake. By default, it shows the output only after an error or a warning."""
    done = subprocess.run(
        [Path(sysconfig.get_path("scripts"), "cmake"), *arguments],
        env={k: v for k, v in os.environ.items() if k not in OUTER_MAKE_VARIABLES},
        stdout=None if shows_progress else subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if done.stdout and (done.returncode or b"warning:" in done.stdout):
        sys.stderr.buffer.write(done.stdout)
    if done.returncode:
        sys.exit(done.returncode)


def main() -> None:
    is_first = not BUILD.exists()
    if is_first:
        print("Building the Metal simulator", flush=True)
    options = ["-DCMAKE_BUILD_TYPE=Release", f"-DPython_EXECUTABLE={sys.executable}"]
    # CMake would remember this from an earlier build, whose objects may now be stale.
    options.append("-DREUSE_OBJECTS=OFF")
    cmake("-S", SOURCE, "-B", BUILD, *options, *sys.argv[1:])
    jobs = str(os.cpu_count() or 1)
    cmake("--build", BUILD, "--parallel", jobs, shows_progress=is_first)


if __name__ == "__main__":
    main()
