"""Names for the modules, functions and dtypes that many of the overrides use."""

import mlx.core as mx

from ..._core.dtypes import is_half, is_inexact
from ..._ext import MAX_PLAIN_UPDATES
from .registry import KerasModule

CONFIG = KerasModule("keras.src.backend.config")
DTYPES = KerasModule("keras.src.backend.common.dtypes")
VARIABLE = KerasModule("keras.src.backend.common.variables", "Variable")
EMBEDDING = KerasModule("keras.src.layers.core.embedding", "Embedding")
TREE = KerasModule("keras.src.tree")
RANDOM = KerasModule("keras_mlx.src.random")
CORE, IMAGE, LINALG, MATH, NN, NUMPY = (
    KerasModule(f"keras_mlx.src.ops.{name}")
    for name in ("core", "image", "linalg", "math", "nn", "numpy")
)

to_tensor = CORE.function("convert_to_tensor")
to_mlx_dtype = CORE.function("to_mlx_dtype")
# Converts its arguments to tensors of one dtype.
promote = NUMPY.function("_promote")

# The 64-bit integer dtypes, each with Keras' name for it.
INT_DTYPES_64 = {mx.int64: "int64", mx.uint64: "uint64"}


def is_64_bit_int(x: object) -> bool:
    """Whether `x` is an MLX array of int64 or uint64."""
    return isinstance(x, mx.array) and x.dtype in INT_DTYPES_64


def mlx_would_stall(dtype: mx.Dtype, most_updates: int) -> bool:
    """MLX's scatter rounds a sum after each update, so a long one stops growing."""
    return is_half(dtype) or (is_inexact(dtype) and most_updates > MAX_PLAIN_UPDATES)
