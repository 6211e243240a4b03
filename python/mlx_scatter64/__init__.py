"""Exact 64-bit scatter for MLX, on the GPU and the CPU."""

# Before anything loads the extension.
from . import _abi  # noqa: F401
from ._at import at
from ._axis import scatter, scatter_add, scatter_max, scatter_min, scatter_prod

__all__ = [
    "at",
    "scatter",
    "scatter_add",
    "scatter_max",
    "scatter_min",
    "scatter_prod",
]
