"""Which segment each element of the data is in, as an index into the result."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import mlx.core as mx

from ..._core.convert import filled
from ..._core.derivatives import with_derivatives
from ..._core.options import Options
from ..._core.reductions import identity
from ..._dispatch.calls import gather, mean, scatter
from ..._ext import (
    PairedAxis,
    Reduction,
    SegmentReduction,
    Winner,
    reduce_if_grouping_pays,
    segment_argmax,
    segment_argmin,
)
from ..._indexing.parser import WHOLE, Entry, ParsedIndex
from .entries import Entries

Rule: TypeAlias = Callable[..., mx.array]

_ON_ENTRIES = {
    Reduction.ADD: SegmentReduction.SUM,
    Reduction.MAXIMUM: SegmentReduction.MAXIMUM,
    Reduction.MINIMUM: SegmentReduction.MINIMUM,
}


class Grouping(NamedTuple):
    """How the data is divided into segments along `axes`.

    A reduction's result has the data's shape, with one axis of segments in place of
    those axes. For data of shape (5, 8) in 3 segments along axis 0, that is (3, 8).
    """

    # No id is negative.
    ids: mx.array
    # Indexing a result with this gives each element of the data its segment's value.
    parsed_index: ParsedIndex
    data_shape: tuple[int, ...]
    axes: range
    # Of a result.
    shape: tuple[int, ...]
    options: Options
    # Set if the rows are grouped already, or fused with a read. If they are fused, the
    # data is what is read from, and only `reduce`, `mean` and `is_nonempty` apply.
    entries: Entries | None = None

    @property
    def row_shape(self) -> tuple[int, ...]:
        """The lengths of `axes`. Each point in them is a row."""
        return self.data_shape[self.axes.start : self.axes.stop]

    @property
    def row_count(self) -> int:
        return math.prod(self.row_shape)

    @property
    def segment_count(self) -> int:
        return self.shape[self.axes.start]

    @property
    def shape_of_counts(self) -> tuple[int, ...]:
        """`shape`, with 1 for each axis whose slots all get equally many rows."""
        entries = zip(self.parsed_index.entries, self.shape, strict=True)
        return tuple(1 if entry is WHOLE else size for entry, size in entries)

    def reduce(
        self, reduction: Reduction, data: mx.array, dtype: mx.Dtype | None = None
    ) -> mx.array:
        """Gives the reduction's identity for an empty segment."""
        dtype = dtype or data.dtype
        if reduction in _ON_ENTRIES:
            result = self._if_grouped(_ON_ENTRIES[reduction], data, dtype)
            if result is not None:
                return result
        start = filled(self.shape, identity(reduction, dtype), dtype, self.options)
        options = self.options._replace(include_self=False)
        return scatter(reduction, start, self.parsed_index, data, options)

    def _if_grouped(
        self,
        reduction: SegmentReduction,
        data: mx.array,
        dtype: mx.Dtype,
        winner: Winner = Winner.VALUE,
    ) -> mx.array | None:
        """The result by the kernels for grouped entries, or None to use a scatter."""
        if self.entries:
            suits = self.entries.reduces(data.dtype, dtype)
            return (
                self.entries.reduce(reduction, data, dtype, winner) if suits else None
            )
        if data.dtype != dtype:
            return None
        index, options = self.parsed_index, self.options
        return reduce_if_grouping_pays(
            data, index, options, self.shape, reduction, winner
        )

    def maxima_without_gradient(self, data: mx.array) -> mx.array:
        """For an op that subtracts them only to keep its numbers small."""
        constant = mx.stop_gradient(data, stream=self.options.stream)
        return self.reduce(Reduction.MAXIMUM, constant)

    def mean(
        self, data: mx.array, dtype: mx.Dtype, start: mx.array | None = None
    ) -> mx.array:
        """Adds each segment to any `start`, and divides by its number of rows."""
        if start is None:
            result = self._if_grouped(SegmentReduction.MEAN, data, dtype)
            if result is not None:
                return result
            start = filled(self.shape, 0, dtype, self.options)
        options = self.options._replace(include_self=False)
        return mean(start, self.parsed_index, data, options)

    def first_best(
        self, reduction: Reduction, data: mx.array, is_number: mx.array | None = None
    ) -> mx.array:
        """The first row with each maximum or minimum, or -1.

        A NaN wins, unless `is_number` marks the other values.
        """
        winner = Winner.ENTRY if is_number is None else Winner.ENTRY_IGNORING_NANS
        result = self._if_grouped(_ON_ENTRIES[reduction], data, data.dtype, winner)
        if result is not None:
            return result
        op = segment_argmax if reduction == Reduction.MAXIMUM else segment_argmin
        conditions = [] if is_number is None else [is_number]
        index = replace(self.parsed_index, conditions=conditions)
        return op(data, index, self.options, self.shape)

    def spread(self, by_segment: mx.array, if_dropped: complex | mx.array) -> mx.array:
        """Gives each element of the data its segment's value."""
        return gather(by_segment, self.parsed_index, if_dropped, self.options)

    def counts(self) -> mx.array:
        """The number of rows in each segment, as uint32. It broadcasts to a result."""
        zeros = filled(self.shape_of_counts, 0, mx.uint32, self.options)
        return scatter(Reduction.ADD, zeros, self.parsed_index, 1, self.options)

    def is_nonempty(self) -> mx.array:
        """Whether each segment has a row. It broadcasts to a result."""
        if self.entries and self.entries.is_fused:
            return self.entries.is_nonempty()
        return mx.greater(self.counts(), 0, stream=self.options.stream)

    def is_kept(self) -> mx.array:
        """Whether each row's id is in range. It broadcasts to the data."""
        return self.spread(
            filled(self.shape_of_counts, True, mx.bool_, self.options), False
        )

    def with_derivatives(
        self,
        value: mx.array,
        data: mx.array,
        jvp: Rule,
        vjp: Rule,
        *constants: mx.array,
    ) -> mx.array:
        """Returns `value`, as a function of `data` with these rules.

        Each is called as `rule(grouping, value, data, *constants, change)`.
        """

        def apply(
            rule: Rule, value: mx.array, data: mx.array, ids: mx.array, *rest: mx.array
        ) -> mx.array:
            index, others = self.parsed_index.with_arrays([ids]), iter(rest)
            entries = self.entries.with_target_arrays(others) if self.entries else None
            own = self._replace(ids=ids, parsed_index=index, entries=entries)
            return rule(own, value, data, *others)

        grouped = self.entries.target_arrays() if self.entries else []
        return with_derivatives(
            value,
            [data],
            [self.ids, *grouped, *constants],
            partial(apply, jvp),
            lambda *arrays: [apply(vjp, *arrays)],
            self.options,
        )


def group_by(
    ids: mx.array,
    data_shape: tuple[int, ...],
    axes: range,
    count: int,
    options: Options,
    first_id_axis: int | None = None,
) -> Grouping:
    """Groups the data along `axes` into `count` segments.

    The ids have the shape of some consecutive axes of the data, from `first_id_axis`
    on. By default those are just `axes`. Any others are batch axes: each item of the
    batch has its own ids, and its own result.
    """
    first = axes.start
    entries: list[Entry] = [WHOLE] * len(data_shape)
    if first_id_axis is not None:
        first = first_id_axis
        entries[first : first + ids.ndim] = map(PairedAxis, range(-ids.ndim, 0))
    entries[axes.start : axes.stop] = [ids]
    shape = (*data_shape[: axes.start], count, *data_shape[axes.stop :])
    return Grouping(ids, ParsedIndex(entries, first), data_shape, axes, shape, options)
