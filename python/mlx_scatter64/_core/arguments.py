"""Checks and converts the arguments that several public functions have."""

import operator
from typing import Any

import mlx.core as mx

from .convert import Converter, ShapeCheck
from .dtypes import INTEGER_RANGES, is_integer
from .messages import describe
from .options import Options
from .shapes import MAX_LENGTH


def checked_operand(op: str, x: object) -> mx.array:
    if not isinstance(x, mx.array):
        raise TypeError(
            f"[{op}] Cannot index into {describe(x)}. Convert it with mx.array."
        )
    return x


def as_array(
    name: str, value: object, options: Options, check_shape: ShapeCheck | None = None
) -> mx.array:
    """Converts the argument `name`, which keeps its own dtype."""
    return Converter(name, None, options).array(value, check_shape)


def as_terms(
    name: str,
    value: object,
    dtype: object,
    options: Options,
    check_shape: ShapeCheck,
    floats_as: mx.Dtype = mx.float32,
) -> tuple[mx.array, mx.Dtype]:
    """Converts the data of an op that takes `dtype`, and gives the result's dtype.

    An array is not cast, since a scatter can widen it without a copy. Unlike
    `as_array`, this always calls `check_shape` on the result.
    """
    if dtype is not None and not isinstance(dtype, mx.Dtype):
        raise TypeError(
            f"[{options.op}] Cannot use {describe(dtype)} as a dtype. Pass None, or "
            "one of MLX's, such as mx.int64."
        )
    keeps_dtype = dtype is None or getattr(value, "itemsize", dtype.size) < dtype.size
    converter = Converter(
        name, None if keeps_dtype else dtype, options, floats_as=floats_as
    )
    array = converter.array(value, check_shape)
    dtype = dtype or array.dtype
    if array.dtype == mx.complex64 and dtype != mx.complex64:
        raise TypeError(
            f"[{options.op}] {name} is complex, and {dtype} is real. Pass its real "
            "part, or leave dtype out."
        )
    check_shape(array)
    return array, dtype


def as_integers(name: str, value: object, options: Options) -> mx.array:
    array = as_array(name, value, options)
    if not is_integer(array.dtype):
        raise IndexError(
            f"[{options.op}] {name} must hold integers, not "
            f"{getattr(value, 'dtype', array.dtype)}. Cast it to int64 with astype."
        )
    # MLX sends gradients through integers too, and some of its ops have none.
    return mx.stop_gradient(array, stream=options.stream)


def checked_axis(op: str, axis: int, shape: tuple[int, ...]) -> int:
    position = checked_int(op, "an axis", axis)
    ndim = len(shape)
    if not -ndim <= position < ndim:
        remedy = f"Use {-ndim} to {ndim - 1}" if ndim else "Reshape it to (1,)"
        raise ValueError(
            f"[{op}] The axis, {describe(position)}, is out of range for an array "
            f"of shape {shape}. {remedy}."
        )
    return position % ndim


def checked_size(op: str, name: str, size: int) -> int:
    value = checked_int(op, name, size)
    if not 0 <= value <= MAX_LENGTH:
        raise ValueError(
            f"[{op}] Cannot use {describe(value)} as {name}. Pass a size from 0 to "
            f"{MAX_LENGTH}."
        )
    return value


def checked_int32(op: str, name: str, number: int) -> int:
    value, allowed = checked_int(op, name, number), INTEGER_RANGES[mx.int32]
    if value not in allowed:
        raise ValueError(
            f"[{op}] Cannot use {describe(value)} as {name}. Pass an int from "
            f"{allowed[0]} to {allowed[-1]}."
        )
    return value


def checked_int(op: str, role: str, value: Any) -> int:
    try:
        return operator.index(value)
    except (TypeError, ValueError):
        raise TypeError(
            f"[{op}] Cannot use {describe(value)} as {role}. Pass an int, which "
            "mx.compile and mx.vmap do not trace."
        ) from None
