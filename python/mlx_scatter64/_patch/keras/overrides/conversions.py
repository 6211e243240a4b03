"""Overrides for casts and conversions to and from 64-bit integers.

They also keep float64 narrowed to float32, although `explicit_x64` mode allows it.
"""

from typing import Any

import mlx.core as mx
import numpy as np

from ...._core.dtypes import is_integer
from ..backend import (
    CORE,
    DTYPES,
    INT_DTYPES_64,
    TREE,
    is_64_bit_int,
    to_mlx_dtype,
    to_tensor,
)
from ..registry import Function, KerasModule

_leaves = TREE.function("flatten")
_CAPPED_FLOATS = {"float64": "float32", "complex128": "complex64"}


@DTYPES.override("canonicalize_dtype", "promote_to_float_dtype", "_lattice_result_type")
def _with_floats_capped(original: Function, *args: Any, **kwargs: Any) -> str:
    """Reports float64 as float32, which is what keras-mlx will really compute in."""
    dtype: str = original(*args, **kwargs)
    return _CAPPED_FLOATS.get(dtype, dtype)


@CORE.override("_astype")
def _cast(original: Function, x: mx.array, dtype: mx.Dtype) -> Any:
    if is_64_bit_int(x) or dtype in INT_DTYPES_64:
        # MLX would propagate gradients through integers, and so into scatters that
        # Metal rejects. The 64-bit inputs of every op pass through this function.
        x = mx.stop_gradient(x)
    if dtype not in INT_DTYPES_64 or not mx.issubdtype(x.dtype, mx.inexact):
        return original(x, dtype)
    # Saturate, as keras-mlx does for 32 bits. No float equals the dtype's maximum, so
    # compare with the power of two just above it.
    x = mx.real(x).astype(mx.float64 if x.dtype == mx.float64 else mx.float32)
    limits = mx.iinfo(dtype)
    is_above = x >= float(limits.max + 1)
    in_range = mx.where(
        mx.logical_or(is_above, mx.isnan(x)), 0, mx.maximum(x, float(limits.min))
    )
    return mx.where(is_above, to_tensor(limits.max, dtype), in_range.astype(dtype))


@KerasModule("keras.src.ops.core").override("_saturate_cast")
def _saturate(
    original: Function, x: Any, dtype: Any, backend_module: Any = None
) -> Any:
    """The original overflows when it computes the limits of a 64-bit dtype."""
    # Under tf.data, a preprocessing layer passes TensorFlow's backend.
    if backend_module is not None and not isinstance(x, mx.array):
        return original(x, dtype, backend_module)
    source, target = to_tensor(x), to_mlx_dtype(dtype)
    if not is_64_bit_int(source) and target not in INT_DTYPES_64:
        return original(x, dtype, backend_module)
    if not is_integer(source.dtype):
        return to_tensor(source, target)
    if not is_integer(target):
        return original(source.astype(mx.float32), dtype, backend_module)
    old, new = mx.iinfo(source.dtype), mx.iinfo(target)
    limits = max(old.min, new.min), min(old.max, new.max)
    return mx.clip(source, *(to_tensor(x, source.dtype) for x in limits)).astype(target)


@CORE.override("_python_int_to_tensor")
def _from_int(original: Function, x: int, mlx_dtype: mx.Dtype | None) -> Any:
    """MLX cannot read a Python int above 2^63 - 1, so this goes through NumPy."""
    if mlx_dtype in INT_DTYPES_64 and 2**63 <= x <= mx.iinfo(mlx_dtype).max:
        return mx.array(np.array(x, INT_DTYPES_64[mlx_dtype]))
    return original(x, mlx_dtype)


@CORE.override("_list_to_tensor")
def _from_list(original: Function, x: Any, mlx_dtype: mx.Dtype | None) -> Any:
    """Converts a list through NumPy.

    MLX cannot read an int above 2^63 - 1, and one float in the list would make it round
    all the other elements to float32.
    """
    host_types = int | float | np.generic | np.ndarray
    if mlx_dtype in INT_DTYPES_64 and all(
        isinstance(v, host_types) for v in _leaves(x)
    ):
        return mx.array(np.array(x, INT_DTYPES_64[mlx_dtype]))
    return original(x, mlx_dtype)
