"""Precompiles the header of the CPU kernels that `mx.compile` builds with g++.

Parsing it is most of the time that each kernel takes. MLX writes a kernel's source
under TMPDIR, and g++ looks beside a source for a precompiled form of its header.
"""

import subprocess
import tempfile
from importlib.metadata import version
from pathlib import Path

import mlx.core as mx

HEADER = "mlx/backend/cpu/compiled_preamble.h"
# These must be MLX's own, or g++ ignores the result.
OPTIONS = ["-std=c++17", "-O3", "-fPIC"]


def main() -> None:
    include = Path(mx.__file__).with_name("include")
    output = Path(tempfile.gettempdir(), "mlx", version("mlx"), "cpu", f"{HEADER}.gch")
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        paths = [f"-I{include}", str(include / HEADER), "-o", str(output)]
        subprocess.run(["g++", *OPTIONS, "-w", "-x", "c++-header", *paths], check=True)


if __name__ == "__main__":
    main()
