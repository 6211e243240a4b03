"""Saves the scratch that a reduction needs for each segment, if most are empty."""

import math
from collections.abc import Callable

import mlx.core as mx

from ..._core.convert import filled
from ..._core.shapes import with_new_axes
from ..._dispatch.calls import gather, scatter
from ..._ext import Reduction
from .grouping import Grouping, group_by

# It pays to leave the empty segments out once there are this many segments for each
# row of data, and the result has this many elements.
_SPARSE_RATIO = 8
_SPARSE_SIZE = 2**16


def skipping_empty(
    reduce: Callable[[Grouping], mx.array], if_empty: int, grouping: Grouping
) -> mx.array:
    """Gives `reduce(grouping)`, for a grouping with no batch axes.

    One row of each segment is picked as its leader, and that row's number serves as a
    compact id.
    """
    ids, _, data_shape, axes, shape, options, entries = grouping
    stream, count, segments = options.stream, grouping.row_count, grouping.segment_count
    is_sparse = segments >= _SPARSE_RATIO * count and math.prod(shape) >= _SPARSE_SIZE
    if not is_sparse or entries:
        return reduce(grouping)
    dtype = next(t for t in (mx.uint8, mx.uint16, mx.uint32) if count < 256**t.size)
    rows = mx.arange(count, dtype=dtype, stream=stream)
    rows = mx.reshape(rows, grouping.row_shape, stream=stream)
    zeros = filled((segments,), 0, dtype, options)
    leaders = scatter(Reduction.SET, zeros, ids, rows, options)
    # A dropped row gets `count`, which is out of range too.
    compact_ids = gather(leaders, ids, count, options)
    unsorted = options._replace(mode="drop", indices_are_sorted=False)
    compact = reduce(group_by(compact_ids, data_shape, axes, count, unsorted))

    is_leader = mx.equal(compact_ids, rows, stream=stream)
    flat_ids, is_leader = (
        mx.reshape(a, (count,), stream=stream) for a in (ids, is_leader)
    )
    is_leader = with_new_axes(is_leader, -1, len(shape) - axes.start - 1, stream)
    result = filled(shape, if_empty, compact.dtype, options)
    index = (*[slice(None)] * axes.start, flat_ids)
    unique = options._replace(unique_indices=True)
    return scatter(Reduction.SET, result, index, compact, unique, where=is_leader)
