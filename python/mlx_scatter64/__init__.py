"""Exact scatter for MLX, 64-bit integers included, on the GPU and the CPU."""

# Before anything loads the extension.
from ._core import abi as _abi  # noqa: F401

# isort: split
from . import distributed as distributed
from . import keras as keras
from . import torch_scatter as torch_scatter
from ._ops.argsort import argsort
from ._ops.at import at
from ._ops.atomics import (
    atomic_add,
    atomic_and,
    atomic_cas,
    atomic_max,
    atomic_min,
    atomic_or,
    atomic_xchg,
    atomic_xor,
    metal_header,
)
from ._ops.axis import scatter, scatter_add, scatter_max, scatter_min, scatter_prod
from ._ops.bincount import bincount
from ._ops.key_table import KeyTable
from ._ops.keys import Groups, group, lookup
from ._ops.nonzero import nonzero
from ._ops.onnx import scatter_elements, scatter_nd
from ._ops.repeat import repeat
from ._ops.segments.functions import (
    segment_argmax,
    segment_argmin,
    segment_log_softmax,
    segment_logsumexp,
    segment_max,
    segment_mean,
    segment_min,
    segment_prod,
    segment_softmax,
    segment_std,
    segment_sum,
    segment_var,
)
from ._ops.segments.grouped import Segments
from ._ops.threads import set_thread_limit
from ._patch.mlx.install import patch, unpatch

# Without the modules, which a star import would put in the place of other packages.
__all__ = [
    "Groups",
    "KeyTable",
    "Segments",
    "argsort",
    "at",
    "atomic_add",
    "atomic_and",
    "atomic_cas",
    "atomic_max",
    "atomic_min",
    "atomic_or",
    "atomic_xchg",
    "atomic_xor",
    "bincount",
    "group",
    "lookup",
    "metal_header",
    "nonzero",
    "patch",
    "repeat",
    "scatter",
    "scatter_add",
    "scatter_elements",
    "scatter_max",
    "scatter_min",
    "scatter_nd",
    "scatter_prod",
    "segment_argmax",
    "segment_argmin",
    "segment_log_softmax",
    "segment_logsumexp",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_prod",
    "segment_softmax",
    "segment_std",
    "segment_sum",
    "segment_var",
    "set_thread_limit",
    "unpatch",
]
