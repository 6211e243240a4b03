"""Reductions with torch_scatter's conventions. Each starts from any `out`."""

import math

import mlx.core as mx

from ..._core import compat
from ..._core.convert import filled
from ..._core.dtypes import is_inexact
from ..._core.float64 import needs_bits, reject_float64_on_gpu
from ..._core.options import Options
from ..._core.shapes import with_new_axes
from ..._core.types import StreamOrDevice
from ..._dispatch.calls import gather, scatter
from ..._ext import Reduction, find_ties
from ..._indexing.parser import WHOLE, ParsedIndex, along_axis
from ..powers_of_two import unit_for
from ..segments import softmax
from ..segments.grouping import Grouping, group_by
from ..segments.precision import result_dtype, working_dtype
from ..segments.variance import dispersion
from .arguments import Call

# What torch_scatter adds to the divisor of a variance.
_STD_EPS = 1e-6


def combine(reduction: Reduction, call: Call) -> mx.array:
    src, grouping, start, *_ = call
    if start is None:
        return grouping.reduce(reduction, src)
    return scatter(reduction, start, grouping.parsed_index, src, grouping.options)


def floored_mean(call: Call) -> mx.array:
    """`out` is added to the sum, but does not count as one of its terms."""
    src, grouping, start, *_ = call
    return grouping.mean(src, src.dtype, start)


def truncated_mean(call: Call) -> mx.array:
    """The same, but an integer mean is rounded toward zero."""
    src, grouping, start, *_ = call
    floors, stream = floored_mean(call), grouping.options.stream
    if not mx.issubdtype(src.dtype, mx.signedinteger):
        return floors
    # Both sides may wrap, but they differ by less than the count.
    sums = grouping.reduce(Reduction.ADD, src, mx.int64)
    sums = sums if start is None else mx.add(sums, start, stream=stream)
    counts = mx.maximum(grouping.counts(), 1, stream=stream)
    products = mx.multiply(
        floors, counts.astype(mx.int64, stream=stream), stream=stream
    )
    has_remainder = mx.not_equal(sums, products, stream=stream)
    is_negative = mx.less(floors, 0, stream=stream)
    is_low = mx.logical_and(is_negative, has_remainder, stream=stream)
    return mx.stop_gradient(mx.add(floors, is_low, stream=stream), stream=stream)


def extremum(reduction: Reduction, call: Call) -> tuple[mx.array, mx.array]:
    """The first row with each segment's extreme, and the value read from that row.

    Reading it sends the whole gradient to that row. A row has to beat `out`, and a NaN
    beats nothing. If none does, the row's number is one past the end, where the read
    gives `out` or 0.
    """
    src, grouping, start, *_ = call
    options, stream = grouping.options, grouping.options.stream
    axis = grouping.axes.start
    is_number = _is_number(src, options) if is_inexact(src.dtype) else None
    rows = grouping.first_best(reduction, src, is_number)
    is_absent = mx.less(rows, 0, stream=stream)
    if start is not None:
        best = gather(src, along_axis(rows, axis), 0, options)
        winners = scatter(reduction, start, ..., best, options)
        stays = _are_equal(winners, start, options)
        is_absent = mx.logical_or(is_absent, stays, stream=stream)
    arg = compat.where(is_absent, grouping.row_count, rows, stream=stream)
    values = gather(src, along_axis(arg, axis), 0 if start is None else start, options)
    return values, arg


def _are_equal(a: mx.array, b: mx.array, options: Options) -> mx.array:
    """A NaN equals any other. Unlike MLX's comparisons, this takes float64 on a GPU."""
    equal = find_ties(a, ParsedIndex([WHOLE] * a.ndim), options, b)
    return mx.stop_gradient(equal, stream=options.stream)


