"""The first row that holds each segment's maximum or minimum."""

import math

import mlx.core as mx

from ..._core.convert import filled
from ..._core.memory import check_memory
from ..._core.shapes import MAX_LENGTH, with_new_axes
from ..._dispatch.calls import scatter
from ..._ext import Reduction
from .float_keys import bytes_to_order, ordered_integers
from .grouping import Grouping


def arg_extremum(reduction: Reduction, data: mx.array, grouping: Grouping) -> mx.array:
    """As int64, with -1 for an empty segment. As in NumPy, a NaN wins."""
    check_size(data, grouping)
    is_maximum = reduction == Reduction.MAXIMUM
    keys = ordered_integers(data, grouping.options, is_nan_greatest=is_maximum)
    return first_rows(keys, grouping.reduce(reduction, keys), grouping)


def first_rows(keys: mx.array, wanted: mx.array, grouping: Grouping) -> mx.array:
    """For each segment, the first row whose key is the wanted one, or else -1."""
    options, stream = grouping.options, grouping.options.stream
    is_wanted = mx.equal(keys, grouping.spread(wanted, 0), stream=stream)
    rows = grouping.row_numbers(mx.uint32)
    rows = with_new_axes(rows, -1, keys.ndim - grouping.axes.stop, stream)
    # The bits of -1, which as unsigned is greater than any row.
    no_row = filled(grouping.shape, 2**32 - 1, mx.uint32, options)
    first = scatter(
        Reduction.MINIMUM, no_row, grouping.parsed_index, rows, options, is_wanted
    )
    return first.view(mx.int32, stream=stream).astype(mx.int64, stream=stream)


def check_size(data: mx.array, grouping: Grouping) -> None:
    op, shape = grouping.options.op, grouping.shape
    if grouping.row_count > MAX_LENGTH:
        raise ValueError(
            f"[{op}] Cannot number {grouping.row_count} rows, past the limit of "
            f"{MAX_LENGTH}. Split the call."
        )
    # A slot holds its extreme and its row, as uint32 and as int64. Each value of the
    # data gets a copy of its slot's extreme, and a comparison with that.
    size_in_bytes = math.prod(shape) * (data.itemsize + 12) + 4 * grouping.row_count
    size_in_bytes += data.size * (data.itemsize + 1) + bytes_to_order(data)
    check_memory(op, f"A result of shape {shape}", size_in_bytes)
