"""Decorators that give the segment ops their public signatures."""

import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, cast

import mlx.core as mx

from ..._core.arguments import checked_int32
from ..._core.memory import within_memory
from ..._core.naming import named_as
from ..._core.options import checked_options
from ..._core.types import Mode, StreamOrDevice, Values
from ..._dispatch.calls import gather
from .arguments import Arguments, checked
from .grouped import Segments
from .grouping import Grouping

_P = ParamSpec("_P")

_DOC = """

Args:
    data: Values, with one row for each id.
    segment_ids: Integers, in the shape of one or more consecutive axes of the data. A
        negative one is out of range. Or a `Segments`.
    num_segments: By default the ids are evaluated, and it is one more than the
        greatest. A `Segments` knows its own.
    axis: The first of the axes that the ids are for.
{more}    fill_value: What {filled} gives instead.

See `at` for the other arguments.
"""
_MORE = {
    "dtype": "The dtype of the result, to which the data is cast first.",
    "ddof": "For a segment of n rows, the divisor is n - ddof.",
    "indices": "For each id, the row of the data to use. Or a `Segments` of those.",
    "weights": "What each id's row is multiplied by. They match its leading axes.",
}


# These functions are never called. Each spells out one public signature in full, so
# that type checkers and `help` can read it.


def plain(
    data: Values,
    segment_ids: Values | Segments,
    num_segments: int | None = None,
    *,
    axis: int = 0,
    fill_value: Values | None = None,
    mode: Mode = "drop",
    unique_indices: bool = False,
    indices_are_sorted: bool = False,
    deterministic: bool = False,
    stream: StreamOrDevice = None,
) -> None: ...


def with_dtype(
    data: Values,
    segment_ids: Values | Segments,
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
) -> None: ...


def with_ddof(
    data: Values,
    segment_ids: Values | Segments,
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
) -> None: ...


def fused(
    data: Values,
    segment_ids: Values | Segments,
    num_segments: int | None = None,
    *,
    indices: Values | Segments | None = None,
    weights: Values | None = None,
    axis: int = 0,
    fill_value: Values | None = None,
    mode: Mode = "drop",
    unique_indices: bool = False,
    indices_are_sorted: bool = False,
    deterministic: bool = False,
    stream: StreamOrDevice = None,
) -> None: ...


def fused_with_dtype(
    data: Values,
    segment_ids: Values | Segments,
    num_segments: int | None = None,
    *,
    indices: Values | Segments | None = None,
    weights: Values | None = None,
    axis: int = 0,
    dtype: mx.Dtype | None = None,
    fill_value: Values | None = None,
    mode: Mode = "drop",
    unique_indices: bool = False,
    indices_are_sorted: bool = False,
    deterministic: bool = False,
    stream: StreamOrDevice = None,
) -> None: ...


def segment_op(
    signature: Callable[_P, None],
    *,
    is_per_row: bool = False,
    widens: bool = False,
    floats_as: mx.Dtype = mx.float32,
) -> Callable[[Callable[..., mx.array]], Callable[_P, mx.array]]:
    """The body takes the data, a `Grouping`, and any `dtype` or `ddof`.

    Args:
        signature: One of the functions above.
        is_per_row: Whether the result has the shape of the data, as a softmax has.
        widens: Whether small integers give 32 bits by default, as in `mx.sum`.
        floats_as: The dtype for a list of Python floats.
    """
    public = inspect.signature(signature).replace(return_annotation=mx.array)
    names = public.parameters.keys()
    has_value = Grouping.is_kept if is_per_row else Grouping.is_nonempty
    more = [f"    {name}: {_MORE[name]}\n" for name in names if name in _MORE]
    more += ["        By default it is that of `mx.sum`.\n"] * widens
    filled = "a dropped row" if is_per_row else "an empty segment"

    def decorate(body: Callable[..., mx.array]) -> Callable[_P, mx.array]:
        op = body.__name__

        def function(
            data: Values,
            segment_ids: Values | Segments,
            num_segments: int | None = None,
            **keywords: Any,
        ) -> mx.array:
            if unknown := keywords.keys() - names:
                raise TypeError(
                    f"{op}() got an unexpected keyword argument {min(unknown)!r}"
                )
            given = Arguments(
                data,
                segment_ids,
                num_segments,
                axis=keywords.pop("axis", 0),
                dtype=keywords.pop("dtype", None),
                indices=keywords.pop("indices", None),
                weights=keywords.pop("weights", None),
            )
            fill_value, ddof = keywords.pop("fill_value", None), keywords.pop("ddof", 0)
            stream = keywords.pop("stream", None)
            options = checked_options(
                op, stream=stream, has_fixed_shapes=True, **keywords
            )
            extra: dict[str, object] = {}
            if "ddof" in names:
                extra["ddof"] = checked_int32(op, "ddof", ddof)
            rows, grouping, dtype = checked(given, options, floats_as, widens)
            if "dtype" in names:
                extra["dtype"] = dtype
            result = body(rows, grouping, **extra)
            if fill_value is not None:
                where = has_value(grouping)
                result = gather(result, ..., fill_value, grouping.options, where)
            return within_memory(op, [result], *given.arrays(), fill_value)[0]

        function.__signature__ = public  # type: ignore[attr-defined]
        documented = _DOC.format(more="".join(more), filled=filled)
        return cast(Callable[_P, mx.array], named_as(body, function, documented))

    return decorate
