"""The softmax of each segment, and its relatives.

Each subtracts a segment's maximum, its *shift*, so that no exponential overflows. The
shift is minus infinity for a dropped row and for a segment of minus infinities. Those
have exponentials of 0.
"""

import math
from functools import partial

import mlx.core as mx

from ..._core import compat
from ..._core.derivatives import weighted
from ..._core.dtypes import is_integer
from ..._core.types import StreamOrDevice
from ..._ext import Reduction, exponentials, segment_softmax
from .grouping import Grouping
from .precision import recentered, result_dtype, working_dtype


def softmax(data: mx.array, grouping: Grouping) -> mx.array:
    x, _ = _as_floats(data, grouping)
    shares = _shares(x, grouping)
    return shares.astype(result_dtype(data), stream=grouping.options.stream)


def log_softmax(data: mx.array, grouping: Grouping, eps: float = 0) -> mx.array:
    """`eps` is added to each sum of exponentials, as torch_scatter does."""
    stream = grouping.options.stream
    x, _ = _as_floats(data, grouping)
    maxima = grouping.maxima_without_gradient(x)
    logs, eps_shares = _log_totals(x, maxima, eps, grouping)
    shifted = _shifted(x, maxima, grouping)
    result = mx.subtract(shifted, grouping.spread(logs, 0), stream=stream)
    jvp, vjp = partial(_log_softmax_jvp, eps), partial(_log_softmax_vjp, eps)
    result = grouping.with_derivatives(result, x, jvp, vjp, maxima, eps_shares)
    return result.astype(result_dtype(data), stream=stream)


def logsumexp(data: mx.array, grouping: Grouping, eps: float = 0) -> mx.array:
    stream = grouping.options.stream
    x, offsets = _as_floats(data, grouping)
    maxima = grouping.maxima_without_gradient(x)
    # A maximum of infinity is the result by itself, and would shift to a NaN.
    is_infinite = _equals(maxima, math.inf, stream)
    shifts = compat.where(is_infinite, -math.inf, maxima, stream=stream)
    logs, eps_shares = _log_totals(x, shifts, eps, grouping)
    result = mx.add(maxima, logs, stream=stream)
    if offsets is not None:
        result = mx.add(result, offsets, stream=stream)
    result = grouping.with_derivatives(
        result, x, _logsumexp_jvp, _logsumexp_vjp, eps_shares
    )
    return result.astype(result_dtype(data), stream=stream)


def _as_floats(data: mx.array, grouping: Grouping) -> tuple[mx.array, mx.array | None]:
    """Also gives any offset that it has taken from each segment."""
    dtype = working_dtype(data, grouping)
    if is_integer(data.dtype) and data.itemsize >= dtype.size:
        return recentered(data, grouping)
    return data.astype(dtype, stream=grouping.options.stream), None


def _equals(x: mx.array, value: float, stream: StreamOrDevice) -> mx.array:
    return mx.equal(x, compat.scalar(value, x.dtype, stream), stream=stream)


def _shares(x: mx.array, grouping: Grouping) -> mx.array:
    if grouping.entries and x.dtype == mx.float32 and grouping.entries.takes(x.dtype):
        return grouping.entries.softmax(x)
    return segment_softmax(x, grouping.parsed_index, grouping.options, grouping.shape)


def _shifted(x: mx.array, shifts: mx.array, grouping: Grouping) -> mx.array:
    stream = grouping.options.stream
    own = grouping.spread(shifts, -math.inf)
    is_left_out = _equals(own, -math.inf, stream)
    differences = mx.subtract(x, own, stream=stream)
    return compat.where(is_left_out, -math.inf, differences, stream=stream)


def _log_totals(
    x: mx.array, shifts: mx.array, eps: float, grouping: Grouping
) -> tuple[mx.array, mx.array]:
    """The logarithm of each sum of exponentials and `eps`, and the share that is `eps`.

    The greatest term is 1, and a sum that includes it would round the small ones away.
    """
    stream = grouping.options.stream
    totals, small = exponentials(shifts, grouping.parsed_index, grouping.options, x)
    excess = compat.where(
        mx.less(totals, 2, stream=stream),
        grouping.reduce(Reduction.ADD, small),
        mx.subtract(totals, 1, stream=stream),
        stream,
    )
    shares = extra = compat.scalar(eps, x.dtype, stream)
    if eps:
        excess = mx.add(excess, extra, stream=stream)
        shares = mx.divide(extra, mx.add(totals, extra, stream=stream), stream=stream)
    return mx.log1p(excess, stream=stream), shares


# The derivatives. A row whose share is 0 takes no part in them, whatever arrives there.