def _is_number(values: mx.array, options: Options) -> mx.array:
    stream = options.stream
    if needs_bits(values.dtype, options):
        nans = filled(values.shape, math.nan, values.dtype, options)
        return mx.logical_not(_are_equal(nans, values, options), stream=stream)
    values = mx.stop_gradient(values, stream=stream)
    return mx.equal(values, values, stream=stream)


def std(call: Call, unbiased: bool) -> mx.array:
    """`out` is added to the sum of squares. A segment of one row gives 0."""
    src, grouping, start, *_ = call
    options, stream = grouping.options, grouping.options.stream
    dtype, counts = working_dtype(src, grouping), grouping.counts()
    freedom = mx.subtract(counts.astype(dtype, stream=stream), unbiased, stream=stream)
    freedom = mx.maximum(freedom, 1, stream=stream)
    divisors = mx.add(freedom, compat.scalar(_STD_EPS, dtype, stream), stream=stream)
    result = dispersion(src, grouping, counts, divisors, takes_root=True)
    if start is None:
        return result.astype(result_dtype(src), stream=stream)

    check_floats(call)
    has_rows = mx.greater(counts, 0, stream=stream)
    added = mx.divide(compat.where(has_rows, start, 0, stream), divisors, stream=stream)
    # In a unit near the result, whose square may be out of range.
    sizes = mx.sqrt(mx.abs(added, stream=stream), stream=stream)
    units = unit_for(mx.maximum(result, sizes, stream=stream), options)
    squares = mx.square(mx.divide(result, units, stream=stream), stream=stream)
    added = mx.divide(mx.divide(added, units, stream=stream), units, stream=stream)
    result = _root(mx.add(squares, added, stream=stream), stream)
    result = mx.multiply(result, units, stream=stream).astype(src.dtype, stream=stream)
    return compat.where(has_rows, result, start, stream)


def _root(values: mx.array, stream: StreamOrDevice) -> mx.array:
    """The square root, with a gradient of 0 at 0, where the true one is infinite."""
    is_zero = mx.equal(values, 0, stream=stream)
    roots = mx.sqrt(compat.where(is_zero, 1, values, stream=stream), stream=stream)
    return compat.where(is_zero, 0, roots, stream=stream)


def logsumexp(call: Call, eps: float) -> mx.array:
    """A NaN is left out. `out` is one more row of each segment that has any."""
    check_floats(call)
    src, grouping, start, *_ = call
    stream = grouping.options.stream
    is_number = _is_number(src, grouping.options)
    has_rows = grouping.reduce(Reduction.MAXIMUM, is_number)
    rows = compat.where(is_number, src, -math.inf, stream)
    if start is not None:
        extra = compat.where(has_rows, start, 0, stream)
        rows = mx.concatenate([rows, extra], grouping.axes.start, stream=stream)
        grouping = _with_a_row_per_segment(grouping, rows.shape)
    result = softmax.logsumexp(rows, grouping, eps)
    return compat.where(has_rows, result, 0 if start is None else start, stream)


def _with_a_row_per_segment(grouping: Grouping, shape: tuple[int, ...]) -> Grouping:
    ids, count, options = grouping.ids, grouping.segment_count, grouping.options
    first, stream = grouping.parsed_index.index_dim, options.stream
    axis = grouping.axes.start - first
    own = mx.arange(count, dtype=mx.uint32, stream=stream)
    own = with_new_axes(own, -1, ids.ndim - axis - 1, stream)
    own = mx.broadcast_to(
        own, (*ids.shape[:axis], count, *ids.shape[axis + 1 :]), stream=stream
    )
    ids = mx.concatenate([ids, own], axis, stream=stream)
    return group_by(ids, shape, grouping.axes, count, options, first)


def check_floats(call: Call) -> None:
    dtype, options = call.src.dtype, call.grouping.options
    if not mx.issubdtype(dtype, mx.floating):
        raise ValueError(
            f"[{options.op}] src is {dtype}, and this call needs floats. Cast it "
            "first, as with astype(mx.float32)."
        )
    reject_float64_on_gpu(dtype, options)
