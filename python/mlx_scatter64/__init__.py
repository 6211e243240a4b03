"""Exact scatter for MLX, 64-bit integers included, on the GPU and the CPU."""

# Before anything loads the extension.
from . import _abi  # noqa: F401
from . import keras as keras
from ._at import at
from ._axis import scatter, scatter_add, scatter_max, scatter_min, scatter_prod
from ._patch import patch, unpatch
from ._threads import set_thread_limit

# Without `keras`, which a star import would put in the place of Keras itself.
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
