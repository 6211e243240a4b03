"""The one route from every public call to the primitives."""

from functools import partial
from typing import get_args

import mlx.core as mx

from .. import _ext
from .._core.arguments import as_data
from .._core.convert import Converter, ShapeCheck, is_bool
from .._core.messages import describe
from .._core.types import Mode, StreamOrDevice
from .._indexing import masks
from .._indexing.bounds import check_bounds
from .._indexing.parser import parse_index

_MODES = get_args(Mode)
_FLAGS = ("unique_indices", "indices_are_sorted", "deterministic")
_STREAM_TYPES = get_args(StreamOrDevice)


def checked_operand(op: str, x: object) -> mx.array:
    if not isinstance(x, mx.array):
        raise TypeError(
            f"[{op}] Cannot index into {describe(x)}. Convert it with mx.array."
        )
    return x


def canonical_call(
    op: str,
    reduction: _ext.Reduction | None,
    operand: mx.array,
    index: object,
    updates: object,
    mode: Mode = "drop",
    where: object = None,
    unique_indices: bool = False,
    indices_are_sorted: bool = False,
    deterministic: bool = False,
    stream: StreamOrDevice = None,
    *,
    is_shape_bound: bool = False,
    omits_operand: bool = False,
) -> mx.array:
    """Scatter, or with no reduction gather with `updates` as the fill.

    `op` is the name that errors begin with. `is_shape_bound` is for a caller that
    made the index from shapes, which a shapeless compile would then leave stale.
    `omits_operand` is for one whose operand has the identity wherever it is updated.
    """
    check_options(op, mode, stream, (unique_indices, indices_are_sorted, deterministic))
    parsed = parse_index(op, index, operand, stream)
    if not isinstance(updates, mx.array):
        role = "updates" if reduction is not None else "fill_value"
        fits = partial(canonical_call, op, reduction, operand, parsed, stream=stream)
        updates = Converter(op, role, operand.dtype, stream).array(updates, fits)
    if where is not None:
        fits = partial(
            canonical_call,
            op,
            reduction,
            operand,
            parsed,
            updates,
            "drop",
            stream=stream,
        )
        parsed.conditions.append(_condition(op, "where", where, stream, fits))
    if parsed.has_masks:
        masks.check_masks(op, parsed, operand.shape)
        if reduction is not None and masks.can_stay_lazy(parsed, updates):
            updates = masks.mask_to_condition(op, parsed, updates, stream)
        else:
            masks.masks_to_arrays(op, parsed, stream)

    canonical = _ext.Index(
        parsed.entries,
        parsed.index_dim,
        parsed.conditions,
        mode == "clip",
        bool(unique_indices) or parsed.is_unique,
        bool(indices_are_sorted),
        is_shape_bound or parsed.is_shape_bound or mode == "raise",
        bool(deterministic),
        omits_operand,
    )
    if reduction is None:
        result = _ext.gather(op, operand, canonical, updates, stream)
    else:
        result = _ext.scatter(op, operand, canonical, updates, reduction, stream)
    if mode == "raise":
        check_bounds(op, parsed, operand.shape, stream)
    return result


def canonical_atomic(
    op: str,
    reduction: _ext.Reduction,
    x: object,
    index: object,
    value: object,
    mask: object,
    mode: Mode,
    stream: StreamOrDevice,
    expected: tuple[object, ...] = (),
) -> tuple[mx.array, mx.array]:
    """Scatter, and give what each update found. `expected` has one item or none."""
    check_options(op, mode, stream)
    operand = as_data(op, "x", x, stream)
    parsed = parse_index(op, index, operand, stream)
    again = partial(
        canonical_atomic, op, reduction, operand, parsed, mode="drop", stream=stream
    )
    updates = Converter(op, "value", operand.dtype, stream).array(
        value, partial(again, mask=None)
    )
    if expected:
        wanted = Converter(op, "expected", operand.dtype, stream).array(
            expected[0], lambda like: again(updates, None, expected=(like,))
        )
    if mask is not None:
        fits = partial(again, updates)
        parsed.conditions.append(_condition(op, "mask", mask, stream, fits))
    if parsed.has_masks:
        masks.check_masks(op, parsed, operand.shape)
        masks.masks_to_arrays(op, parsed, stream)

    canonical = _ext.Index(
        parsed.entries, parsed.index_dim, parsed.conditions, mode == "clip",
        parsed.is_unique, False, True, False, False,
    )  # fmt: skip
    if expected:
        result, old = _ext.compare_and_swap(
            op, operand, canonical, wanted, updates, stream
        )
    else:
        result, old = _ext.atomic(op, operand, canonical, updates, reduction, stream)
    if mode == "raise":
        check_bounds(op, parsed, operand.shape, stream)
    return result, old


def check_options(
    op: str, mode: Mode, stream: StreamOrDevice, flags: tuple[object, ...] = ()
) -> None:
    if not isinstance(mode, str) or mode not in _MODES:
        raise ValueError(
            f"[{op}] Unknown mode: {describe(mode)}. Use 'drop', 'clip' or 'raise'."
        )
    for place, flag in enumerate(flags):
        if flag is not False:
            check_flag(op, _FLAGS[place], flag)
    if stream is not None:
        if not isinstance(stream, _STREAM_TYPES):
            raise TypeError(
                f"[{op}] Cannot use {describe(stream)} as a stream. "
                "Pass mx.cpu, mx.gpu, an mx.Stream or None."
            )
        # Before any stock op meets it.
        _ext.checked_stream(op, stream)


def check_flag(op: str, name: str, flag: object) -> None:
    if not is_bool(flag):
        raise TypeError(
            f"[{op}] Cannot use {describe(flag)} as {name}. Pass True or False."
        )


def _condition(
    op: str, role: str, where: object, stream: StreamOrDevice, check_shape: ShapeCheck
) -> mx.array:
    condition = Converter(op, role, None, stream).array(where, check_shape)
    if condition.dtype != mx.bool_:
        raise TypeError(
            f"[{op}] {role} must hold bools, not {condition.dtype}. "
            "Pass a comparison, or cast it with astype(mx.bool_)."
        )
    return condition
