"""The first row that holds each segment's maximum or minimum."""

from functools import partial

import mlx.core as mx

from ..._core.convert import filled
from ..._core.float64 import cast_and_move
from ..._core.shapes import MAX_LENGTH, with_new_axes
from ..._dispatch.calls import arg_extremum_on_cpu, find_ties, scatter
from ..._ext import Reduction
from .grouping import Grouping


def arg_extremum(
    reduction: Reduction,
    data: mx.array,
    grouping: Grouping,
    where: mx.array | None = None,
) -> mx.array:
    """As int64, with -1 for an empty segment. As in NumPy, a NaN wins.

    `where` may leave out the NaNs.
    """
    options, stream = grouping.options, grouping.options.stream
    if grouping.row_count > MAX_LENGTH:
        raise ValueError(
            f"[{options.op}] Cannot number {grouping.row_count} rows, past the limit "
            f"of {MAX_LENGTH}. Split the call."
        )
    index = grouping.parsed_index
    if data.itemsize <= 4 and options.is_on_cpu():
        no_rows = filled(grouping.shape, 2**64 - 1, mx.uint64, options)
        first = arg_extremum_on_cpu(reduction, no_rows, index, data, options, where)
        return first.view(mx.int64, stream=stream)

    constant = partial(mx.stop_gradient, stream=stream)
    data = cast_and_move(constant, [data], data.dtype, options)
    extremes = grouping.reduce(reduction, data, where=where)
    is_best = find_ties(extremes, index, data, options)
    rows = grouping.row_numbers(mx.uint32)
    rows = with_new_axes(rows, -1, data.ndim - grouping.axes.stop, stream)
    # The bits of -1, which as unsigned is greater than any row.
    no_row = filled(grouping.shape, 2**32 - 1, mx.uint32, options)
    first = scatter(Reduction.MINIMUM, no_row, index, rows, options, is_best)
    return first.view(mx.int32, stream=stream).astype(mx.int64, stream=stream)
