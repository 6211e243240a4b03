"""The variance and the standard deviation of each segment."""

import math

import mlx.core as mx

from ..._core import compat
from ..._core.dtypes import is_integer, unsigned_like
from ..._core.types import StreamOrDevice
from ..._ext import Reduction
from .grouping import Grouping
from .precision import result_dtype, working_dtype


def variance(
    data: mx.array, grouping: Grouping, ddof: int, *, takes_root: bool
) -> mx.array:
    stream = grouping.options.stream
    squares, counts = squared_deviations(data, grouping)
    freedom = mx.subtract(counts, float(ddof), stream=stream)
    result = mx.divide(squares, mx.maximum(freedom, 1, stream=stream), stream=stream)
    result = root(result, stream) if takes_root else result
    if ddof > 0:
        too_few = mx.logical_and(
            mx.less(freedom, 1, stream=stream), counts, stream=stream
        )
        result = compat.where(too_few, math.nan, result, stream=stream)
    return result.astype(result_dtype(data), stream=stream)


def squared_deviations(data: mx.array, grouping: Grouping) -> tuple[mx.array, mx.array]:
    """Each segment's sum of squared distances from its mean, and its count of rows.

    Each value is first subtracted from its segment's maximum. That removes a common
    offset before any sum can round it, and makes equal values give exactly 0.
    """
    stream, dtype = grouping.options.stream, working_dtype(data, grouping)
    if is_integer(data.dtype):
        # A float would round the values. A gap may wrap, but is exact as unsigned.
        gaps = _gaps(mx.stop_gradient(data, stream=stream), grouping)
        gaps = gaps.view(unsigned_like(data.dtype), stream=stream)
    else:
        gaps = _gaps(data.astype(dtype, stream=stream), grouping)
    # A dropped row may hold a NaN, which must stay out of its gradient.
    gaps = compat.where(
        grouping.is_kept(), gaps.astype(dtype, stream=stream), 0, stream=stream
    )
    counts = grouping.counts().astype(dtype, stream=stream)
    sums = grouping.reduce(Reduction.ADD, gaps)
    means = mx.divide(sums, mx.maximum(counts, 1, stream=stream), stream=stream)
    deviations = mx.subtract(gaps, grouping.spread(means, 0), stream=stream)
    return grouping.reduce(Reduction.ADD, mx.square(deviations, stream=stream)), counts


def root(variances: mx.array, stream: StreamOrDevice) -> mx.array:
    """The square root, with a gradient of 0 at 0, where the true one is infinite."""
    is_zero = mx.equal(variances, 0, stream=stream)
    roots = mx.sqrt(compat.where(is_zero, 1, variances, stream=stream), stream=stream)
    return compat.where(is_zero, 0, roots, stream=stream)


def _gaps(values: mx.array, grouping: Grouping) -> mx.array:
    """How far each value is below its segment's maximum."""
    maxima = grouping.spread(grouping.maxima_without_gradient(values), 0)
    return mx.subtract(maxima, values, stream=grouping.options.stream)
