"""Overrides for ops that combine a 64-bit integer array with a value of another type.

MLX cannot read every Python int, and it promotes some pairs of dtypes to float32.
"""

from typing import Any

import mlx.core as mx

from ..backend import INT_DTYPES_64, NUMPY, VARIABLE, is_64_bit_int, to_tensor
from ..registry import Function


def _int_in_dtype_of(x: mx.array, value: Any) -> Any:
    """Converts a Python int to the dtype of a 64-bit `x`. keras-mlx would not."""
    return (
        to_tensor(value, x.dtype) if is_64_bit_int(x) and type(value) is int else value
    )


@NUMPY.override("max", "min")
def _extremum(
    original: Function,
    x: Any,
    axis: Any = None,
    keepdims: bool = False,
    initial: Any = None,
) -> Any:
    x = to_tensor(x)
    return original(x, axis, keepdims, _int_in_dtype_of(x, initial))


@NUMPY.override("pad")
def _pad(
    original: Function,
    x: Any,
    pad_width: Any,
    mode: str = "constant",
    constant_values: Any = None,
) -> Any:
    x = to_tensor(x)
    return original(x, pad_width, mode, _int_in_dtype_of(x, constant_values))


@NUMPY.override("unique")
def _unique(original: Function, x: Any, *args: Any, **kwargs: Any) -> Any:
    """Keras always passes `fill_value` as a keyword."""
    x = to_tensor(x)
    fill_value = _int_in_dtype_of(x, kwargs.pop("fill_value", None))
    return original(x, *args, fill_value=fill_value, **kwargs)


@NUMPY.override("_shift")
def _shift(original: Function, op: Any, x: Any, y: Any) -> Any:
    y = y if isinstance(y, int) else to_tensor(y)
    return original(op, _int_in_dtype_of(y, x), y)


@VARIABLE.override("assign_add", "assign_sub")
def _accumulate(original: Function, self: Any, value: Any) -> Any:
    """Casts `value` to the variable's dtype first.

    Keras would go through float32 to add a float, or a signed integer to a uint64.
    """
    if self.dtype in INT_DTYPES_64.values() and not isinstance(value, int):
        # Convert a list in two steps, so that its negative values wrap for a uint64.
        step = to_tensor(value) if isinstance(value, list | tuple) else value
        value = to_tensor(step, self.dtype)
    return original(self, value)


@NUMPY.override("_operands_by_value")
def _comparable(original: Function, x1: Any, x2: Any) -> Any:
    """MLX would compare a uint64 with a signed integer as float32."""
    x1, x2 = original(x1, x2)
    x1, x2 = _int_in_dtype_of(x2, x1), _int_in_dtype_of(x1, x2)
    if _is_uint64_and_signed(x1, x2):
        return _as_unsigned_pair(x1, x2)
    if _is_uint64_and_signed(x2, x1):
        return _as_unsigned_pair(x2, x1)[::-1]
    return x1, x2


def _is_uint64_and_signed(a: Any, b: Any) -> bool:
    return (
        is_64_bit_int(a)
        and a.dtype == mx.uint64
        and isinstance(b, mx.array)
        and mx.issubdtype(b.dtype, mx.signedinteger)
    )


def _as_unsigned_pair(unsigned: mx.array, signed: mx.array) -> tuple[mx.array, ...]:
    """Two uint64 arrays that compare with each other as the arguments do."""
    return mx.where(signed < 0, 1, unsigned), mx.maximum(signed, 0).astype(mx.uint64)
