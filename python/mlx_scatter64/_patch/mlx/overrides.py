"""What `patch()` puts in MLX's place.

Each asks MLX first, so that no list of its rules here can fall out of step with it.
"""

import functools
import re
from collections.abc import Callable, Container
from typing import Any

import mlx.core as mx

from ... import _ext
from ..._core.types import Index, StreamOrDevice
from ..._dispatch.calls import canonical_call
from ..._indexing.masks import coordinates
from ..._ops.at import Indexer, Selection
from ..._ops.diagonal import diag

_stock_at = vars(mx.array)["at"].fget
_stock_setitem = mx.array.__setitem__
_stock_put_along_axis = mx.put_along_axis

_SET = _ext.Reduction.SET
_REFUSED_DTYPES = frozenset((mx.int64, mx.uint64, mx.complex64))
_DTYPE_REFUSAL = re.compile("GPU scatter does not yet support|float64 is not supported")


def _is_for_dtype(refusal: Exception) -> bool:
    return bool(_DTYPE_REFUSAL.search(str(refusal)))


def _take_over(
    refusal: Exception, name: str, x: mx.array, index: Index, value: Any
) -> mx.array:
    if x.dtype == mx.uint64 and isinstance(value, int) and -(2**63) <= value < 0:
        # MLX wraps it on the CPU, and the program must not differ on the GPU.
        value += 2**64
    try:
        result: mx.array = getattr(Selection(x, index), name)(value)
    except (TypeError, ValueError, IndexError) as error:
        # Programs may catch MLX's error, so it stands unless it says nothing.
        is_mute = isinstance(refusal, SystemError | RuntimeError)
        raise (error if is_mute or _is_for_dtype(refusal) else refusal) from None
    return result


def _stock_first(name: str) -> Any:
    ours = getattr(Selection, name)

    def method(self: Selection, value: Any, **options: Any) -> Any:
        if options:
            return ours(self, value, **options)
        try:
            return getattr(_stock_at(self._operand)[self._index], name)(value)
        except Exception as refusal:
            return _take_over(refusal, name, self._operand, self._index, value)

    method.__name__, method.__doc__ = name, ours.__doc__
    return method


class _StockFirstSelection(Selection):
    __slots__ = ()

    add = _stock_first("add")
    subtract = _stock_first("subtract")
    multiply = _stock_first("multiply")
    divide = _stock_first("divide")
    maximum = _stock_first("maximum")
    minimum = _stock_first("minimum")


class _StockFirstIndexer(Indexer):
    __slots__ = ()

    def __getitem__(self, index: Index) -> Selection:
        return _StockFirstSelection(self._operand, index)

    def __getattr__(self, name: str) -> Any:
        """A method with no index, which is MLX's to refuse."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(_stock_at(self._operand), name)


def _setitem(x: mx.array, index: Any, value: Any) -> None:
    try:
        _stock_setitem(x, index, value)
    except Exception as refusal:
        # Assigning to `...` adds no node: x just becomes the result.
        _stock_setitem(x, ..., _take_over(refusal, "set", x, index, value))


def _is_refused_later(
    op: str, result: mx.array, dtypes: Container[mx.Dtype], stream: StreamOrDevice
) -> bool:
    """For what MLX builds, but Metal refuses to evaluate for `dtypes`."""
    return (
        result.dtype in dtypes
        and result.size > 0
        and mx.metal.is_available()
        and _ext.checked_stream(op, stream).device == mx.gpu
    )


def _flattened(a: mx.array, stream: StreamOrDevice) -> mx.array:
    """mx.flatten ignores its stream."""
    return mx.reshape(a, (-1,), stream=stream)


@functools.wraps(_stock_put_along_axis)
def _put_along_axis(*args: Any, **kwargs: Any) -> mx.array:
    result = _stock_put_along_axis(*args, **kwargs)
    stream = kwargs.get("stream")
    if _is_refused_later("put_along_axis", result, _REFUSED_DTYPES, stream):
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
    if axis is None:
        flat = _flattened(a, stream)
        flat = _put(flat.shape, flat, indices, values, 0, stream=stream)
        return mx.reshape(flat, shape, stream=stream)
    sizes = mx.broadcast_shapes(indices.shape, values.shape[-indices.ndim :])
    index = coordinates(shape, stream)
    index[axis] = mx.broadcast_to(indices, sizes, stream=stream)
    operand = mx.broadcast_to(a, shape, stream=stream)
    return canonical_call(
        "put_along_axis", _SET, operand, tuple(index), values,
        stream=stream, is_shape_bound=True,
    )  # fmt: skip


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


def _or_else(
    stock: Callable[..., mx.array], ours: Callable[..., mx.array]
) -> Callable[..., mx.array]:
    @functools.wraps(stock)
    def function(*args: Any, **kwargs: Any) -> mx.array:
        try:
            return stock(*args, **kwargs)
        except ValueError as refusal:
            if not _is_for_dtype(refusal):
                raise
        return ours(*args, **kwargs)

    return function


def sort_by_gather(
    a: mx.array, axis: int | None = -1, *, stream: StreamOrDevice = None
) -> mx.array:
    order = mx.stop_gradient(mx.argsort(a, axis, stream=stream), stream=stream)
    return mx.take_along_axis(a, order, axis, stream=stream)


def _partition(
    a: mx.array, kth: int, axis: int | None = -1, *, stream: StreamOrDevice = None
) -> mx.array:
    return sort_by_gather(a, axis, stream=stream)


def _topk(
    a: mx.array, k: int, axis: int | None = -1, *, stream: StreamOrDevice = None
) -> mx.array:
    if axis is None:
        a, axis = _flattened(a, stream), 0
    rest = a.shape[axis] - k
    if rest == 0:
        return a
    return mx.split(
        sort_by_gather(a, axis, stream=stream), [rest], axis, stream=stream
    )[1]


def _with_complex_gradient(
    stock: Callable[..., mx.array], ours: Callable[..., mx.array]
) -> Callable[..., mx.array]:
    """For the three that sort on Metal, and whose vjp is a refused scatter.

    The same permutation as a gather has a sum for its vjp, which MLX accepts.
    """

    @functools.wraps(stock)
    def function(*args: Any, **kwargs: Any) -> mx.array:
        result = stock(*args, **kwargs)
        stream = kwargs.get("stream")
        if _is_refused_later(stock.__name__, result, (mx.complex64,), stream):
            return ours(*args, **kwargs)
        return result

    return function


STAND_INS: list[tuple[Any, str, Any]] = [
    (mx.array, "at", property(_StockFirstIndexer, doc=mx.array.at.__doc__)),
    (mx.array, "__setitem__", _setitem),
    (mx, "put_along_axis", _put_along_axis),
    (mx, "eye", _or_else(mx.eye, _eye)),
    (mx, "identity", _or_else(mx.identity, _identity)),
    (mx, "diag", _or_else(mx.diag, diag)),
    (mx, "sort", _with_complex_gradient(mx.sort, sort_by_gather)),
    (mx, "partition", _with_complex_gradient(mx.partition, _partition)),
    (mx, "topk", _with_complex_gradient(mx.topk, _topk)),
]
