"""Checks the arguments of a segment op, and turns them into a Grouping."""

import math
from typing import NamedTuple

import mlx.core as mx

from ..._core import compat
from ..._core.arguments import (
    as_integers,
    as_terms,
    checked_axis,
    checked_size,
)
from ..._core.convert import filled
from ..._core.dtypes import is_inexact, is_integer
from ..._core.float64 import cast, reshape
from ..._core.options import Options
from ..._core.types import Values
from ..._dispatch.calls import gather, scatter
from ..._ext import Reduction, checked_stream, may_vary
from ..bins import ids_to_index
from .entries import Entries, ids_of
from .grouped import Segments, Side, as_batch, segment_count, side_of
from .grouping import Grouping, group_by

_WIDENED = {
    **dict.fromkeys((mx.bool_, mx.int8, mx.int16), mx.int32),
    **dict.fromkeys((mx.uint8, mx.uint16), mx.uint32),
}


class Arguments(NamedTuple):
    """As the user gave them."""

    data: Values
    segment_ids: Values | Segments
    num_segments: int | None
    axis: int
    dtype: mx.Dtype | None
    indices: Values | Segments | None
    weights: Values | None

    def arrays(self) -> list[object]:
        """With each Segments taken apart."""
        return [
            each
            for argument in self
            for each in (argument if isinstance(argument, Segments) else [argument])
        ]


class _Ids(NamedTuple):
    """`segment_ids` or `indices`."""

    # Set for a Segments.
    side: Side | None
    # Unset for a Segments that came from offsets.
    array: mx.array | None


def checked(
    given: Arguments, options: Options, floats_as: mx.Dtype, widens: bool
) -> tuple[mx.array, Grouping, mx.Dtype]:
    """Returns the data, its segments, and the dtype that it is to be cast to."""
    targets = _converted("segment_ids", given.segment_ids, options)
    sources = None
    if given.indices is not None:
        sources = _converted("indices", given.indices, options)

    def check_shape(rows: mx.array) -> None:
        _entry_shape(rows.shape, given.axis, targets, sources, options)

    data, dtype = as_terms(
        "data", given.data, given.dtype, options, check_shape, floats_as
    )
    weights = None
    if given.weights is not None:
        weights, _ = as_terms(
            "weights", given.weights, given.dtype, options, lambda _: None, floats_as
        )
        dtype = given.dtype or _product_dtype(data, weights, options)
    if widens and given.dtype is None:
        dtype = _WIDENED.get(dtype, dtype)

    axis = checked_axis(options.op, given.axis, data.shape)
    entry_shape = _entry_shape(data.shape, axis, targets, sources, options)
    after = axis + (1 if sources else len(entry_shape))
    shape = (*data.shape[:axis], *entry_shape, *data.shape[after:])
    axes, size = range(axis, axis + len(entry_shape)), math.prod(entry_shape)
    count = _segment_count(targets, given.num_segments, options)
    if targets.array is not None and not (targets.side or sources) and weights is None:
        index = ids_to_index(targets.array, count, options)
        return data, group_by(index, shape, axes, count, options.without_raise()), dtype

    if weights is not None:
        data = cast(data, dtype, options)
        weights = _with_every_axis(cast(weights, dtype, options), shape, axes, options)
    entries = Entries(
        size,
        _side(targets, count, options),
        _sources(sources, data.shape[axis], options) if sources else Side(size),
        None if weights is None else _by_head(weights, axes, options),
        axis,
        (*shape[:axis], count, *shape[axes.stop :]),
        # A promise about the ids does not hold for the indices.
        options._replace(mode="drop", unique_indices=False, indices_are_sorted=False),
    )
    ids, options = ids_of(entries.targets, entry_shape, options), entries.options
    # A result over a Segments must have the same bits on every run, even where a
    # scatter helps to compute it.
    stream = checked_stream(options.op, options.stream)
    if targets.side and may_vary(Reduction.ADD, mx.float32, stream):
        options = options._replace(deterministic=True)
    if entries.is_fused and not entries.reduces(dtype, dtype):
        data, ids = _built(cast(data, dtype, options), weights, ids, entries)
        return data, group_by(ids, shape, axes, count, options), dtype
    grouping = group_by(ids, shape, axes, count, options)
    return data, grouping._replace(entries=entries), dtype


def _built(
    data: mx.array, weights: mx.array | None, ids: mx.array, entries: Entries
) -> tuple[mx.array, mx.array]:
    """Gathers and weights every entry, for a call that the fused kernels do not take.

    Returns the entries and their ids, which are out of range for a dropped entry.
    """
    options, stream = entries.options, entries.options.stream

    def is_in_range(each: mx.array, side: Side) -> mx.array:
        return gather(filled((side.rows,), True, mx.bool_, options), each, 0, options)

    index: object = ...
    is_kept = is_in_range(ids, entries.targets)
    if entries.sources.ids is not None or entries.sources.offsets is not None:
        indices = ids_of(entries.sources, ids.shape, options)
        index = (*[slice(None)] * entries.axis, indices)
        has_row = is_in_range(indices, entries.sources)
        is_kept = mx.logical_and(is_kept, has_row, stream=stream)
    trailing = (1,) * (len(entries.shape) - entries.axis - 1)
    where = mx.reshape(is_kept, (*ids.shape, *trailing), stream=stream)
    rows = gather(data, index, 0, options, where)
    if weights is not None:
        rows = scatter(Reduction.MULTIPLY, rows, ..., weights, options, where)
    return rows, compat.where(is_kept, ids, entries.targets.rows, stream)


