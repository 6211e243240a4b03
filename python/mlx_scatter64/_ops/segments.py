"""Reductions by segment, as JAX has them."""

import math
from collections.abc import Callable
from functools import partial
from typing import Protocol

import mlx.core as mx

from .._core.arguments import as_data, as_integers, checked_size
from .._core.memory import check_memory
from .._core.shapes import with_new_axes
from .._core.types import Mode, StreamOrDevice, Values
from .._dispatch.calls import check_options
from .._dispatch.route import Route, identity
from .._ext import Reduction
from .bins import route_to_bins, size_to_hold
from .float_keys import bytes_to_order, ordered_integers
from .mean import mean

_DOC = """{summary}

Args:
    data: Values, with one row along the first axis for each id.
    segment_ids: A vector of integers. A negative one is out of range.
    num_segments: The rows of the result. By default the ids are evaluated, and it
        is one more than the greatest.

See `at` for the other arguments.
"""

# With this many segments for each row, and a result of this size, it pays to leave the
# empty segments out.
_SPARSE_RATIO = 8
_SPARSE_SIZE = 2**16

# From a route, the data, and the shape of the result.
_Reduce = Callable[[Route, mx.array, tuple[int, ...]], mx.array]


class _BySegment(Protocol):
    def __call__(
        self,
        data: Values,
        segment_ids: Values,
        num_segments: int | None = None,
        *,
        mode: Mode = "drop",
        unique_indices: bool = False,
        indices_are_sorted: bool = False,
        deterministic: bool = False,
        stream: StreamOrDevice = None,
    ) -> mx.array: ...


def _define(op: str, reduce: _Reduce, summary: str) -> _BySegment:
    def function(
        data: Values,
        segment_ids: Values,
        num_segments: int | None = None,
        *,
        mode: Mode = "drop",
        unique_indices: bool = False,
        indices_are_sorted: bool = False,
        deterministic: bool = False,
        stream: StreamOrDevice = None,
    ) -> mx.array:
        flags = unique_indices, indices_are_sorted, deterministic
        check_options(op, mode, stream, flags)
        ids = as_integers(op, "segment_ids", segment_ids, stream)
        suits_ids = partial(_checked_rows, op, ids)
        values = suits_ids(as_data(op, "data", data, stream, suits_ids))
        if num_segments is None:
            size = size_to_hold(op, ids, "num_segments", stream)
        else:
            size = checked_size(op, "num_segments", num_segments)
        route = route_to_bins(op, ids, size, mode, stream, *flags)
        return reduce(route, values, (size, *values.shape[1:]))

    function.__name__ = function.__qualname__ = op
    function.__doc__ = _DOC.format(summary=summary)
    return function


def _checked_rows(op: str, ids: mx.array, data: mx.array) -> mx.array:
    if ids.ndim != 1 or ids.shape != data.shape[:1]:
        raise ValueError(
            f"[{op}] segment_ids of shape {ids.shape} do not suit data of shape "
            f"{data.shape}. Pass a vector with one id for each row of the data."
        )
    return data


def _fold(
    reduction: Reduction, route: Route, data: mx.array, shape: tuple[int, ...]
) -> mx.array:
    empty = route.filled(shape, identity(reduction, data.dtype), data.dtype)
    return route._replace(omits_operand=True).call(reduction, empty, data)


def _mean(route: Route, data: mx.array, shape: tuple[int, ...]) -> mx.array:
    return mean(route, route.filled(shape, 0, data.dtype), data, 1, False, len(data))


def _first_best(
    reduction: Reduction, route: Route, data: mx.array, shape: tuple[int, ...]
) -> mx.array:
    on = route.stream
    # A slot has its best value, and its row twice. A value has the best of its slot.
    size_in_bytes = math.prod(shape) * (data.itemsize + 12) + 4 * len(data)
    size_in_bytes += data.size * (data.itemsize + 1) + bytes_to_order(data)
    check_memory(route.op, f"A result of shape {shape}", size_in_bytes)
    keys = ordered_integers(route.op, data, reduction == Reduction.MAXIMUM, on)
    best = route.call(None, _fold(reduction, route, keys, shape), 0)
    rows = mx.arange(len(data), dtype=mx.uint32, stream=on)
    rows = with_new_axes(rows, -1, data.ndim - 1, on)
    # Unsigned, -1 loses to any row.
    none = route.filled(shape, 2**32 - 1, mx.uint32)
    first = route.call(Reduction.MINIMUM, none, rows, mx.equal(keys, best, stream=on))
    return first.view(mx.int32, stream=on).astype(mx.int64, stream=on)


def _skipping_empty(
    reduce: _Reduce, empty: int, route: Route, data: mx.array, shape: tuple[int, ...]
) -> mx.array:
    """Runs `reduce`, which needs scratch for each segment, on those in use alone.

    Each of them is numbered by one of its own rows, which is called its leader.
    """
    on, count = route.stream, len(data)
    if shape[0] < _SPARSE_RATIO * count or math.prod(shape) < _SPARSE_SIZE:
        return reduce(route, data, shape)
    dtype = next(t for t in (mx.uint8, mx.uint16, mx.uint32) if count < 256**t.size)
    rows = mx.arange(count, dtype=dtype, stream=on)
    leaders = route.call(Reduction.SET, route.filled(shape[:1], 0, dtype), rows)
    # A row that is dropped stays so.
    numbers = route.call(None, leaders, count)
    by_number = route._replace(
        destination=numbers, mode="drop", indices_are_sorted=False
    )
    used = reduce(by_number, data, data.shape)
    leads = with_new_axes(mx.equal(numbers, rows, stream=on), -1, data.ndim - 1, on)
    result = route.filled(shape, empty, used.dtype)
    return route._replace(unique_indices=True).call(Reduction.SET, result, used, leads)


segment_sum = _define(
    "segment_sum",
    partial(_fold, Reduction.ADD),
    "The sum of each segment, or 0 if it is empty.",
)
segment_prod = _define(
    "segment_prod",
    partial(_fold, Reduction.MULTIPLY),
    "The product of each segment, or 1 if it is empty.",
)
segment_max = _define(
    "segment_max",
    partial(_fold, Reduction.MAXIMUM),
    "The maximum of each segment, or the dtype's least value if it is empty.",
)
segment_min = _define(
    "segment_min",
    partial(_fold, Reduction.MINIMUM),
    "The minimum of each segment, or the dtype's greatest value if it is empty.",
)
segment_mean = _define(
    "segment_mean",
    partial(_skipping_empty, _mean, 0),
    "The mean of each segment, or 0 if it is empty. Integers round down.",
)
segment_argmax = _define(
    "segment_argmax",
    partial(_skipping_empty, partial(_first_best, Reduction.MAXIMUM), -1),
    "The first row with each segment's maximum, as int64, or -1 if it is empty.",
)
segment_argmin = _define(
    "segment_argmin",
    partial(_skipping_empty, partial(_first_best, Reduction.MINIMUM), -1),
    "The first row with each segment's minimum, as int64, or -1 if it is empty.",
)
