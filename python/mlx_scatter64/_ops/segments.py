"""Reduces the rows of an array that have the same id. The names are JAX's."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

import mlx.core as mx

from .._core.arguments import as_integers, as_terms, checked_size
from .._core.convert import filled
from .._core.dtypes import holds_every_value, is_integer
from .._core.float64 import cast
from .._core.options import Options, checked_options
from .._core.reductions import identity
from .._core.shapes import with_new_axes
from .._core.types import Mode, StreamOrDevice, Values
from .._dispatch.calls import gather, scatter
from .._ext import Reduction
from .arg_extremum import arg_extremum
from .bins import ids_to_index, size_to_hold
from .mean import mean

_DOC = """{summary}

Args:
    data: Values, with one row along the first axis for each id.
    segment_ids: A vector of integers. A negative one is out of range.
    num_segments: The rows of the result. By default the ids are evaluated, and it
        is one more than the greatest.
{dtype}
See `at` for the other arguments.
"""
_DTYPE_DOC = "    dtype: The dtype of the result, to which the data is cast first.\n"

# It pays to leave the empty segments out once there are this many segments for each
# row of data, and the result has this many elements.
_SPARSE_RATIO = 8
_SPARSE_SIZE = 2**16


class _Segments(NamedTuple):
    """A call whose arguments have been checked."""

    data: mx.array
    ids: mx.array
    # Of the result.
    shape: tuple[int, ...]
    # What the data is cast to before it is reduced.
    dtype: mx.Dtype
    options: Options


_Reduce = Callable[[_Segments], mx.array]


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


class _BySegmentInDtype(Protocol):
    def __call__(
        self,
        data: Values,
        segment_ids: Values,
        num_segments: int | None = None,
        *,
        dtype: mx.Dtype | None = None,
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
        return reduce(_checked(data, segment_ids, num_segments, None, options))

    function.__name__ = function.__qualname__ = op
    function.__doc__ = _DOC.format(summary=summary, dtype="")
    return function


def _define_with_dtype(op: str, reduce: _Reduce, summary: str) -> _BySegmentInDtype:
    def function(
        data: Values,
        segment_ids: Values,
        num_segments: int | None = None,
        *,
        dtype: mx.Dtype | None = None,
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
        return reduce(_checked(data, segment_ids, num_segments, dtype, options))

    function.__name__ = function.__qualname__ = op
    function.__doc__ = _DOC.format(summary=summary, dtype=_DTYPE_DOC)
    return function


def _checked(
    data: Values,
    segment_ids: Values,
    num_segments: int | None,
    dtype: mx.Dtype | None,
    options: Options,
) -> _Segments:
    ids = as_integers("segment_ids", segment_ids, options)

    def check_rows(rows: mx.array) -> None:
        if ids.ndim != 1 or ids.shape != rows.shape[:1]:
            raise ValueError(
                f"[{options.op}] segment_ids of shape {ids.shape} do not suit data of "
                f"shape {rows.shape}. Pass a vector with one id for each row of the "
                "data."
            )

    values, dtype = as_terms("data", data, dtype, options, check_rows)
    if num_segments is None:
        size = size_to_hold(ids, "num_segments", options)
    else:
        size = checked_size(options.op, "num_segments", num_segments)
    index = ids_to_index(ids, size, options)
    shape = (size, *values.shape[1:])
    return _Segments(values, index, shape, dtype, options.without_raise())


def _reduce(reduction: Reduction, call: _Segments) -> mx.array:
    data, index, shape, dtype, options = call
    start = filled(shape, identity(reduction, dtype), dtype, options)
    options = options._replace(include_self=False, is_statistic=True)
    return scatter(reduction, start, index, data, options)


def _mean(call: _Segments) -> mx.array:
    data, index, shape, dtype, options = call
    if data.dtype == mx.bool_ and is_integer(dtype):
        data = data.view(mx.uint8, stream=options.stream)
    # An integer mean is exact in the data's own dtype, so only the result is widened.
    own = data.dtype if holds_every_value(dtype, data.dtype) else dtype
    result = mean(
        filled(shape, 0, own, options),
        index,
        data,
        options,
        indexed_axes=1,
        counts_start=False,
        most_updates=len(data),
    )
    return cast(result, dtype, options)


def _arg_extremum(reduction: Reduction, call: _Segments) -> mx.array:
    return arg_extremum(reduction, call.data, call.ids, call.shape, call.options)


def _skipping_empty(reduce: _Reduce, if_empty: int, call: _Segments) -> mx.array:
    """Runs `reduce` only on the segments that have data, if most have none.

    That saves the scratch which `reduce` needs for every segment. One row of each
    segment is picked as its leader, and that row's number serves as a compact id.
    """
    data, index, shape, _, options = call
    stream, count = options.stream, len(data)
    if shape[0] < _SPARSE_RATIO * count or math.prod(shape) < _SPARSE_SIZE:
        return reduce(call)
    dtype = next(t for t in (mx.uint8, mx.uint16, mx.uint32) if count < 256**t.size)
    rows = mx.arange(count, dtype=dtype, stream=stream)
    zeros = filled(shape[:1], 0, dtype, options)
    leaders = scatter(Reduction.SET, zeros, index, rows, options)
    # A dropped row gets `count`, which is out of range too.
    compact_ids = gather(leaders, index, count, options)
    unsorted = options._replace(mode="drop", indices_are_sorted=False)
    compact = reduce(call._replace(ids=compact_ids, shape=data.shape, options=unsorted))

    is_leader = mx.equal(compact_ids, rows, stream=stream)
    is_leader = with_new_axes(is_leader, -1, data.ndim - 1, stream)
    result = filled(shape, if_empty, compact.dtype, options)
    unique = options._replace(unique_indices=True)
    return scatter(Reduction.SET, result, index, compact, unique, where=is_leader)


segment_sum = _define_with_dtype(
    "segment_sum",
    partial(_reduce, Reduction.ADD),
    "The sum of each segment, or 0 if it is empty.",
)
segment_prod = _define_with_dtype(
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
segment_mean = _define_with_dtype(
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