def _converted(name: str, ids: Values | Segments, options: Options) -> _Ids:
    if not isinstance(ids, Segments):
        return _Ids(None, as_integers(name, ids, options))
    side = side_of(name, ids, options)
    return _Ids(side, ids.ids if isinstance(ids.ids, mx.array) else None)


def _entry_shape(
    shape: tuple[int, ...],
    axis: int,
    targets: _Ids,
    sources: _Ids | None,
    options: Options,
) -> tuple[int, ...]:
    op, first = options.op, checked_axis(options.op, axis, shape)
    if sources is None:
        wanted = shape[first : first + 1]
        found = wanted if targets.array is None else targets.array.shape
        if not found or found != shape[first : first + len(found)]:
            raise ValueError(
                f"[{op}] segment_ids of shape {found} do not suit data of shape "
                f"{shape}. Give them the shape of one or more of its axes, from "
                f"axis {first} on, such as {wanted}."
            )
        return found
    shapes = [ids.array.shape for ids in (targets, sources) if ids.array is not None]
    if not shapes:
        raise ValueError(
            f"[{op}] segment_ids and indices both came from offsets, so the number of "
            "entries is unknown. Pass an array as one of them."
        )
    if not shapes[0] or shapes[0] != shapes[-1]:
        raise ValueError(
            f"[{op}] Cannot use segment_ids and indices of shape "
            f"{' and '.join(map(str, shapes))}. Give them one shape, with at least one "
            "axis."
        )
    if len(shapes) == 1 and len(shapes[0]) > 1:
        raise ValueError(
            f"[{op}] Offsets cannot divide entries of shape {shapes[0]}. Flatten them."
        )
    return shapes[0]


def _segment_count(targets: _Ids, num_segments: int | None, options: Options) -> int:
    if targets.side is None:
        assert targets.array is not None
        return segment_count(targets.array, num_segments, options)
    op, count = options.op, targets.side.rows
    if num_segments is not None and count != checked_size(
        op, "num_segments", num_segments
    ):
        raise ValueError(
            f"[{op}] num_segments is {num_segments}, but the Segments has {count}. "
            "Leave num_segments out."
        )
    return count


def _sources(sources: _Ids, rows: int, options: Options) -> Side:
    if sources.side and sources.side.rows != rows:
        raise ValueError(
            f"[{options.op}] indices is a Segments of {sources.side.rows} rows, but "
            f"the data has {rows}. Make it with num_segments={rows}."
        )
    return _side(sources, rows, options)


def _side(ids: _Ids, rows: int, options: Options) -> Side:
    """For plain ids, this applies the mode."""
    if ids.side:
        return ids.side
    assert ids.array is not None
    stream, index = options.stream, ids_to_index(ids.array, rows, options)
    if index.itemsize < 4:
        index = index.astype(mx.uint32, stream=stream)
    if options.mode == "clip":
        index = mx.minimum(index, max(rows - 1, 0), stream=stream)
    return Side(rows, ids=as_batch(index, options))


def _product_dtype(data: mx.array, weights: mx.array, options: Options) -> mx.Dtype:
    dtype = compat.result_type(data, weights)
    if is_integer(data.dtype) and is_integer(weights.dtype) and is_inexact(dtype):
        raise TypeError(
            f"[{options.op}] No integer dtype holds both {data.dtype} data and "
            f"{weights.dtype} weights. Cast one of them to the dtype of the other."
        )
    return dtype


def _with_every_axis(
    weights: mx.array, shape: tuple[int, ...], axes: range, options: Options
) -> mx.array:
    """The weights with as many axes as the entries, whose shape is `shape`."""
    found, entry_shape = weights.shape, shape[axes.start : axes.stop]
    lengths = (1,) * axes.start + found if found == entry_shape else found
    lengths += (1,) * (len(shape) - len(lengths))
    if found != entry_shape and not any(
        lengths == shape[:end] + (1,) * (len(shape) - end)
        for end in range(axes.stop, len(shape) + 1)
    ):
        raise ValueError(
            f"[{options.op}] weights of shape {found} do not suit entries of shape "
            f"{shape}. Give them shape {entry_shape}, or that of the first {axes.stop} "
            "or more axes."
        )
    return reshape(weights, lengths, options)


def _by_head(weights: mx.array, axes: range, options: Options) -> mx.array:
    """As (batch, entries, heads)."""
    parts = slice(axes.start), slice(axes.start, axes.stop), slice(axes.stop, None)
    return reshape(weights, tuple(math.prod(weights.shape[p]) for p in parts), options)
