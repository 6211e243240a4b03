"""The first row that holds each segment's maximum or minimum."""

import math

import mlx.core as mx

from .._core.convert import filled
from .._core.memory import check_memory
from .._core.options import Options
from .._core.reductions import identity
from .._core.shapes import with_new_axes
from .._dispatch.calls import gather, scatter
from .._ext import Reduction
from .float_keys import bytes_to_order, ordered_integers


def arg_extremum(
    reduction: Reduction,
    data: mx.array,
    index: mx.array,
    shape: tuple[int, ...],
    options: Options,
) -> mx.array:
    """Finds each segment's extreme value, and then the first row that equals it."""
    stream = options.stream
    # A slot holds its extreme and its row, as uint32 and as int64. Each value of the
    # data gets a copy of its slot's extreme, and a comparison with that.
    size_in_bytes = math.prod(shape) * (data.itemsize + 12) + 4 * len(data)
    size_in_bytes += data.size * (data.itemsize + 1) + bytes_to_order(data)
    check_memory(options.op, f"A result of shape {shape}", size_in_bytes)

    keys = ordered_integers(
        data, options, is_nan_greatest=reduction == Reduction.MAXIMUM
    )
    start = filled(shape, identity(reduction, keys.dtype), keys.dtype, options)
    extremes = scatter(reduction, start, index, keys, options)
    is_extreme = mx.equal(keys, gather(extremes, index, 0, options), stream=stream)
    rows = mx.arange(len(data), dtype=mx.uint32, stream=stream)
    rows = with_new_axes(rows, -1, data.ndim - 1, stream)
    # The bits of -1, which as unsigned is greater than any row.
    no_row = filled(shape, 2**32 - 1, mx.uint32, options)
    first = scatter(Reduction.MINIMUM, no_row, index, rows, options, where=is_extreme)
    return first.view(mx.int32, stream=stream).astype(mx.int64, stream=stream)
