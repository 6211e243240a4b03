"""Loads the build of the extension that was made for the installed MLX.

MLX's C++ ABI changes between patch releases, so any other build could crash. Each build
is in `_builds/<MLX version>/`. A wheel also keeps its sdist in `_builds`, so that it
can be built again with no clone.
"""

import importlib
import shlex
import sys
import warnings
from pathlib import Path

# The extension finds libmlx and the binding of mx.array through this import.
import mlx.core as mx

from .releases import NEWEST, OLDEST, is_too_old, numbers, untested_notice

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
        *(sdists or ["--editable", str(_PACKAGE.parents[1])]),
    )


def _explanation(error: ImportError) -> str:
    if is_too_old(MLX_VERSION):
        # On Linux, pip also updates the backend only if it is named.
        return (
            f"mlx_scatter64 needs MLX {OLDEST} or later, but MLX {MLX_VERSION} is "
            f"installed. Upgrade MLX:{_install_command(f'mlx[cpu]=={NEWEST}')}"
        )
    built = sorted((path.name for path in _BUILDS.glob("[0-9]*")), key=numbers)
    if MLX_VERSION in built:
        problem = f"mlx_scatter64's build for MLX {MLX_VERSION} does not load: {error}."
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
# The build says so too, but installers hide what a build prints.
if notice := untested_notice(MLX_VERSION):
    warnings.warn_explicit(notice, UserWarning, "mlx_scatter64", lineno=0)
