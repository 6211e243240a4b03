"""How values become 64-bit tensors, and how float64 stays float32."""

from typing import Any

import mlx.core as mx
import numpy as np

from ...._core.convert import is_integer
from ..backend import (
    CORE,
    DTYPES,
    TREE,
    WIDE,
    Module,
    Stock,
    is_wide,
    mlx_dtype,
    tensor,
)

_leaves = TREE.helper("flatten")
_CAPPED_FLOATS = {"float64": "float32", "complex128": "complex64"}


@DTYPES.mends("canonicalize_dtype", "promote_to_float_dtype", "_lattice_result_type")
def _with_floats_capped(stock: Stock, *args: Any, **kwargs: Any) -> str:
    """So that a symbolic tensor has the dtype that the backend will compute."""
    dtype: str = stock(*args, **kwargs)
    return _CAPPED_FLOATS.get(dtype, dtype)


@CORE.mends("_astype")
def _cast(stock: Stock, x: mx.array, dtype: mx.Dtype) -> Any:
    if is_wide(x) or dtype in WIDE:
        # MLX would send gradients through integers, and on through scatters that Metal
        # refuses. Every op's 64-bit inputs come by here.
        x = mx.stop_gradient(x)
    if dtype not in WIDE or not mx.issubdtype(x.dtype, mx.inexact):
        return stock(x, dtype)
    # Saturate, as keras-mlx does for 32 bits. The maximum is no float, but the power
    # of two above it is.
    x = mx.real(x).astype(mx.float64 if x.dtype == mx.float64 else mx.float32)
    limits = mx.iinfo(dtype)
    is_above = x >= float(limits.max + 1)
    in_range = mx.where(
        mx.logical_or(is_above, mx.isnan(x)), 0, mx.maximum(x, float(limits.min))
    )
    return mx.where(is_above, tensor(limits.max, dtype), in_range.astype(dtype))


@Module("keras.src.ops.core").mends("_saturate_cast")
def _saturate(stock: Stock, x: Any, dtype: Any, backend_module: Any = None) -> Any:
    """Keras' own overflows while it works out limits of 64 bits."""
    # Under tf.data, a preprocessing layer passes TensorFlow's backend.
    if backend_module is not None and not isinstance(x, mx.array):
        return stock(x, dtype, backend_module)
    source, target = tensor(x), mlx_dtype(dtype)
    if not is_wide(source) and target not in WIDE:
        return stock(x, dtype, backend_module)
    if not is_integer(source.dtype):
        return tensor(source, target)
    if not is_integer(target):
        return stock(source.astype(mx.float32), dtype, backend_module)
    old, new = mx.iinfo(source.dtype), mx.iinfo(target)
    limits = max(old.min, new.min), min(old.max, new.max)
    return mx.clip(source, *(tensor(x, source.dtype) for x in limits)).astype(target)


@CORE.mends("_python_int_to_tensor")
def _from_int(stock: Stock, x: int, mlx_dtype: mx.Dtype | None) -> Any:
    """MLX reads no Python int above 2^63 - 1."""
    if mlx_dtype in WIDE and 2**63 <= x <= mx.iinfo(mlx_dtype).max:
        return mx.array(np.array(x, WIDE[mlx_dtype]))
    return stock(x, mlx_dtype)


@CORE.mends("_list_to_tensor")
def _from_list(stock: Stock, x: Any, mlx_dtype: mx.Dtype | None) -> Any:
    """Nor in a list, where one float would also take the rest through float32."""
    on_host = int | float | np.generic | np.ndarray
    if mlx_dtype in WIDE and all(isinstance(v, on_host) for v in _leaves(x)):
        return mx.array(np.array(x, WIDE[mlx_dtype]))
    return stock(x, mlx_dtype)
