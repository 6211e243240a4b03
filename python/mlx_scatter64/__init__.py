"""Exact scatter for MLX, 64-bit integers included, on the GPU and the CPU."""

# Before anything loads the extension.
from . import _abi  # noqa: F401
from ._at import at
from ._axis import scatter, scatter_add, scatter_max, scatter_min, scatter_prod
from ._patch import patch, unpatch
from ._threads import set_thread_limit

__all__ = [
    "at",
    "patch",
    "scatter",
    "scatter_add",
    "scatter_max",
    "scatter_min",
    "scatter_prod",
    "set_thread_limit",
    "unpatch",
]
