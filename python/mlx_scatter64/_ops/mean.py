"""The mean of what reaches each slot: a sum, a count and a quotient."""

import math

import mlx.core as mx

from .._core.convert import is_integer
from .._core.float64 import cast
from .._core.memory import check_memory
from .._core.types import StreamOrDevice
from .._dispatch.route import Route
from .._ext import Reduction

_WORD = 2**32


def mean(
    route: Route,
    start: mx.array,
    updates: mx.array,
    axes: int,
    counts_start: bool,
    most_updates: int,
) -> mx.array:
    """The sums begin at `start`, whose first `axes` the route indexes.

    No slot gets more than `most_updates`.
    """
    dtype, on = start.dtype, route.stream
    if dtype == mx.bool_:
        raise TypeError(
            f"[{route.op}] The array is bool, which cannot hold a mean. Cast it "
            "first, as with astype(mx.float32)."
        )
    wide = _dtype_of_sums(dtype, most_updates + 1)
    rows = start.shape[:axes] + (1,) * (start.ndim - axes)
    # The counts, with a cast of them and a mask. The start, the sums and the result.
    # A widened copy of the updates.
    check_memory(
        route.op,
        f"A mean of shape {start.shape}",
        math.prod(rows) * (wide.size if is_integer(dtype) else 8 + wide.size + 1)
        + start.size * (wide.size + 2 * dtype.size)
        + updates.size * wide.size * (wide != dtype or is_integer(dtype)),
    )
    updates = cast(route.op, updates, dtype, on)
    counts = route.filled(rows, counts_start, wide if is_integer(dtype) else mx.uint64)
    count = route.call(Reduction.ADD, counts, 1)
    route = route.checked()
    if is_integer(dtype):
        count = mx.maximum(count, 1, stream=on)
        start, updates = (mx.stop_gradient(a, stream=on) for a in (start, updates))
        if dtype == wide:
            return _mean_of_64_bits(route, start, updates, count, most_updates + 1)

    total = route.call(Reduction.ADD, cast(route.op, start, wide, on), updates)
    if is_integer(dtype):
        return mx.floor_divide(total, count, stream=on).astype(dtype, stream=on)
    # Our division, as MLX has none for float64 on the GPU.
    everywhere = route._replace(destination=...)
    several = mx.greater(count, 1, stream=on)
    quotient = everywhere.call(Reduction.DIVIDE, total, count, several)
    return cast(route.op, quotient, dtype, on)


def _dtype_of_sums(dtype: mx.Dtype, most_terms: int) -> mx.Dtype:
    if not is_integer(dtype):
        return mx.float32 if dtype.size < 4 else dtype
    fits_a_word = 8 * dtype.size + most_terms.bit_length() <= 32
    if mx.issubdtype(dtype, mx.signedinteger):
        return mx.int32 if fits_a_word else mx.int64
    return mx.uint32 if fits_a_word else mx.uint64


def _mean_of_64_bits(
    route: Route, start: mx.array, updates: mx.array, count: mx.array, most_terms: int
) -> mx.array:
    """Exact, however far the sum is past the dtype. No count is over 2^32.

    The mean of the high words gives an estimate that is low by less than 2^33. So the
    terms exceed it by less than count * 2^33 in all, and a sum that wraps finds that
    excess exactly. Three arrays of the result's size are alive at a time.
    """
    on = route.stream

    def unsigned(array: mx.array) -> mx.array:
        return array.view(mx.uint64, stream=on)

    high_start = _high_words(start, on).astype(start.dtype, stream=on)
    highs = route.call(Reduction.ADD, high_start, _high_words(updates, on))
    quotient = unsigned(mx.floor_divide(highs, count, stream=on))
    estimate = mx.multiply(quotient, _WORD, stream=on)
    terms = unsigned(count)
    if most_terms > _WORD // 2:
        # The excess could pass 2^64, so the estimate is brought within 2^32.
        rest = mx.multiply(
            unsigned(mx.remainder(highs, count, stream=on)), _WORD, stream=on
        )
        estimate = mx.add(estimate, mx.floor_divide(rest, terms, stream=on), stream=on)

    covered = mx.multiply(estimate, terms, stream=on)
    excess = mx.subtract(unsigned(start), covered, stream=on)
    excess = route.call(Reduction.ADD, excess, unsigned(updates))
    exact = mx.add(mx.floor_divide(excess, terms, stream=on), estimate, stream=on)
    return exact.view(start.dtype, stream=on)


def _high_words(array: mx.array, on: StreamOrDevice) -> mx.array:
    """A view, as MLX's shifts would be wrong under vmap."""
    word = mx.int32 if array.dtype == mx.int64 else mx.uint32
    pairs = mx.expand_dims(array, -1, stream=on).view(word, stream=on)
    return mx.unstack(pairs, axis=-1, stream=on)[1]
