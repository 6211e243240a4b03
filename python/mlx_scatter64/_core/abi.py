"""Loads the build of the extension that was made for the installed MLX.

MLX's C++ ABI changes between patch releases, so any other build could crash. Each build
is in `_builds/<MLX version>/`. A wheel also keeps its sdist in `_builds`, so that it
can be built again with no clone.
"""

import importlib
import shlex
import sys
from pathlib import Path

# The extension finds libmlx and the binding of mx.array through this import.
import mlx.core as mx

from .releases import NANOBIND, NEWEST, OLDEST, is_too_old, nanobind_for, numbers

MLX_VERSION: str = mx.__version__  # type: ignore[attr-defined]
_PACKAGE = Path(__file__).parents[1]
_BUILDS = _PACKAGE / "_builds"


def _install_command(*arguments: str) -> str:
    """A line to paste, for the installer that installed this package."""
    records = _PACKAGE.parent.glob("mlx_scatter64-*.dist-info/INSTALLER")
    if any(record.read_text().strip() == "uv" for record in records):
        installer = ["uv", "pip", "install", "--python", sys.executable]
    else:
        installer = [sys.executable, "-m", "pip", "install"]
    return f"\n\n    {shlex.join([*installer, *arguments])}\n"


def _rebuild_command() -> str:
    sdists = [str(path) for path in _BUILDS.glob("*.tar.gz")]
    return _install_command(
        # A cache could hold the wheel that is being replaced.
        *("--force-reinstall", "--no-deps", "--no-cache-dir"),
        f"--config-settings=mlx={MLX_VERSION}",
        f"--config-settings=nanobind={nanobind_for(MLX_VERSION) or NANOBIND[NEWEST]}",
        *(sdists or ["--editable", str(_PACKAGE.parents[1])]),
    )


def _explanation(error: ImportError) -> str:
    supported = (
        f"mlx_scatter64 supports MLX {OLDEST} to {NEWEST}, but MLX {MLX_VERSION} is "
        "installed."
    )
    # On Linux, pip also updates the backend only if it is named.
    newest = _install_command(f"mlx[cpu]=={NEWEST}")
    if is_too_old(MLX_VERSION):
        return f"{supported} Upgrade MLX:{newest}"
    built = sorted((path.name for path in _BUILDS.glob("[0-9]*")), key=numbers)
    if MLX_VERSION in built:
        problem = f"mlx_scatter64's build for MLX {MLX_VERSION} does not load: {error}."
    elif nanobind_for(MLX_VERSION) is None:
        return (
            f"{supported} Upgrade mlx-scatter64, or install a supported MLX:{newest}\n"
            f"Or try a build for this MLX, and then `python -m mlx_scatter64 check`. "
            "It needs the nanobind that MLX's CMakeLists.txt names, which may be newer "
            f"than this one:{_rebuild_command()}"
        )
    elif built:
        problem = (
            f"mlx_scatter64 was built for MLX {', '.join(built)}, but MLX "
            f"{MLX_VERSION} is installed."
        )
    else:
        problem = f"mlx_scatter64 in {_PACKAGE} has not been built."
    return f"{problem} This builds it, and leaves MLX as it is:{_rebuild_command()}"


sys.modules["mlx_scatter64"].__path__.insert(0, str(_BUILDS / MLX_VERSION))
try:
    importlib.import_module("mlx_scatter64._ext")
except ImportError as error:
    raise ImportError(_explanation(error)) from None
