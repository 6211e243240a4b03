"""Reduces the rows of an array that have the same id. The names are JAX's."""

import math
from collections.abc import Callable
from functools import partial
from typing import Protocol

import mlx.core as mx

from .._core.arguments import as_array, as_integers, checked_size
from .._core.convert import filled
from .._core.memory import check_memory
from .._core.options import Options, checked_options
from .._core.reductions import identity
from .._core.shapes import with_new_axes
from .._core.types import Mode, StreamOrDevice, Values
from .._dispatch.calls import gather, scatter
from .._ext import Reduction
from .bins import ids_to_index, size_to_hold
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

# It pays to leave the empty segments out once there are this many segments for each
# row of data, and the result has this many elements.
_SPARSE_RATIO = 8
_SPARSE_SIZE = 2**16

_Shape = tuple[int, ...]
# Takes the data, its index, the shape of the result and the options.
_Reduce = Callable[[mx.array, mx.array, _Shape, Options], mx.array]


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
        options = checked_options(
            op,
            stream=stream,
            mode=mode,
            unique_indices=unique_indices,
            indices_are_sorted=indices_are_sorted,
            deterministic=deterministic,
            has_fixed_shapes=True,
        )
        ids = as_integers("segment_ids", segment_ids, options)
        suits_ids = partial(_checked_rows, op, ids)
        values = suits_ids(as_array("data", data, options, suits_ids))
        if num_segments is None:
            size = size_to_hold(ids, "num_segments", options)
        else:
            size = checked_size(op, "num_segments", num_segments)
        index = ids_to_index(ids, size, options)
        return reduce(values, index, (size, *values.shape[1:]), options.without_raise())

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


def _reduce(
    reduction: Reduction,
    data: mx.array,
    index: mx.array,
    shape: _Shape,
    options: Options,
) -> mx.array:
    start = filled(shape, identity(reduction, data.dtype), data.dtype, options)
    return scatter(reduction, start, index, data, options._replace(include_self=False))


def _mean(data: mx.array, index: mx.array, shape: _Shape, options: Options) -> mx.array:
    zeros = filled(shape, 0, data.dtype, options)
    return mean(
        zeros,
        index,
        data,
        options,
        indexed_axes=1,
        counts_start=False,
        most_updates=len(data),
    )


def _arg_extremum(
    reduction: Reduction,
    data: mx.array,
    index: mx.array,
    shape: _Shape,
    options: Options,
) -> mx.array:
    """Finds each segment's extreme value, and then the first row that equals it."""
    stream = options.stream
    # A slot holds its extreme and its row, as uint32 and as int64. Each value of the
    # data gets a copy of its slot's extreme, and a comparison with that.
    size_in_bytes = math.prod(shape) * (data.itemsize + 12) + 4 * len(data)
    size_in_bytes += data.size * (data.itemsize + 1) + bytes_to_order(data)
    check_memory(options.op, f"A result of shape {shape}", size_in_bytes)

    keys = ordered_integers(
        data, options, is_nan_greatest=reduction == Reduction.MAXIMUM
    )
    extremes = _reduce(reduction, keys, index, shape, options)
    is_extreme = mx.equal(keys, gather(extremes, index, 0, options), stream=stream)
    rows = mx.arange(len(data), dtype=mx.uint32, stream=stream)
    rows = with_new_axes(rows, -1, data.ndim - 1, stream)
    # The bits of -1, which as unsigned is greater than any row.
    no_row = filled(shape, 2**32 - 1, mx.uint32, options)
    first = scatter(Reduction.MINIMUM, no_row, index, rows, options, where=is_extreme)
    return first.view(mx.int32, stream=stream).astype(mx.int64, stream=stream)


def _skipping_empty(
    reduce: _Reduce,
    if_empty: int,
    data: mx.array,
    index: mx.array,
    shape: _Shape,
    options: Options,
) -> mx.array:
    """Runs `reduce` only on the segments that have data, if most have none.

    That saves the scratch which `reduce` needs for every segment. One row of each
    segment is picked as its leader, and that row's number serves as a compact id.
    """
    stream, count = options.stream, len(data)
    if shape[0] < _SPARSE_RATIO * count or math.prod(shape) < _SPARSE_SIZE:
        return reduce(data, index, shape, options)
    dtype = next(t for t in (mx.uint8, mx.uint16, mx.uint32) if count < 256**t.size)
    rows = mx.arange(count, dtype=dtype, stream=stream)
    zeros = filled(shape[:1], 0, dtype, options)
    leaders = scatter(Reduction.SET, zeros, index, rows, options)
    # A dropped row gets `count`, which is out of range too.
    compact_ids = gather(leaders, index, count, options)
    unsorted = options._replace(mode="drop", indices_are_sorted=False)
    compact = reduce(data, compact_ids, data.shape, unsorted)

    is_leader = mx.equal(compact_ids, rows, stream=stream)
    is_leader = with_new_axes(is_leader, -1, data.ndim - 1, stream)
    result = filled(shape, if_empty, compact.dtype, options)
    unique = options._replace(unique_indices=True)
    return scatter(Reduction.SET, result, index, compact, unique, where=is_leader)


segment_sum = _define(
    "segment_sum",
    partial(_reduce, Reduction.ADD),
    "The sum of each segment, or 0 if it is empty.",
)
segment_prod = _define(
    "segment_prod",
    partial(_reduce, Reduction.MULTIPLY),
    "The product of each segment, or 1 if it is empty.",
)
segment_max = _define(
    "segment_max",
    partial(_reduce, Reduction.MAXIMUM),
    "The maximum of each segment, or the dtype's least value if it is empty.",
)
segment_min = _define(
    "segment_min",
    partial(_reduce, Reduction.MINIMUM),
    "The minimum of each segment, or the dtype's greatest value if it is empty.",
)
segment_mean = _define(
    "segment_mean",
    partial(_skipping_empty, _mean, 0),
    "The mean of each segment, or 0 if it is empty. Integers round down.",
)
segment_argmax = _define(
    "segment_argmax",
    partial(_skipping_empty, partial(_arg_extremum, Reduction.MAXIMUM), -1),
    "The first row with each segment's maximum, as int64, or -1 if it is empty.",
)
segment_argmin = _define(
    "segment_argmin",
    partial(_skipping_empty, partial(_arg_extremum, Reduction.MINIMUM), -1),
    "The first row with each segment's minimum, as int64, or -1 if it is empty.",
)
