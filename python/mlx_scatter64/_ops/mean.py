"""The mean of the updates of each slot, from a sum, a count and a division."""

import math

import mlx.core as mx

from .._core import compat
from .._core.convert import filled
from .._core.dtypes import is_integer
from .._core.float64 import cast
from .._core.memory import check_memory
from .._core.options import Options
from .._core.types import StreamOrDevice
from .._dispatch.calls import mean_on_cpu, scatter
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
    most_terms = most_updates + 1
    wide = _dtype_of_sums(dtype, most_terms)
    rows = shape_of_counts(index, start.shape)
    # For floats, the counts also need a cast and a mask.
    count_bytes = math.prod(rows) * (wide.size if is_integer(dtype) else 9 + wide.size)
    slot_bytes = start.size * (wide.size + 2 * dtype.size)
    # The CPU sums floats in float64.
    slot_bytes += 0 if is_integer(dtype) else start.size * 2 * wide.size
    slot_bytes *= compat.MEMORY_FACTOR if is_integer(dtype) else 1
    update_bytes = updates.size * wide.size * (wide != dtype or is_integer(dtype))
    purpose = f"A mean of shape {start.shape}"
    check_memory(options.op, purpose, count_bytes + slot_bytes + update_bytes)

    # If floats are summed in `dtype` itself, the scatter casts the updates, and needs
    # no copy to widen them.
    if is_integer(dtype) or dtype != wide:
        updates = cast(updates, dtype, options)
    if is_integer(dtype) and dtype == wide and options.is_on_cpu():
        options = options._replace(include_self=counts_start)
        return mean_on_cpu(start, index, updates, options)
    count = filled(
        rows, counts_start, wide if is_integer(dtype) else mx.uint64, options
    )
    count = scatter(Reduction.ADD, count, index, 1, options)
    options = options.without_raise()._replace(is_statistic=True)
    if is_integer(dtype):
        count = mx.maximum(count, 1, stream=stream)
        start, updates = (mx.stop_gradient(a, stream=stream) for a in (start, updates))
        if dtype == wide:
            return _mean_of_64_bits(start, index, updates, count, most_terms, options)

    total = scatter(Reduction.ADD, cast(start, wide, options), index, updates, options)
    if is_integer(dtype):
        return compat.floor_divide(total, count, stream=stream).astype(
            dtype, stream=stream
        )
    # Our own division, as MLX has none for float64 on the GPU.
    has_several = mx.greater(count, 1, stream=stream)
    quotient = scatter(Reduction.DIVIDE, total, ..., count, options, where=has_several)
    return cast(quotient, dtype, options)


def shape_of_counts(index: ParsedIndex, shape: tuple[int, ...]) -> tuple[int, ...]:
    """`shape`, with 1 for each axis that `index` takes whole.

    All the slots along such an axis get equally many updates, so one count serves.
    """
    on_axes = filter(axes_of, index.entries)
    return tuple(1 if e is WHOLE else n for e, n in zip(on_axes, shape, strict=True))


def _dtype_of_sums(dtype: mx.Dtype, most_terms: int) -> mx.Dtype:
    if not is_integer(dtype):
        return mx.float32 if dtype.size < 4 else dtype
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
