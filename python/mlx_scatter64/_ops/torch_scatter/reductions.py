"""Reductions with torch_scatter's conventions. Each starts from any `out`."""

import math

import mlx.core as mx

from ..._core import compat
from ..._core.convert import filled
from ..._core.float64 import reject_float64_on_gpu
from ..._dispatch.calls import gather, scatter
from ..._ext import Reduction
from ..._indexing.parser import along_axis
from ..segments import softmax
from ..segments.arg_extremum import arg_extremum, check_size
from ..segments.precision import result_dtype
from ..segments.variance import root, squared_deviations
from .arguments import Call
from .float_keys import bytes_to_order, ordered_keys

# What torch_scatter adds to the divisor of a variance.
_STD_EPS = 1e-6


def combine(reduction: Reduction, call: Call) -> mx.array:
    src, grouping, start, _ = call
    if start is None:
        return grouping.reduce(reduction, src)
    options = grouping.options._replace(is_statistic=True)
    return scatter(reduction, start, grouping.parsed_index, src, options)


def floored_mean(call: Call) -> mx.array:
    """`out` is added to the sum, but does not count as one of its terms."""
    src, grouping, start, _ = call
    zeros = filled(grouping.shape, 0, src.dtype, grouping.options)
    return grouping.mean(src, zeros if start is None else start)


def truncated_mean(call: Call) -> mx.array:
    """The same, but an integer mean is rounded toward zero."""
    src, grouping, start, _ = call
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
    """The first row with each group's extreme, and the value read from that row.

    Reading it sends the whole gradient to that row. A row has to beat `out`, or for
    floats the dtype's last finite value, and a NaN beats nothing. If none does, the
    row's number is one past the end, where the read gives `out` or 0.
    """
    src, grouping, start, _ = call
    options, stream = grouping.options, grouping.options.stream
    is_maximum = reduction == Reduction.MAXIMUM
    check_size(src, grouping, bytes_to_order(src))
    keys = ordered_keys(src, options, is_nan_greatest=not is_maximum)
    rows = arg_extremum(reduction, keys, grouping)
    is_found = mx.greater_equal(rows, 0, stream=stream)

    to_beat = start
    if start is None and mx.issubdtype(src.dtype, mx.floating):
        limits = mx.finfo(src.dtype)
        to_beat = filled(
            (), limits.min if is_maximum else limits.max, src.dtype, options
        )
    if to_beat is not None:
        best = gather(keys, along_axis(rows, grouping.axes.start), 0, options)
        bar = ordered_keys(to_beat, options, is_nan_greatest=is_maximum)
        beats = (mx.greater if is_maximum else mx.less)(best, bar, stream=stream)
        is_found = mx.logical_and(is_found, beats, stream=stream)

    arg = compat.where(is_found, rows, grouping.row_count, stream=stream)
    index = along_axis(arg, grouping.axes.start)
    return gather(src, index, 0 if start is None else start, options), arg


def std(call: Call, unbiased: bool) -> mx.array:
    """`out` is added to the sum of squares. A group of one row gives 0."""
    src, grouping, start, _ = call
    stream = grouping.options.stream
    squares, counts = squared_deviations(src, grouping)
    if start is not None:
        check_floats(call)
        squares = mx.add(squares, start, stream=stream)
    freedom = mx.maximum(mx.subtract(counts, unbiased, stream=stream), 1, stream=stream)
    divisors = mx.add(freedom, compat.scalar(_STD_EPS, freedom.dtype), stream=stream)
    result = root(mx.divide(squares, divisors, stream=stream), stream)
    return result.astype(result_dtype(src), stream=stream)


def logsumexp(call: Call, eps: float) -> mx.array:
    """A NaN is left out, and a group with nothing above minus infinity gives 0."""
    check_floats(call)
    src, grouping, start, _ = call
    stream = grouping.options.stream
    numbers = compat.where(mx.isnan(src, stream=stream), -math.inf, src, stream=stream)
    result = softmax.logsumexp(numbers, grouping, eps)
    is_empty = mx.equal(result, -math.inf, stream=stream)
    if start is not None:
        # Two minus infinities would put a NaN in the gradient.
        finite = compat.where(is_empty, 0, result, stream=stream)
        result = compat.logaddexp(finite, start, stream=stream)
    return compat.where(is_empty, 0, result, stream=stream)


def check_floats(call: Call) -> None:
    dtype, options = call.src.dtype, call.grouping.options
    if not mx.issubdtype(dtype, mx.floating):
        raise ValueError(
            f"[{options.op}] src is {dtype}, and this call needs floats. Cast it "
            "first, as with astype(mx.float32)."
        )
    reject_float64_on_gpu(dtype, options)
