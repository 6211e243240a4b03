"""The variance and the standard deviation of each segment.

Each segment is measured in its own *unit*, a power of two near its largest magnitude.
So no square overflows or underflows, and only the last step can leave the range.
"""

import math
from functools import partial

import mlx.core as mx

from ..._core import compat
from ..._core.convert import filled
from ..._core.derivatives import weighted
from ..._core.dtypes import is_integer
from ..._ext import Reduction, counted_mean
from ..powers_of_two import unit_for
from .grouping import Grouping
from .precision import recentered, result_dtype, working_dtype


def variance(
    data: mx.array, grouping: Grouping, ddof: int, *, takes_root: bool
) -> mx.array:
    stream, counts = grouping.options.stream, grouping.counts()
    freedom = mx.subtract(counts.astype(mx.int64, stream=stream), ddof, stream=stream)
    divisors = mx.maximum(freedom, 1, stream=stream)
    result = dispersion(data, grouping, counts, divisors, takes_root=takes_root)
    if ddof > 0:
        too_few = mx.logical_and(
            mx.less(freedom, 1, stream=stream), counts, stream=stream
        )
        result = compat.where(too_few, math.nan, result, stream=stream)
    return result.astype(result_dtype(data), stream=stream)


def dispersion(
    data: mx.array,
    grouping: Grouping,
    counts: mx.array,
    divisors: mx.array,
    *,
    takes_root: bool,
) -> mx.array:
    """Each segment's sum of squared deviations over its divisor, or the root of that.

    The result is in the working dtype.
    """
    stream, dtype = grouping.options.stream, working_dtype(data, grouping)
    x = recentered(data, grouping)[0] if is_integer(data.dtype) else data
    x, divisors = (a.astype(dtype, stream=stream) for a in (x, divisors))
    sizes = grouping.maxima_without_gradient(mx.abs(x, stream=stream))
    units = unit_for(sizes, grouping.options)
    squares = _sums_of_squares(_deviations(x, units, counts, grouping), grouping)
    result = mx.divide(squares, divisors, stream=stream)
    if takes_root:
        result = mx.sqrt(result, stream=stream)
    else:
        result = mx.multiply(result, units, stream=stream)
    result = mx.multiply(result, units, stream=stream)
    jvp, vjp = partial(_jvp, takes_root), partial(_vjp, takes_root)
    return grouping.with_derivatives(result, x, jvp, vjp, units, counts, divisors)


def _deviations(
    x: mx.array, units: mx.array, counts: mx.array, grouping: Grouping
) -> mx.array:
    """Each value's distance from its segment's mean, in units."""
    options, stream = grouping.options, grouping.options.stream
    zeros = filled(grouping.shape, 0, x.dtype, options)
    options = options._replace(include_self=False)
    values = mx.divide(x, grouping.spread(units, 1), stream=stream)
    # The second round removes the rounding error of the first mean, which can be as
    # large as the deviations are.
    for _ in range(2):
        means = counted_mean(zeros, grouping.parsed_index, options, values, counts)
        values = mx.subtract(values, grouping.spread(means, 0), stream=stream)
    return values


def _sums_of_squares(deviations: mx.array, grouping: Grouping) -> mx.array:
    squares = mx.square(deviations, stream=grouping.options.stream)
    return grouping.reduce(Reduction.ADD, squares)


def _slopes(
    takes_root: bool,
    grouping: Grouping,
    x: mx.array,
    units: mx.array,
    counts: mx.array,
    divisors: mx.array,
) -> mx.array:
    """The derivative of each segment's result by each of its values."""
    stream = grouping.options.stream
    # A dropped row may hold a NaN, which must stay out of its gradient.
    x = compat.where(grouping.is_kept(), x, 0, stream)
    deviations = _deviations(x, units, counts, grouping)
    if takes_root:
        squares = _sums_of_squares(deviations, grouping)
        # If they are all 0, any factor gives the slopes of 0 that we want.
        squares = mx.add(squares, mx.equal(squares, 0, stream=stream), stream=stream)
        roots = mx.sqrt(mx.multiply(squares, divisors, stream=stream), stream=stream)
        factors = mx.reciprocal(roots, stream=stream)
    else:
        factors = mx.divide(
            mx.add(units, units, stream=stream), divisors, stream=stream
        )
    return mx.multiply(deviations, grouping.spread(factors, 0), stream=stream)


def _jvp(
    takes_root: bool, grouping: Grouping, _: mx.array, *arrays: mx.array
) -> mx.array:
    slopes = _slopes(takes_root, grouping, *arrays[:-1])
    terms = mx.multiply(slopes, arrays[-1], stream=grouping.options.stream)
    return grouping.reduce(Reduction.ADD, terms)


def _vjp(
    takes_root: bool, grouping: Grouping, _: mx.array, *arrays: mx.array
) -> mx.array:
    slopes = _slopes(takes_root, grouping, *arrays[:-1])
    return weighted(slopes, grouping.spread(arrays[-1], 0), grouping.options.stream)
