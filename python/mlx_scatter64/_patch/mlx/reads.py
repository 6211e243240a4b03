"""Overrides for MLX's reads, such as `x[index]`, whose gradients are scatters."""

import functools
import threading
from collections.abc import Callable
from types import EllipsisType
from typing import Any

import mlx.core as mx

from ... import _ext
from ..._core.convert import filled
from ..._core.derivatives import with_derivatives
from ..._core.options import Options
from ..._core.shapes import MAX_LENGTH
from ..._core.types import StreamOrDevice
from ..._dispatch.calls import gather, scatter
from ..._ext import Reduction
from .. import take
from . import levels
from .indexing import parsed_array_index
from .unsupported import is_on_metal

_Function = Callable[..., mx.array]

_original_getitem = mx.array.__getitem__
_original_diagonal = mx.diagonal
# MLX has a scatter that adds complex64.
_INTEGERS_64 = (mx.int64, mx.uint64)
# An index of only these is a slice, whose gradient needs no scatter.
_BASIC = (int, slice, EllipsisType, type(None))


class _Exports(threading.local):
    depth = 0


_exports = _Exports()


def while_exporting(original: Callable[..., Any]) -> Callable[..., Any]:
    """An override for a function that can save only a graph of MLX's own ops."""

    @functools.wraps(original)
    def override(*args: Any, **kwargs: Any) -> Any:
        _exports.depth += 1
        try:
            return original(*args, **kwargs)
        finally:
            _exports.depth -= 1

    return override


def _must_stay_stock(stream: StreamOrDevice) -> bool:
    """Our reads cannot be exported, and their gradients need fixed shapes."""
    return _ext.is_tracing() and (
        _exports.depth > 0
        or _ext.is_shapeless_trace(_ext.checked_stream("patch", stream))
    )


def _options(op: str, stream: StreamOrDevice) -> Options:
    return Options(op, stream, deterministic=levels.current == levels.DETERMINISTIC)


def lacks_gradient(op: str, result: mx.array, stream: StreamOrDevice) -> bool:
    """Whether MLX could be asked for this read's gradient, and would then fail."""
    return (
        result.dtype in _INTEGERS_64
        and _ext.is_tracing()
        and is_on_metal(op, stream)
        and not _must_stay_stock(stream)
    )


def _with_our_gradient(
    result: mx.array,
    read: _Function,
    x: mx.array,
    items: tuple[Any, ...],
    options: Options,
) -> mx.array:
    """`result` is MLX's `read(x, *items)`, which only copies elements of `x`."""
    if x.size > MAX_LENGTH:
        return result
    stream = options.stream
    places = [n for n, item in enumerate(items) if isinstance(item, mx.array)]

    def read_again(source: mx.array, arrays: tuple[mx.array, ...]) -> mx.array:
        given = dict(enumerate(items)) | dict(zip(places, arrays, strict=True))
        return read(source, *given.values())

    def jvp(_: mx.array, x: mx.array, *arrays: mx.array) -> mx.array:
        return read_again(arrays[-1], arrays[:-1])

    def vjp(_: mx.array, x: mx.array, *arrays: mx.array) -> list[mx.array]:
        # The same read of the elements' numbers tells where each one came from.
        numbers = mx.reshape(mx.arange(x.size, stream=stream), x.shape, stream=stream)
        zeros = filled((x.size,), 0, x.dtype, options)
        sums = scatter(
            Reduction.ADD, zeros, read_again(numbers, arrays[:-1]), arrays[-1], options
        )
        return [mx.reshape(sums, x.shape, stream=stream)]

    return with_derivatives(result, [x], [items[n] for n in places], jvp, vjp, options)


def getitem(x: mx.array, index: Any) -> mx.array:
    if (
        levels.current
        and (parsed := parsed_array_index("get", x, index))
        and not _must_stay_stock(None)
    ):
        return gather(x, parsed, 0, _options("at.get", None))
    result = _original_getitem(x, index)
    if x.itemsize < 8 or not lacks_gradient("at.get", result, None):
        return result
    items = index if isinstance(index, tuple) else (index,)
    if all(isinstance(item, _BASIC) for item in items):
        return result

    def read(source: mx.array, *items: Any) -> mx.array:
        return _original_getitem(
            source, items if isinstance(index, tuple) else items[0]
        )

    return _with_our_gradient(result, read, x, items, _options("at.get", None))


def _taking(original: _Function, ours: _Function) -> _Function:
    op = original.__name__

    @functools.wraps(original)
    def override(
        a: mx.array,
        /,
        indices: Any,
        axis: int | None = None,
        *,
        stream: StreamOrDevice = None,
    ) -> mx.array:
        result = original(a, indices, axis, stream=stream)
        if (
            levels.current
            and isinstance(indices, mx.array)
            and not _must_stay_stock(stream)
        ):
            return ours(a, indices, axis, _options(op, stream))
        if not lacks_gradient(op, result, stream):
            return result
        read = functools.partial(original, stream=stream)
        return _with_our_gradient(
            result, read, a, (indices, axis), _options(op, stream)
        )

    return override


@functools.wraps(_original_diagonal)
def diagonal(
    a: mx.array,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    stream: StreamOrDevice = None,
) -> mx.array:
    read = functools.partial(
        _original_diagonal, offset=offset, axis1=axis1, axis2=axis2, stream=stream
    )
    result = read(a)
    if not lacks_gradient("diagonal", result, stream):
        return result
    return _with_our_gradient(result, read, a, (), _options("diagonal", stream))


# By their names in `mlx.core`.
READ_OVERRIDES = {
    "take": _taking(mx.take, take.take),
    "take_along_axis": _taking(mx.take_along_axis, take.take_along_axis),
    "diagonal": diagonal,
    "export_function": while_exporting(mx.export_function),
}
