"""The one route from every public call to the primitives."""

from typing import get_args

import mlx.core as mx

from . import _ext, _masks
from ._bounds import check_bounds
from ._convert import Converter, is_bool
from ._index import parse_index
from ._messages import describe
from ._types import Mode, StreamOrDevice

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
) -> mx.array:
    """Scatter, or with no reduction gather with `updates` as the fill.

    `op` is the name that errors begin with. `is_shape_bound` is for a caller that
    made the index from shapes, which a shapeless compile would then leave stale.
    """
    _check_options(
        op, mode, (unique_indices, indices_are_sorted, deterministic), stream
    )
    parsed = parse_index(op, index, operand, stream)
    if not isinstance(updates, mx.array):
        role = "updates" if reduction is not None else "fill_value"
        updates = Converter(op, role, operand.dtype, stream).array(updates)
    if where is not None:
        parsed.conditions.append(_condition(op, where, stream))
    if parsed.has_masks:
        _masks.check_masks(op, parsed, operand.shape)
        if reduction is not None and _masks.can_stay_lazy(parsed, updates):
            updates = _masks.mask_to_condition(op, parsed, updates, stream)
        else:
            _masks.masks_to_arrays(op, parsed, stream)

    canonical = _ext.Index(
        parsed.entries,
        parsed.index_dim,
        parsed.conditions,
        mode == "clip",
        bool(unique_indices) or parsed.is_unique,
        bool(indices_are_sorted),
        is_shape_bound or parsed.is_shape_bound or mode == "raise",
        bool(deterministic),
    )
    if reduction is None:
        result = _ext.gather(op, operand, canonical, updates, stream)
    else:
        result = _ext.scatter(op, operand, canonical, updates, reduction, stream)
    if mode == "raise":
        check_bounds(op, parsed, operand.shape, stream)
    return result


def _check_options(
    op: str, mode: Mode, flags: tuple[object, ...], stream: StreamOrDevice
) -> None:
    if not isinstance(mode, str) or mode not in _MODES:
        raise ValueError(
            f"[{op}] Unknown mode: {describe(mode)}. Use 'drop', 'clip' or 'raise'."
        )
    for place, flag in enumerate(flags):
        if flag is not False and not is_bool(flag):
            raise TypeError(
                f"[{op}] Cannot use {describe(flag)} as {_FLAGS[place]}. "
                "Pass True or False."
            )
    if stream is not None:
        if not isinstance(stream, _STREAM_TYPES):
            raise TypeError(
                f"[{op}] Cannot use {describe(stream)} as a stream. "
                "Pass mx.cpu, mx.gpu, an mx.Stream or None."
            )
        # Before any stock op meets it.
        _ext.checked_stream(op, stream)


def _condition(op: str, where: object, stream: StreamOrDevice) -> mx.array:
    condition = Converter(op, "where", None, stream).array(where)
    if condition.dtype != mx.bool_:
        raise TypeError(
            f"[{op}] where must hold bools, not {condition.dtype}. "
            "Pass a comparison, or cast it with astype(mx.bool_)."
        )
    return condition
