"""Overrides that send Keras' scatters, and ops built on them, to this package."""

import math
from typing import Any

import mlx.core as mx

from ...._core.dtypes import is_inexact, is_integer
from ...._core.options import Options
from ...._core.reductions import BY_SHORT_NAME
from ...._core.shapes import coordinates
from ...._dispatch.calls import scatter
from ...._ext import Reduction
from ...._ops.diagonal import diag, diagonal_matrix
from ...._ops.segments.functions import (
    segment_max,
    segment_min,
    segment_prod,
    segment_sum,
)
from ...sorting import sort_by_gather
from ..backend import (
    CORE,
    LINALG,
    MATH,
    NN,
    NUMPY,
    is_64_bit_int,
    mlx_would_stall,
    to_mlx_dtype,
    to_tensor,
)
from ..registry import Function

_unfold = NN.function("unfold")
_keras_eye = NUMPY.function("eye")

_REDUCTIONS = {None: Reduction.SET} | BY_SHORT_NAME
_EXTREMES = {"max": segment_max, "min": segment_min}


def _mlx_cannot_scatter(dtype: mx.Dtype) -> bool:
    """MLX's GPU scatter does not support 8-byte elements in general."""
    return dtype.size == 8


def _needs_our_scatter(data: mx.array, indices: mx.array) -> bool:
    """64-bit indices need it too: MLX checks no bounds, and they reach any address."""
    return _mlx_cannot_scatter(data.dtype) or is_64_bit_int(indices)


def _mlx_would_stall(data: mx.array, indices: mx.array) -> bool:
    """The last axis of `indices` holds the coordinates."""
    positions = math.prod(indices.shape[:-1])
    return is_integer(indices.dtype) and mlx_would_stall(data.dtype, positions)


def _update(
    op: str, reduction: Reduction, operand: mx.array, indices: mx.array, updates: Any
) -> mx.array:
    """Scatters into `operand`. The last axis of `indices` holds the coordinates."""
    indices = mx.stop_gradient(indices)
    index = tuple(indices[..., axis] for axis in range(indices.shape[-1]))
    values = to_tensor(updates, operand.dtype)
    return scatter(reduction, operand, index, values, Options(op))


@CORE.override("scatter")
def _scatter(original: Function, indices: Any, values: Any, shape: Any) -> Any:
    indices, values = to_tensor(indices), to_tensor(values)
    if not (_needs_our_scatter(values, indices) or _mlx_would_stall(values, indices)):
        return original(indices, values, shape)
    zeros = mx.zeros(shape, values.dtype)
    return _update("keras.ops.scatter", Reduction.ADD, zeros, indices, values)


@CORE.override("scatter_update")
def _scatter_update(
    original: Function,
    inputs: Any,
    indices: Any,
    updates: Any,
    reduction: str | None = None,
) -> Any:
    inputs, indices = to_tensor(inputs), to_tensor(indices)
    stalls = reduction in ("add", "mul") and _mlx_would_stall(inputs, indices)
    if reduction not in _REDUCTIONS or not (
        stalls or _needs_our_scatter(inputs, indices)
    ):
        return original(inputs, indices, updates, reduction)
    op = "keras.ops.scatter_update"
    return _update(op, _REDUCTIONS[reduction], inputs, indices, updates)


@MATH.override("_segment_reduction_fn")
def _segments(
    original: Function,
    data: Any,
    segment_ids: Any,
    reduction_method: str,
    num_segments: Any,
) -> Any:
    data, ids = to_tensor(data), to_tensor(segment_ids)
    rounds = reduction_method not in _EXTREMES and is_inexact(data.dtype)
    if (
        not (rounds or _needs_our_scatter(data, ids))
        or data.dtype == mx.bool_
        or not is_integer(ids.dtype)
    ):
        return original(data, ids, reduction_method, num_segments)
    count = None if num_segments is None else int(num_segments)
    if reduction_method in _EXTREMES:
        return _EXTREMES[reduction_method](data, ids, count)
    # Keras does not widen small integers.
    total = segment_sum if reduction_method == "sum" else segment_prod
    return total(data, ids, count, dtype=data.dtype)