def _balanced(changes: mx.array, shares: mx.array, grouping: Grouping) -> mx.array:
    """Takes from each change its share of their sum, so that they sum to 0.

    If one share is nearly 1, its result cancels. A second round recovers that from the
    other results.
    """
    stream = grouping.options.stream
    for _ in range(2):
        sums = grouping.spread(grouping.reduce(Reduction.ADD, changes), 0)
        changes = mx.subtract(
            changes, mx.multiply(shares, sums, stream=stream), stream=stream
        )
    return changes


def _average(changes: mx.array, shares: mx.array, grouping: Grouping) -> mx.array:
    terms = weighted(shares, changes, grouping.options.stream)
    return grouping.reduce(Reduction.ADD, terms)


def _centered(changes: mx.array, shares: mx.array, grouping: Grouping) -> mx.array:
    """Takes their average from the changes, in two rounds as `_balanced` does."""
    stream = grouping.options.stream
    for _ in range(2):
        means = grouping.reduce(
            Reduction.ADD, mx.multiply(shares, changes, stream=stream)
        )
        changes = mx.subtract(changes, grouping.spread(means, 0), stream=stream)
    return changes


def _log_softmax_jvp(
    eps: float,
    grouping: Grouping,
    logs: mx.array,
    x: mx.array,
    maxima: mx.array,
    eps_shares: mx.array,
    tangent: mx.array,
) -> mx.array:
    stream, shares = grouping.options.stream, _shares(x, grouping)
    tangent = _without_masked(tangent, logs, maxima, grouping)
    result = _centered(tangent, shares, grouping)
    if eps:
        mean = _average(tangent, shares, grouping)
        kept = grouping.spread(mx.multiply(mean, eps_shares, stream=stream), 0)
        result = mx.add(result, kept, stream=stream)
    return _without_masked(result, logs, maxima, grouping)


def _log_softmax_vjp(
    eps: float,
    grouping: Grouping,
    logs: mx.array,
    x: mx.array,
    maxima: mx.array,
    eps_shares: mx.array,
    cotangent: mx.array,
) -> mx.array:
    stream, shares = grouping.options.stream, _shares(x, grouping)
    cotangent = _without_masked(cotangent, logs, maxima, grouping)
    result = _balanced(cotangent, shares, grouping)
    if eps:
        sums = grouping.reduce(Reduction.ADD, cotangent)
        kept = grouping.spread(mx.multiply(sums, eps_shares, stream=stream), 0)
        result = mx.add(result, mx.multiply(shares, kept, stream=stream), stream=stream)
    return result


def _without_masked(
    changes: mx.array, logs: mx.array, maxima: mx.array, grouping: Grouping
) -> mx.array:
    """Gives 0 for a row with no shift, and for a -inf whose change is not finite."""
    stream = grouping.options.stream
    least, greatest = (compat.scalar(s * math.inf, logs.dtype, stream) for s in (-1, 1))
    has_shift = grouping.spread(mx.not_equal(maxima, least, stream=stream), False)
    is_usable = mx.logical_or(
        mx.not_equal(logs, least, stream=stream),
        mx.less(mx.abs(changes, stream=stream), greatest, stream=stream),
        stream=stream,
    )
    return compat.where(
        mx.logical_and(has_shift, is_usable, stream=stream), changes, 0, stream
    )


def _logsumexp_slopes(
    grouping: Grouping, result: mx.array, x: mx.array, eps_shares: mx.array
) -> tuple[mx.array, mx.array]:
    """The shares, and a factor for each segment. One that has an infinity gets 0."""
    stream = grouping.options.stream
    is_infinite = grouping.spread(_equals(result, math.inf, stream), False)
    shares = _shares(compat.where(is_infinite, -math.inf, x, stream), grouping)
    return shares, mx.subtract(1, eps_shares, stream=stream)


def _logsumexp_jvp(
    grouping: Grouping,
    result: mx.array,
    x: mx.array,
    eps_shares: mx.array,
    tangent: mx.array,
) -> mx.array:
    shares, factors = _logsumexp_slopes(grouping, result, x, eps_shares)
    mean = _average(tangent, shares, grouping)
    return mx.multiply(mean, factors, stream=grouping.options.stream)


def _logsumexp_vjp(
    grouping: Grouping,
    result: mx.array,
    x: mx.array,
    eps_shares: mx.array,
    cotangent: mx.array,
) -> mx.array:
    stream = grouping.options.stream
    shares, factors = _logsumexp_slopes(grouping, result, x, eps_shares)
    scaled = mx.multiply(cotangent, factors, stream=stream)
    return weighted(shares, grouping.spread(scaled, 0), stream)
