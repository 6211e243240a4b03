"""`Segments`, which holds rows that are grouped already."""

import math
from typing import NamedTuple

import mlx.core as mx

from ..._core.arguments import as_integers, checked_size
from ..._core.memory import within_memory
from ..._core.messages import describe
from ..._core.options import Options, checked_options
from ..._core.types import StreamOrDevice, Values
from ..._ext import SegmentCall, checked_stream
from ..bins import size_to_hold


class Segments(NamedTuple):
    """Which rows each segment has. Any segment op takes one in place of ids.

    Make one with `from_ids` or `from_offsets`. It is lazy, and it passes through
    `mx.eval`, `mx.compile` and `mx.vmap`.

    Example:
        >>> by_id = Segments.from_ids([2, 0, 2, -1], 3)
        >>> by_id.offsets.tolist(), by_id.order.tolist()
        ([0, 1, 1, 3], [1, 0, 2, 3])
    """

    # Segment k has the rows order[offsets[k] : offsets[k + 1]]. All are int32.
    offsets: mx.array
    # If it came from offsets, these two are (), as mx.vmap would reject None.
    order: mx.array | tuple[()]
    # Each row's segment, or `num_segments` if it is dropped.
    ids: mx.array | tuple[()]

    @property
    def num_segments(self) -> int:
        return self.offsets.shape[-1] - 1

    @staticmethod
    def from_ids(
        ids: Values, num_segments: int | None = None, *, stream: StreamOrDevice = None
    ) -> "Segments":
        """Groups the rows by their ids. They keep their order within a segment.

        Args:
            ids: Integers, with one or more axes. One that is out of range is dropped.
            num_segments: By default the ids are evaluated, and it is one more than the
                greatest.
            stream: The stream or device to run on.
        """
        op = "Segments.from_ids"
        options = checked_options(op, stream=stream, has_fixed_shapes=True)
        array = as_integers("ids", ids, options)
        if array.ndim == 0:
            raise ValueError(f"[{op}] ids has no axes. Pass an id for each row.")
        count = segment_count(array, num_segments, options)
        side = Side(count, ids=as_batch(array, options))
        call = segment_call(array.size, side, options=options)
        shapes = (count + 1,), (array.size,), array.shape
        arrays = [
            mx.reshape(each, shape, stream=stream)
            for each, shape in zip(call.grouped(), shapes, strict=True)
        ]
        return Segments(*within_memory(op, arrays, ids))

    @staticmethod
    def from_offsets(offsets: Values, *, stream: StreamOrDevice = None) -> "Segments":
        """Segment k has the rows from `offsets[k]` up to `offsets[k + 1]`, as in CSR.

        An offset past either end of the rows counts as that end, and one that descends
        counts as the greatest before it.
        """
        op = "Segments.from_offsets"
        options = checked_options(op, stream=stream, has_fixed_shapes=True)
        array = as_integers("offsets", offsets, options)
        if array.ndim != 1:
            raise ValueError(
                f"[{op}] Cannot use offsets of shape {array.shape}. Pass a vector, and "
                "use mx.vmap for a batch."
            )
        cleaned = mx.squeeze(cleaned_offsets(array, options), 0, stream=stream)
        return Segments(within_memory(op, [cleaned], offsets)[0], (), ())


class Side(NamedTuple):
    """The targets or the sources of some entries. See mlx_scatter64/ops/segments.h."""

    rows: int
    offsets: mx.array | None = None
    order: mx.array | None = None
    ids: mx.array | None = None


_NO_SIDE = Side(0)


def segment_call(
    count: int, targets: Side, sources: Side = _NO_SIDE, *, options: Options
) -> SegmentCall:
    stream = checked_stream(options.op, options.stream)
    return SegmentCall(options.op, stream, count, targets, sources)


def segment_count(ids: mx.array, num_segments: int | None, options: Options) -> int:
    if num_segments is None:
        return size_to_hold(ids, "num_segments", options)
    return checked_size(options.op, "num_segments", num_segments)


def as_batch(array: mx.array, options: Options) -> mx.array:
    """As a batch of one vector."""
    return mx.reshape(array, (1, array.size), stream=options.stream)


def cleaned_offsets(offsets: mx.array, options: Options) -> mx.array:
    """Each vector of `offsets`, made to ascend from 0 or more, as a row of a matrix.

    An empty vector becomes [0], which has no segments.
    """
    *batch, length = offsets.shape
    if length == 0:
        return mx.zeros((math.prod(batch), 1), mx.int32, stream=options.stream)
    matrix = mx.reshape(offsets, (math.prod(batch), length), stream=options.stream)
    return segment_call(0, Side(length - 1, matrix), options=options).cleaned_offsets()


def side_of(name: str, segments: Segments, options: Options) -> Side:
    """Checks the argument `name`, which a user may have put together by hand."""
    op, (offsets, order, ids) = options.op, segments
    if options.mode != "drop":
        raise ValueError(
            f"[{op}] Cannot use mode={options.mode!r} with a Segments as {name}, which "
            "has already dropped what was out of range. Pass plain ids, or leave mode "
            "out."
        )
    arrays = [offsets] if order is ids and isinstance(ids, tuple) else segments
    words = [a for a in arrays if isinstance(a, mx.array) and a.dtype == mx.int32]
    if not (
        len(words) == len(arrays)
        and offsets.ndim == 1
        and offsets.size > 0
        and (len(words) == 1 or words[1].shape == (words[2].size,))
    ):
        raise ValueError(
            f"[{op}] Cannot use a Segments of {', '.join(map(describe, segments))} as "
            f"{name}. Make it with Segments.from_ids or Segments.from_offsets, and use "
            "a batch of them only inside mx.vmap."
        )
    constants = (mx.stop_gradient(a, stream=options.stream) for a in words)
    return Side(segments.num_segments, *(as_batch(a, options) for a in constants))
