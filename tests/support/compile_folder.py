"""Where `mx.compile` builds its CPU kernels, which it does under TMPDIR."""

import os
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

# Runs that overlap have builds of their own.
BUILD = os.environ.get("METALSIM_BUILD", Path(__file__).resolve().parents[2] / "build")
ROOT = Path(BUILD, "tmp")
HEADER = "mlx/backend/cpu/compiled_preamble.h"
# These must be MLX's own, or g++ ignores the result.
OPTIONS = ["-std=c++17", "-O3", "-fPIC"]


def use_compile_folder(worker):
    """Each worker needs its own, or it may load a kernel that is half written.

    Parsing MLX's header is most of the time that a kernel takes. So on Linux that is
    compiled once, and put where g++ looks first: beside the kernels' sources.
    """
    if os.environ.get("TMPDIR", "").startswith(str(ROOT / "gw")):
        return  # A test has started this run.
    mlx = distribution("mlx")
    include = Path(mlx.locate_file("mlx/include"))
    folder = ROOT / worker / "mlx" / mlx.version / "cpu"
    link = folder / f"{HEADER}.gch"
    link.parent.mkdir(parents=True, exist_ok=True)
    os.environ["TMPDIR"] = str(ROOT / worker)
    # No worker has begun its tests yet, so the kernels of earlier runs are whole.
    for built in ROOT.glob(f"*/mlx/{mlx.version}/cpu/*.so"):
        if not (own := folder / built.name).exists():
            own.hardlink_to(built)
    # The controller of xdist comes here before it starts any worker.
    header = ROOT / f"{mlx.version}.gch"
    if sys.platform == "linux" and (include / HEADER).exists():
        if not header.exists():
            paths = [f"-I{include}", include / HEADER, "-o", header]
            subprocess.run(["g++", *OPTIONS, "-w", "-xc++-header", *paths], check=True)
        if not link.is_symlink():
            link.symlink_to(header)
