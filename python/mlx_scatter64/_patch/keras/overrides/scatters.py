"""Keras' ops that reach a scatter, sent to this package's kernels."""

import math
from typing import Any

import mlx.core as mx

from ...._core.convert import is_integer
from ...._dispatch.calls import canonical_call
from ...._ext import Reduction
from ...._ops.diagonal import diag, diagonal_matrix
from ...._ops.segments import segment_max, segment_min, segment_prod, segment_sum
from ...mlx.overrides import sort_by_gather
from ..backend import CORE, LINALG, MATH, NN, NUMPY, Stock, is_wide, mlx_dtype, tensor

_unfold = NN.helper("unfold")
_eye = NUMPY.helper("eye")

_UPDATES = {
    None: Reduction.SET,
    "add": Reduction.ADD,
    "mul": Reduction.MULTIPLY,
    "max": Reduction.MAXIMUM,
    "min": Reduction.MINIMUM,
}
_SEGMENTS = {
    "sum": segment_sum,
    "prod": segment_prod,
    "max": segment_max,
    "min": segment_min,
}


def _is_refused(dtype: mx.Dtype) -> bool:
    return dtype.size == 8


def _is_ours(data: mx.array, indices: mx.array) -> bool:
    """MLX checks no bounds, and a 64-bit index can reach any address."""
    return _is_refused(data.dtype) or is_wide(indices)


def _update(
    op: str, reduction: Reduction, operand: mx.array, indices: mx.array, updates: Any
) -> mx.array:
    indices = mx.stop_gradient(indices)
    index = tuple(indices[..., axis] for axis in range(indices.shape[-1]))
    return canonical_call(op, reduction, operand, index, tensor(updates, operand.dtype))


@CORE.mends("scatter")
def _scatter(stock: Stock, indices: Any, values: Any, shape: Any) -> Any:
    indices, values = tensor(indices), tensor(values)
    if not _is_ours(values, indices):
        return stock(indices, values, shape)
    zeros = mx.zeros(shape, values.dtype)
    return _update("keras.ops.scatter", Reduction.ADD, zeros, indices, values)


@CORE.mends("scatter_update")
def _scatter_update(
    stock: Stock, inputs: Any, indices: Any, updates: Any, reduction: str | None = None
) -> Any:
    inputs, indices = tensor(inputs), tensor(indices)
    if reduction not in _UPDATES or not _is_ours(inputs, indices):
        return stock(inputs, indices, updates, reduction)
    op = "keras.ops.scatter_update"
    return _update(op, _UPDATES[reduction], inputs, indices, updates)


@MATH.mends("_segment_reduction_fn")
def _segments(
    stock: Stock, data: Any, segment_ids: Any, reduction_method: str, num_segments: Any
) -> Any:
    data, ids = tensor(data), tensor(segment_ids)
    if not _is_ours(data, ids) or data.dtype == mx.bool_ or not is_integer(ids.dtype):
        return stock(data, ids, reduction_method, num_segments)
    count = None if num_segments is None else int(num_segments)
    return _SEGMENTS[reduction_method](data, ids, count)


@NUMPY.mends("bincount")
def _bincount(
    stock: Stock, x: Any, weights: Any = None, *args: Any, **kwargs: Any
) -> Any:
    """Keras would sum as float32 if one of the two is a uint64 and the other signed."""
    if weights is not None:
        x, weights = tensor(x), tensor(weights)
        is_whole = is_integer(x.dtype) and is_integer(weights.dtype)
        if is_whole and not is_integer(mx.result_type(x, weights)) and mx.all(x >= 0):
            x = x.astype(weights.dtype if is_wide(weights) else mx.int64)
    return stock(x, weights, *args, **kwargs)


@NUMPY.mends("diag")
def _diag(stock: Stock, x: Any, k: int = 0) -> Any:
    x = tensor(x)
    return diag(x, int(k)) if x.ndim == 1 and _is_refused(x.dtype) else stock(x, k)


@NUMPY.mends("eye")
def _ones_on_diagonal(
    stock: Stock, N: int, M: int | None = None, k: int = 0, dtype: Any = None
) -> Any:
    if not _is_refused(mlx_dtype(dtype)):
        return stock(N, M, k, dtype)
    shape = stock(N, M, k, "float32").shape
    return diagonal_matrix("keras.ops.eye", shape, int(k or 0), tensor(1, dtype))


@NUMPY.mends("identity")
def _identity(stock: Stock, n: int, dtype: Any = None) -> Any:
    return _eye(n, n, 0, dtype) if _is_refused(mlx_dtype(dtype)) else stock(n, dtype)


@LINALG.mends("matrix_power")
def _matrix_power(stock: Stock, a: Any, n: int) -> Any:
    a = tensor(a)
    if n == 0 and _is_refused(a.dtype):
        return mx.broadcast_to(_eye(a.shape[-1], None, 0, a.dtype), a.shape)
    return stock(a, n)


@NN.mends("fold")
def _fold(
    stock: Stock, x: Any, output_size: Any, kernel_size: Any, *args: Any, **kwargs: Any
) -> Any:
    x = tensor(x)
    if not _is_refused(x.dtype):
        return stock(x, output_size, kernel_size, *args, **kwargs)
    # Never evaluated: it gives the shape, and keras-mlx's errors.
    shape = stock(x.astype(mx.float32), output_size, kernel_size, *args, **kwargs).shape
    size = math.prod(shape[2:])
    # Unfolding each pixel's number shows where a patch goes. Padding becomes -1.
    numbers = mx.arange(1, size + 1).reshape(1, 1, *shape[2:])
    pixels = _unfold(numbers, kernel_size, *args, **kwargs)[0] - 1
    return canonical_call(
        "keras.ops.fold",
        Reduction.ADD,
        mx.zeros((*shape[:2], size), x.dtype),
        (..., pixels),
        x.reshape(*shape[:2], *pixels.shape),
        where=pixels >= 0,
    ).reshape(shape)


@NUMPY.mends("sort")
def _sort(stock: Stock, x: Any, axis: int | None = -1) -> Any:
    """The gradient of MLX's own is a scatter, which Metal refuses for complex64."""
    x = tensor(x)
    return sort_by_gather(x, axis) if x.dtype == mx.complex64 else stock(x, axis)
