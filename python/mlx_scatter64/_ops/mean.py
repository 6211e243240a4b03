"""The mean of the updates of each slot, from a sum, a count and a division."""

import mlx.core as mx

from .._core import compat
from .._core.convert import filled
from .._core.dtypes import is_integer
from .._core.float64 import cast
from .._core.options import Options
from .._core.types import StreamOrDevice
from .._dispatch.calls import float_mean, integer_mean_on_cpu, scatter
from .._ext import Reduction
from .._indexing.parser import WHOLE, ParsedIndex, axes_of

_WORD = 2**32


def mean(
    start: mx.array,
    index: ParsedIndex,
    updates: mx.array,
    options: Options,
    *,
    counts_start: bool,
    most_updates: int,
) -> mx.array:
    """Adds the updates to `start`, and divides each slot by its number of terms.

    Args:
        index: Its slices must take their axes whole.
        counts_start: Whether a slot's value in `start` is one of its terms.
        most_updates: No slot gets more updates than this.
    """
    dtype, stream = start.dtype, options.stream
    if dtype == mx.bool_:
        raise TypeError(
            f"[{options.op}] The array is bool, which cannot hold a mean. Cast it "
            "first, as with astype(mx.float32)."
        )
    own = options._replace(include_self=counts_start)
    if not is_integer(dtype):
        counts = count_updates(index, start.shape, options)
        return float_mean(start, index, updates, counts, own.without_raise())

    most_terms = most_updates + 1
    wide = _dtype_of_sums(dtype, most_terms)
    updates = cast(updates, dtype, options)
    if dtype == wide and options.is_on_cpu():
        return integer_mean_on_cpu(start, index, updates, own)
    count = filled(shape_of_counts(index, start.shape), counts_start, wide, options)
    count = scatter(Reduction.ADD, count, index, 1, options)
    count, options = mx.maximum(count, 1, stream=stream), options.without_raise()
    start, updates = (mx.stop_gradient(a, stream=stream) for a in (start, updates))
    if dtype == wide:
        return _mean_of_64_bits(start, index, updates, count, most_terms, options)
    total = scatter(Reduction.ADD, cast(start, wide, options), index, updates, options)
    return compat.floor_divide(total, count, stream=stream).astype(dtype, stream=stream)


def count_updates(
    index: ParsedIndex, shape: tuple[int, ...], options: Options
) -> mx.array:
    """The number of updates of each slot, as uint32. It broadcasts to `shape`."""
    zeros = filled(shape_of_counts(index, shape), 0, mx.uint32, options)
    return scatter(Reduction.ADD, zeros, index, 1, options)


def shape_of_counts(index: ParsedIndex, shape: tuple[int, ...]) -> tuple[int, ...]:
    """`shape`, with 1 for each axis that `index` takes whole.

    All the slots along such an axis get equally many updates, so one count serves.
    """
    on_axes = filter(axes_of, index.entries)
    return tuple(1 if e is WHOLE else n for e, n in zip(on_axes, shape, strict=True))


def _dtype_of_sums(dtype: mx.Dtype, most_terms: int) -> mx.Dtype:
    fits_a_word = 8 * dtype.size + most_terms.bit_length() <= 32
    if mx.issubdtype(dtype, mx.signedinteger):
        return mx.int32 if fits_a_word else mx.int64
    return mx.uint32 if fits_a_word else mx.uint64


def _mean_of_64_bits(
    start: mx.array,
    index: object,
    updates: mx.array,
    count: mx.array,
    most_terms: int,
    options: Options,
) -> mx.array:
    """The GPU's exact mean, even if the sum overflows 64 bits. No count is over 2^32.

    First, the mean of the terms' high words gives an estimate, which is too low by
    less than 2^33. So the terms together exceed it by less than count * 2^33. That
    excess fits in 64 bits, and a sum that wraps finds it exactly. The mean is then
    the estimate plus excess / count.

    At most three arrays of the result's size are alive at a time.
    """
    stream = options.stream

    def unsigned(array: mx.array) -> mx.array:
        return array.view(mx.uint64, stream=stream)

    highs = _high_words(start, stream).astype(start.dtype, stream=stream)
    highs = scatter(Reduction.ADD, highs, index, _high_words(updates, stream), options)
    quotient = unsigned(compat.floor_divide(highs, count, stream=stream))
    estimate = mx.multiply(quotient, _WORD, stream=stream)
    terms = unsigned(count)
    if most_terms > _WORD // 2:
        # The excess could pass 2^64, so the estimate is brought within 2^32.
        remainder = unsigned(mx.remainder(highs, count, stream=stream))
        rest = mx.multiply(remainder, _WORD, stream=stream)
        correction = compat.floor_divide(rest, terms, stream=stream)
        estimate = mx.add(estimate, correction, stream=stream)

    covered = mx.multiply(estimate, terms, stream=stream)
    excess = mx.subtract(unsigned(start), covered, stream=stream)
    excess = scatter(Reduction.ADD, excess, index, unsigned(updates), options)
    mean_excess = compat.floor_divide(excess, terms, stream=stream)
    return mx.add(mean_excess, estimate, stream=stream).view(start.dtype, stream=stream)


def _high_words(array: mx.array, stream: StreamOrDevice) -> mx.array:
    """Takes them through a view, as MLX's shifts give wrong results under vmap."""
    word = mx.int32 if array.dtype == mx.int64 else mx.uint32
    pairs = mx.expand_dims(array, -1, stream=stream).view(word, stream=stream)
    return compat.unstack(pairs, axis=-1, stream=stream)[1]
