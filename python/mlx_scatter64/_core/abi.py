"""Checks on import that MLX is the version which the extension was built against.

MLX's C++ ABI changes between patch releases, so loading the extension could crash.
"""

from pathlib import Path

# The extension finds libmlx and the binding of mx.array through this import.
import mlx.core as mx

MLX_VERSION: str = mx.__version__  # type: ignore[attr-defined]
_PACKAGE = Path(__file__).parents[1]
_REBUILD = "pip install --force-reinstall --no-deps --no-build-isolation ."

try:
    _built_for = (_PACKAGE / "_mlx_version.txt").read_text()
except FileNotFoundError:
    raise ImportError(
        f"mlx_scatter64 in {_PACKAGE} has not been built. "
        "Install it with `pip install .`, and import it from there."
    ) from None

if _built_for != MLX_VERSION:
    raise ImportError(
        f"mlx_scatter64 was built for MLX {_built_for}, but MLX {MLX_VERSION} is "
        f"installed. Go back to MLX {_built_for}. Or install "
        "setuptools, cmake and the nanobind that this MLX was built with, and in a "
        f"clone of mlx-scatter64 rebuild with `{_REBUILD}`."
    )