@NUMPY.override("bincount")
def _bincount(
    original: Function, x: Any, weights: Any = None, *args: Any, **kwargs: Any
) -> Any:
    """Keeps integer weights exact, and sums of float weights accurate.

    If one of `x` and `weights` is a uint64 and the other is signed, Keras would sum in
    float32.
    """
    if weights is not None:
        x, weights = to_tensor(x), to_tensor(weights)
        both_integer = is_integer(x.dtype) and is_integer(weights.dtype)
        if (
            both_integer
            and not is_integer(mx.result_type(x, weights))
            and mx.all(x >= 0)
        ):
            x = x.astype(weights.dtype if is_64_bit_int(weights) else mx.int64)
    result = original(x, weights, *args, **kwargs)
    if not (is_inexact(result.dtype) and is_integer(x.dtype)):
        return result
    # The original has checked the arguments. Only its shape and its dtype are used.
    index = (*coordinates(x.shape, None)[:-1], mx.stop_gradient(x))
    options = Options("keras.ops.bincount")
    return scatter(Reduction.ADD, mx.zeros_like(result), index, weights, options)


@NUMPY.override("diag")
def _diag(original: Function, x: Any, k: int = 0) -> Any:
    x = to_tensor(x)
    return (
        diag(x, int(k))
        if x.ndim == 1 and _mlx_cannot_scatter(x.dtype)
        else original(x, k)
    )


@NUMPY.override("eye")
def _eye(
    original: Function, N: int, M: int | None = None, k: int = 0, dtype: Any = None
) -> Any:
    if not _mlx_cannot_scatter(to_mlx_dtype(dtype)):
        return original(N, M, k, dtype)
    shape = original(N, M, k, "float32").shape
    return diagonal_matrix("keras.ops.eye", shape, int(k or 0), to_tensor(1, dtype))


@NUMPY.override("identity")
def _identity(original: Function, n: int, dtype: Any = None) -> Any:
    return (
        _keras_eye(n, n, 0, dtype)
        if _mlx_cannot_scatter(to_mlx_dtype(dtype))
        else original(n, dtype)
    )


@LINALG.override("matrix_power")
def _matrix_power(original: Function, a: Any, n: int) -> Any:
    a = to_tensor(a)
    if n == 0 and _mlx_cannot_scatter(a.dtype):
        return mx.broadcast_to(_keras_eye(a.shape[-1], None, 0, a.dtype), a.shape)
    return original(a, n)


@NN.override("fold")
def _fold(
    original: Function,
    x: Any,
    output_size: Any,
    kernel_size: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    x = to_tensor(x)
    # A pixel gets at most one update from each element of the kernel.
    terms = kernel_size**2 if isinstance(kernel_size, int) else math.prod(kernel_size)
    if not (_mlx_cannot_scatter(x.dtype) or mlx_would_stall(x.dtype, terms)):
        return original(x, output_size, kernel_size, *args, **kwargs)
    # The original validates the arguments and gives the shape. It is never evaluated.
    shape = original(
        x.astype(mx.float32), output_size, kernel_size, *args, **kwargs
    ).shape
    size = math.prod(shape[2:])
    # Number the output's pixels and unfold the numbers, to learn which pixel each
    # element of `x` belongs to. Elements that fall in the padding get -1.
    numbers = mx.arange(1, size + 1).reshape(1, 1, *shape[2:])
    pixels = _unfold(numbers, kernel_size, *args, **kwargs)[0] - 1
    return scatter(
        Reduction.ADD,
        mx.zeros((*shape[:2], size), x.dtype),
        (..., pixels),
        x.reshape(*shape[:2], *pixels.shape),
        Options("keras.ops.fold"),
        where=pixels >= 0,
    ).reshape(shape)


@NUMPY.override("sort")
def _sort(original: Function, x: Any, axis: int | None = -1) -> Any:
    """The gradient of `mx.sort` is a scatter, which Metal rejects for complex64."""
    x = to_tensor(x)
    return sort_by_gather(x, axis) if x.dtype == mx.complex64 else original(x, axis)
