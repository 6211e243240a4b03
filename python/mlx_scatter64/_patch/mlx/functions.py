"""Overrides for the functions of `mlx.core` that use a scatter internally."""

import functools
from collections.abc import Callable
from typing import Any

import mlx.core as mx

from ..._core.options import checked_options
from ..._core.types import StreamOrDevice
from ..._dispatch.calls import scatter
from ..._ext import Reduction
from ..._indexing.parser import along_axis
from ..._ops.diagonal import diag
from ..sorting import sort_by_gather
from . import levels
from .reads import lacks_gradient
from .unsupported import is_dtype_error, will_fail_on_metal

_Function = Callable[..., mx.array]

_original_put_along_axis = mx.put_along_axis

_UNSUPPORTED_DTYPES = frozenset((mx.int64, mx.uint64, mx.complex64))


def _flatten(a: mx.array, stream: StreamOrDevice) -> mx.array:
    """Unlike `mx.flatten`, this runs on the given stream."""
    return mx.reshape(a, (-1,), stream=stream)


@functools.wraps(_original_put_along_axis)
def _put_along_axis(*args: Any, **kwargs: Any) -> mx.array:
    result = _original_put_along_axis(*args, **kwargs)
    stream = kwargs.get("stream")
    if (levels.current and result.size > 0) or will_fail_on_metal(
        "put_along_axis", result, _UNSUPPORTED_DTYPES, stream
    ):
        return _put(result.shape, *args, **kwargs)
    return result


def _put(
    shape: tuple[int, ...],
    a: mx.array,
    indices: mx.array,
    values: mx.array,
    axis: int | None,
    *,
    stream: StreamOrDevice = None,
) -> mx.array:
    """The fallback for `mx.put_along_axis`, whose result has the given `shape`."""
    if axis is None:
        flat = _flatten(a, stream)
        flat = _put(flat.shape, flat, indices, values, 0, stream=stream)
        return mx.reshape(flat, shape, stream=stream)
    common = mx.broadcast_shapes(indices.shape, values.shape[-indices.ndim :])
    sizes = list(shape)
    sizes[axis] = common[axis]
    index = along_axis(mx.broadcast_to(indices, sizes, stream=stream), axis)
    operand = mx.broadcast_to(a, shape, stream=stream)
    options = checked_options("put_along_axis", stream=stream, has_fixed_shapes=True)
    return scatter(Reduction.SET, operand, index, values, options)


def _eye(
    n: int,
    m: int | None = None,
    k: int = 0,
    dtype: mx.Dtype = mx.float32,
    *,
    stream: StreamOrDevice = None,
) -> mx.array:
    return mx.eye(n, m, k, mx.uint8, stream=stream).astype(dtype, stream=stream)


def _identity(n: int, dtype: mx.Dtype, *, stream: StreamOrDevice = None) -> mx.array:
    return _eye(n, dtype=dtype, stream=stream)


def _on_dtype_error(original: _Function, fallback: _Function) -> _Function:
    """An override that calls `fallback` if `original` rejects the dtype."""

    @functools.wraps(original)
    def override(*args: Any, **kwargs: Any) -> mx.array:
        try:
            return original(*args, **kwargs)
        except ValueError as error:
            if not is_dtype_error(error):
                raise
        return fallback(*args, **kwargs)

    return override


def _partition(
    a: mx.array, kth: int, axis: int | None = -1, *, stream: StreamOrDevice = None
) -> mx.array:
    """A sorted array is partitioned at every `kth`."""
    return sort_by_gather(a, axis, stream=stream)


def _topk(
    a: mx.array, k: int, axis: int | None = -1, *, stream: StreamOrDevice = None
) -> mx.array:
    if axis is None:
        a, axis = _flatten(a, stream), 0
    dropped = a.shape[axis] - k
    if dropped == 0:
        return a
    ordered = sort_by_gather(a, axis, stream=stream)
    return mx.split(ordered, [dropped], axis, stream=stream)[1]


def _sorting(original: _Function, fallback: _Function) -> _Function:
    """An override that calls `fallback` where the gradient of `original` would fail.

    See `sort_by_gather`.
    """
    op = original.__name__

    @functools.wraps(original)
    def override(*args: Any, **kwargs: Any) -> mx.array:
        result = original(*args, **kwargs)
        stream = kwargs.get("stream")
        if result.itemsize == 8 and (
            will_fail_on_metal(op, result, (mx.complex64,), stream)
            or lacks_gradient(op, result, stream)
        ):
            return fallback(*args, **kwargs)
        return result

    return override


# By their names in `mlx.core`.
FUNCTION_OVERRIDES: dict[str, _Function] = {
    "put_along_axis": _put_along_axis,
    "eye": _on_dtype_error(mx.eye, _eye),
    "identity": _on_dtype_error(mx.identity, _identity),
    "diag": _on_dtype_error(mx.diag, diag),
    "sort": _sorting(mx.sort, sort_by_gather),
    "partition": _sorting(mx.partition, _partition),
    "topk": _sorting(mx.topk, _topk),
}
