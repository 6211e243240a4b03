"""The ops on grouped entries, for data of any shape."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import mlx.core as mx

from ..._core.convert import filled
from ..._core.dtypes import is_inexact
from ..._core.float64 import cast
from ..._core.options import Options
from ..._ext import (
    SegmentCall,
    SegmentReduction,
    Winner,
    checked_stream,
    entries_fit,
    entries_take,
)
from .grouped import Side, segment_call


class Entries(NamedTuple):
    """Entry e is row `sources.ids[e]` of the data, times `weights[e]`.

    The data's axes before `axis` are the batch. See mlx_scatter64/ops/segments.h.
    """

    size: int
    targets: Side
    sources: Side
    weights: mx.array | None
    axis: int
    # Of a reduction's result.
    shape: tuple[int, ...]
    options: Options

    @property
    def is_fused(self) -> bool:
        """Whether the entries are other than the data's own rows."""
        arrays = self.weights, self.sources.ids, self.sources.offsets
        return any(array is not None for array in arrays)

    @property
    def batch(self) -> int:
        return math.prod(self.shape[: self.axis])

    @property
    def row_shape(self) -> tuple[int, int]:
        """A row as (heads, channels), where a head is the part that shares a weight."""
        heads = 1 if self.weights is None else self.weights.shape[2]
        return heads, math.prod(self.shape[self.axis + 1 :]) // max(heads, 1)

    def takes(self, dtype: mx.Dtype) -> bool:
        """Whether the kernels can do these entries' arithmetic in `dtype`."""
        stream = checked_stream(self.options.op, self.options.stream)
        rows = max(self.targets.rows, self.sources.rows)
        return entries_take(dtype, stream) and entries_fit(
            self.batch, self.size, rows, *self.row_shape
        )

    def reduces(self, data_dtype: mx.Dtype, dtype: mx.Dtype) -> bool:
        """Whether `reduce` suits this call, and not a scatter.

        Only a scatter widens rows without a copy, or gives floats the same bits on
        both devices.
        """
        return (
            self.takes(dtype)
            and (self.is_fused or data_dtype == dtype)
            and not (self.options.deterministic and is_inexact(dtype))
        )

    def reduce(
        self,
        reduction: SegmentReduction,
        data: mx.array,
        dtype: mx.Dtype,
        winner: Winner = Winner.VALUE,
    ) -> mx.array:
        rows = self._as_rows(cast(data, dtype, self.options))
        result = self._call().reduced(reduction, winner, rows, self.weights)
        return self._reshape(result, self.shape)

    def softmax(self, data: mx.array) -> mx.array:
        return self._reshape(self._call().softmax(self._as_rows(data)), data.shape)

    def is_nonempty(self) -> mx.array:
        """Whether each segment keeps an entry, for sides that the batch shares."""
        one = filled((1, 1, 1, 1), 1, mx.uint32, self.options)
        counts = self._call().reduced(SegmentReduction.SUM, Winner.VALUE, one, None)
        shape = self.targets.rows, *[1] * (len(self.shape) - self.axis - 1)
        return mx.greater(self._reshape(counts, shape), 0, stream=self.options.stream)

    def target_arrays(self) -> list[mx.array]:
        return [array for array in self.targets[1:] if array is not None]

    def with_target_arrays(self, arrays: Iterator[mx.array]) -> "Entries":
        """Takes as many as `target_arrays` gives."""
        own = (None if array is None else next(arrays) for array in self.targets[1:])
        return self._replace(targets=Side(self.targets.rows, *own))

    def _call(self) -> SegmentCall:
        return segment_call(self.size, self.targets, self.sources, options=self.options)

    def _as_rows(self, data: mx.array) -> mx.array:
        return self._reshape(data, (self.batch, self.sources.rows, *self.row_shape))

    def _reshape(self, array: mx.array, shape: tuple[int, ...]) -> mx.array:
        return mx.reshape(array, shape, stream=self.options.stream)


def ids_of(side: Side, shape: tuple[int, ...], options: Options) -> mx.array:
    """Each entry's row, in `shape`, whose last axes are those of the entries."""
    ids = side.ids
    if ids is None:
        ids = segment_call(shape[-1], side, options=options).target_ids()
    return mx.reshape(ids, shape, stream=options.stream)
