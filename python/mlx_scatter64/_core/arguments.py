"""Checks of the arguments that several public functions have."""

import operator
from collections.abc import Mapping
from typing import Any, TypeVar

import mlx.core as mx

from .convert import MAX_LENGTH, Converter, ShapeCheck, is_integer
from .messages import describe
from .types import StreamOrDevice

_Choice = TypeVar("_Choice")


def as_data(
    op: str,
    role: str,
    value: object,
    stream: StreamOrDevice,
    check_shape: ShapeCheck | None = None,
) -> mx.array:
    """For a value whose dtype the result takes."""
    return Converter(op, role, None, stream).array(value, check_shape)


def as_integers(op: str, role: str, value: object, stream: StreamOrDevice) -> mx.array:
    array = Converter(op, role, None, stream).array(value)
    if not is_integer(array.dtype):
        raise IndexError(
            f"[{op}] {role} must hold integers, not "
            f"{getattr(value, 'dtype', array.dtype)}. Cast it to int64 with astype."
        )
    # MLX sends gradients through integers too, and some of its ops have none.
    return mx.stop_gradient(array, stream=stream)


def checked_axis(op: str, axis: int, shape: tuple[int, ...]) -> int:
    position = _checked_int(op, "an axis", axis)
    ndim = len(shape)
    if not -ndim <= position < ndim:
        remedy = f"Use {-ndim} to {ndim - 1}" if ndim else "Reshape it to (1,)"
        raise ValueError(
            f"[{op}] The axis, {describe(position)}, is out of range for an array "
            f"of shape {shape}. {remedy}."
        )
    return position % ndim


def checked_size(op: str, name: str, size: int) -> int:
    value = _checked_int(op, name, size)
    if not 0 <= value <= MAX_LENGTH:
        raise ValueError(
            f"[{op}] Cannot use {describe(value)} as {name}. Pass a size from 0 to "
            f"{MAX_LENGTH}."
        )
    return value


def checked_reduction(op: str, name: object, known: Mapping[str, _Choice]) -> _Choice:
    if not isinstance(name, str) or name not in known:
        raise ValueError(
            f"[{op}] Unknown reduction: {describe(name)}. Use one of "
            f"{', '.join(map(repr, known))}."
        )
    return known[name]


def _checked_int(op: str, role: str, value: Any) -> int:
    try:
        return operator.index(value)
    except (TypeError, ValueError):
        raise TypeError(
            f"[{op}] Cannot use {describe(value)} as {role}. Pass an int, which "
            "mx.compile and mx.vmap do not trace."
        ) from None
