"""Decorators that give the segment ops their three public signatures."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import mlx.core as mx

from ..._core.arguments import (
    as_integers,
    as_terms,
    checked_axis,
    checked_int32,
    checked_size,
)
from ..._core.memory import within_memory
from ..._core.naming import named_as
from ..._core.options import Options, checked_options
from ..._core.types import Mode, StreamOrDevice, Values
from ..._dispatch.calls import gather
from ..bins import ids_to_index, size_to_hold
from .grouping import Grouping, group_by

_DOC = """

Args:
    data: Values, with one row for each id.
    segment_ids: Integers, in the shape of one or more consecutive axes of the data. A
        negative one is out of range.
    num_segments: By default the ids are evaluated, and it is one more than the
        greatest.
    axis: The first of the axes that the ids are for.
{more}    fill_value: What {filled} gives instead.

See `at` for the other arguments.
"""
_EMPTY = "an empty segment"
_WIDENED = {
    **dict.fromkeys((mx.bool_, mx.int8, mx.int16), mx.int32),
    **dict.fromkeys((mx.uint8, mx.uint16), mx.uint32),
}


class _SegmentOp(Protocol):
    def __call__(
        self,
        data: Values,
        segment_ids: Values,
        num_segments: int | None = None,
        *,
        axis: int = 0,
        fill_value: Values | None = None,
        mode: Mode = "drop",
        unique_indices: bool = False,
        indices_are_sorted: bool = False,
        deterministic: bool = False,
        stream: StreamOrDevice = None,
    ) -> mx.array: ...


class _SegmentOpWithDtype(Protocol):
    def __call__(
        self,
        data: Values,
        segment_ids: Values,
        num_segments: int | None = None,
        *,
        axis: int = 0,
        dtype: mx.Dtype | None = None,
        fill_value: Values | None = None,
        mode: Mode = "drop",
        unique_indices: bool = False,
        indices_are_sorted: bool = False,
        deterministic: bool = False,
        stream: StreamOrDevice = None,
    ) -> mx.array: ...


class _SegmentOpWithDdof(Protocol):
    def __call__(
        self,
        data: Values,
        segment_ids: Values,
        num_segments: int | None = None,
        *,
        axis: int = 0,
        ddof: int = 0,
        fill_value: Values | None = None,
        mode: Mode = "drop",
        unique_indices: bool = False,
        indices_are_sorted: bool = False,
        deterministic: bool = False,
        stream: StreamOrDevice = None,
    ) -> mx.array: ...


def segment_op(
    body: Callable[[mx.array, Grouping], mx.array],
    *,
    is_per_row: bool = False,
    floats_as: mx.Dtype = mx.float32,
) -> _SegmentOp:
    """With `is_per_row`, the result has the shape of the data, as a softmax has.

    `floats_as` is the dtype for a list of Python floats.
    """
    op = body.__name__
    has_value = Grouping.is_kept if is_per_row else Grouping.is_nonempty

    def function(
        data: Values,
        segment_ids: Values,
        num_segments: int | None = None,
        *,
        axis: int = 0,
        fill_value: Values | None = None,
        mode: Mode = "drop",
        unique_indices: bool = False,
        indices_are_sorted: bool = False,
        deterministic: bool = False,
        stream: StreamOrDevice = None,
    ) -> mx.array:
        options = checked_options(
            op,
            stream=stream,
            mode=mode,
            unique_indices=unique_indices,
            indices_are_sorted=indices_are_sorted,
            deterministic=deterministic,
            has_fixed_shapes=True,
        )
        rows, grouping, _ = _checked(
            data, segment_ids, num_segments, axis, options, floats_as=floats_as
        )
        result = _with_fill_value(body(rows, grouping), fill_value, grouping, has_value)
        return within_memory(op, [result], rows, segment_ids, fill_value)[0]

    filled = "a dropped row" if is_per_row else _EMPTY
    return named_as(body, function, _DOC.format(more="", filled=filled))


def with_dtype(
    body: Callable[[mx.array, Grouping, mx.Dtype], mx.array], *, widens: bool = False
) -> _SegmentOpWithDtype:
    """With `widens`, small integers give 32 bits by default, as in `mx.sum`."""
    op = body.__name__

    def function(
        data: Values,
        segment_ids: Values,
        num_segments: int | None = None,
        *,
        axis: int = 0,
        dtype: mx.Dtype | None = None,
        fill_value: Values | None = None,
        mode: Mode = "drop",
        unique_indices: bool = False,
        indices_are_sorted: bool = False,
        deterministic: bool = False,
        stream: StreamOrDevice = None,
    ) -> mx.array:
        options = checked_options(
            op,
            stream=stream,
            mode=mode,
            unique_indices=unique_indices,
            indices_are_sorted=indices_are_sorted,
            deterministic=deterministic,
            has_fixed_shapes=True,
        )
        rows, grouping, wanted = _checked(
            data, segment_ids, num_segments, axis, options, dtype
        )
        if widens and dtype is None:
            wanted = _WIDENED.get(wanted, wanted)
        result = _with_fill_value(body(rows, grouping, wanted), fill_value, grouping)
        return within_memory(op, [result], rows, segment_ids, fill_value)[0]

    more = "    dtype: The dtype of the result, to which the data is cast first.\n"
    if widens:
        more += "        By default it is that of `mx.sum`.\n"
    return named_as(body, function, _DOC.format(more=more, filled=_EMPTY))


def with_ddof(
    body: Callable[[mx.array, Grouping, int], mx.array],
) -> _SegmentOpWithDdof:
    op = body.__name__

    def function(
        data: Values,
        segment_ids: Values,
        num_segments: int | None = None,
        *,
        axis: int = 0,
        ddof: int = 0,
        fill_value: Values | None = None,
        mode: Mode = "drop",
        unique_indices: bool = False,
        indices_are_sorted: bool = False,
        deterministic: bool = False,
        stream: StreamOrDevice = None,
    ) -> mx.array:
        options = checked_options(
            op,
            stream=stream,
            mode=mode,
            unique_indices=unique_indices,
            indices_are_sorted=indices_are_sorted,
            deterministic=deterministic,
            has_fixed_shapes=True,
        )
        ddof = checked_int32(op, "ddof", ddof)
        rows, grouping, _ = _checked(data, segment_ids, num_segments, axis, options)
        result = _with_fill_value(body(rows, grouping, ddof), fill_value, grouping)
        return within_memory(op, [result], rows, segment_ids, fill_value)[0]

    more = "    ddof: For a segment of n rows, the divisor is n - ddof.\n"
    return named_as(body, function, _DOC.format(more=more, filled=_EMPTY))


# For a reduction that only compares, so that a list of floats loses no digits.
comparing = partial(segment_op, floats_as=mx.float64)
per_row = partial(segment_op, is_per_row=True)
widening = partial(with_dtype, widens=True)


def _checked(
    data: Values,
    segment_ids: Values,
    num_segments: int | None,
    axis: int,
    options: Options,
    dtype: mx.Dtype | None = None,
    floats_as: mx.Dtype = mx.float32,
) -> tuple[mx.array, Grouping, mx.Dtype]:
    """Returns the data, its segments, and the dtype that it is to be cast to."""
    op = options.op
    ids = as_integers("segment_ids", segment_ids, options)

    def check_rows(rows: mx.array) -> None:
        first = checked_axis(op, axis, rows.shape)
        if ids.ndim == 0 or ids.shape != rows.shape[first : first + ids.ndim]:
            raise ValueError(
                f"[{op}] segment_ids of shape {ids.shape} do not suit data of shape "
                f"{rows.shape}. Give them the shape of one or more of its axes, from "
                f"axis {first} on, such as {rows.shape[first : first + 1]}."
            )

    rows, dtype = as_terms("data", data, dtype, options, check_rows, floats_as)
    if num_segments is None:
        size = size_to_hold(ids, "num_segments", options)
    else:
        size = checked_size(op, "num_segments", num_segments)
    first = checked_axis(op, axis, rows.shape)
    axes = range(first, first + ids.ndim)
    index = ids_to_index(ids, size, options)
    return rows, group_by(index, rows.shape, axes, size, options.without_raise()), dtype


def _with_fill_value(
    result: mx.array,
    fill_value: Values | None,
    grouping: Grouping,
    has_value: Callable[[Grouping], mx.array] = Grouping.is_nonempty,
) -> mx.array:
    if fill_value is None:
        return result
    return gather(result, ..., fill_value, grouping.options, has_value(grouping))
