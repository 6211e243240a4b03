"""Operands beside a 64-bit one, which MLX cannot read or would promote to float32."""

from typing import Any

import mlx.core as mx

from ..backend import NUMPY, VARIABLE, WIDE, Stock, is_wide, tensor


def _scalar_for(x: mx.array, value: Any) -> Any:
    """For where keras-mlx hands a Python int straight to MLX."""
    return tensor(value, x.dtype) if is_wide(x) and type(value) is int else value


@NUMPY.mends("max", "min")
def _extremum(
    stock: Stock, x: Any, axis: Any = None, keepdims: bool = False, initial: Any = None
) -> Any:
    x = tensor(x)
    return stock(x, axis, keepdims, _scalar_for(x, initial))


@NUMPY.mends("pad")
def _pad(
    stock: Stock,
    x: Any,
    pad_width: Any,
    mode: str = "constant",
    constant_values: Any = None,
) -> Any:
    x = tensor(x)
    return stock(x, pad_width, mode, _scalar_for(x, constant_values))


@NUMPY.mends("unique")
def _unique(stock: Stock, x: Any, *args: Any, **kwargs: Any) -> Any:
    """Keras passes `fill_value` by name."""
    x = tensor(x)
    fill_value = _scalar_for(x, kwargs.pop("fill_value", None))
    return stock(x, *args, fill_value=fill_value, **kwargs)


@NUMPY.mends("_shift")
def _shift(stock: Stock, op: Any, x: Any, y: Any) -> Any:
    y = y if isinstance(y, int) else tensor(y)
    return stock(op, _scalar_for(y, x), y)


@VARIABLE.mends("assign_add", "assign_sub")
def _accumulate(stock: Stock, self: Any, value: Any) -> Any:
    """Keras would go through float32 for a float, or for a uint64 and a signed int."""
    if self.dtype in WIDE.values() and not isinstance(value, int):
        # A list may hold a negative step for a uint64.
        step = tensor(value) if isinstance(value, list | tuple) else value
        value = tensor(step, self.dtype)
    return stock(self, value)


@NUMPY.mends("_operands_by_value")
def _comparable(stock: Stock, x1: Any, x2: Any) -> Any:
    """MLX would compare a uint64 with a signed integer as float32."""
    x1, x2 = stock(x1, x2)
    x1, x2 = _scalar_for(x2, x1), _scalar_for(x1, x2)
    if _is_uint64_and_signed(x1, x2):
        return _as_unsigned_pair(x1, x2)
    if _is_uint64_and_signed(x2, x1):
        return _as_unsigned_pair(x2, x1)[::-1]
    return x1, x2


def _is_uint64_and_signed(a: Any, b: Any) -> bool:
    return (
        is_wide(a)
        and a.dtype == mx.uint64
        and isinstance(b, mx.array)
        and mx.issubdtype(b.dtype, mx.signedinteger)
    )


def _as_unsigned_pair(unsigned: mx.array, signed: mx.array) -> tuple[mx.array, ...]:
    """In the same order."""
    return mx.where(signed < 0, 1, unsigned), mx.maximum(signed, 0).astype(mx.uint64)
