"""The softmax of each segment, and its relatives.

Each subtracts a segment's maximum, its *shift*, so that no exponential overflows. The
shift cancels out of every result, and so needs no gradient. It is minus infinity for a
dropped row and for a segment of minus infinities. Those have exponentials of 0.
"""

import math

import mlx.core as mx

from ..._core import compat
from ..._core.convert import filled
from ..._dispatch.calls import softmax_on_cpu
from ..._ext import Reduction
from .grouping import Grouping
from .precision import result_dtype, working_dtype


def softmax(data: mx.array, grouping: Grouping) -> mx.array:
    options, stream = grouping.options, grouping.options.stream
    x = _widened(data, grouping)
    if _has_primitive(x, grouping):
        no_shifts = filled(grouping.shape, -math.inf, x.dtype, options)
        options = options._replace(include_self=False)
        _, shares = softmax_on_cpu(no_shifts, grouping.parsed_index, x, options)
    else:
        maxima = grouping.maxima_without_gradient(x)
        terms = compat.exp(_shifted(x, maxima, grouping), stream=stream)
        totals = grouping.spread(_totals(terms, grouping), 1)
        shares = mx.divide(terms, totals, stream=stream)
    return shares.astype(result_dtype(data), stream=stream)


def log_softmax(data: mx.array, grouping: Grouping, eps: float = 0) -> mx.array:
    """`eps` is added to each sum of exponentials, as torch_scatter does."""
    stream, x = grouping.options.stream, _widened(data, grouping)
    maxima = grouping.maxima_without_gradient(x)
    logs = grouping.spread(_log_totals(x, maxima, eps, grouping), 0)
    result = mx.subtract(_shifted(x, maxima, grouping), logs, stream=stream)
    return result.astype(result_dtype(data), stream=stream)


def logsumexp(data: mx.array, grouping: Grouping, eps: float = 0) -> mx.array:
    stream, x = grouping.options.stream, _widened(data, grouping)
    maxima = grouping.maxima_without_gradient(x)
    # A maximum of infinity is the result by itself, and would shift to a NaN.
    is_infinite = mx.equal(maxima, math.inf, stream=stream)
    shifts = compat.where(is_infinite, -math.inf, maxima, stream=stream)
    result = mx.add(maxima, _log_totals(x, shifts, eps, grouping), stream=stream)
    return result.astype(result_dtype(data), stream=stream)


def _widened(data: mx.array, grouping: Grouping) -> mx.array:
    return data.astype(working_dtype(data, grouping), stream=grouping.options.stream)


def _has_primitive(x: mx.array, grouping: Grouping) -> bool:
    """Whether our CPU primitive can do it, which is much faster than MLX's ops."""
    return grouping.options.is_on_cpu() and x.dtype == mx.float32


def _shifted(x: mx.array, shifts: mx.array, grouping: Grouping) -> mx.array:
    stream = grouping.options.stream
    own = grouping.spread(shifts, -math.inf)
    is_left_out = mx.equal(own, -math.inf, stream=stream)
    differences = mx.subtract(x, own, stream=stream)
    return compat.where(is_left_out, -math.inf, differences, stream=stream)


def _totals(terms: mx.array, grouping: Grouping) -> mx.array:
    """Their sums, with 1 in place of 0, so that nothing is divided by zero."""
    stream, sums = grouping.options.stream, grouping.reduce(Reduction.ADD, terms)
    return mx.add(sums, mx.equal(sums, 0, stream=stream), stream=stream)


def _log_totals(
    x: mx.array, shifts: mx.array, eps: float, grouping: Grouping
) -> mx.array:
    options, stream = grouping.options, grouping.options.stream
    if _has_primitive(x, grouping):
        totals, _ = softmax_on_cpu(shifts, grouping.parsed_index, x, options)
    else:
        totals = _totals(
            compat.exp(_shifted(x, shifts, grouping), stream=stream), grouping
        )
    if eps:
        totals = mx.add(totals, compat.scalar(eps, totals.dtype), stream=stream)
    return mx.log(totals, stream=stream)
