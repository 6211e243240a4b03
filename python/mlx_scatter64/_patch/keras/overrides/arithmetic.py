"""Overrides for integer arithmetic that keras-mlx does in 32 bits or in float32."""

from typing import Any

import mlx.core as mx

from ..backend import NN, NUMPY, is_64_bit_int, promote, to_tensor
from ..registry import Function

# Converting first saves `promote` and the original from each copying a NumPy array.
_tensors_or_scalars = NUMPY.function("_convert_non_scalars")
# Euclid's algorithm is slowest on consecutive Fibonacci numbers, and the 93rd is the
# last one below 2^64.
_EUCLID_STEPS = 92


def _magnitude(x: mx.array) -> mx.array:
    """The absolute value, as a uint64 because that of -2^63 does not fit an int64."""
    unsigned = x.astype(mx.uint64)
    return mx.where(x < 0, -unsigned, unsigned)


def _remainder(a: mx.array, b: mx.array) -> mx.array:
    """`a % b`, but zero where `b` is zero, as in keras-mlx."""
    return a % mx.maximum(b, 1)


def _with_sign_of(x: mx.array, magnitude: mx.array) -> mx.array:
    return mx.where(x < 0, -magnitude, magnitude).astype(x.dtype)


@NUMPY.override("gcd")
def _gcd(original: Function, x1: Any, x2: Any) -> Any:
    x1, x2 = promote(x1, x2)
    if not is_64_bit_int(x1):
        return original(x1, x2)
    a, b = _magnitude(x1), _magnitude(x2)
    for _ in range(_EUCLID_STEPS):
        a, b = mx.where(b == 0, a, b), _remainder(a, b)
    return a.astype(x1.dtype)


@NUMPY.override("fmod")
def _fmod(original: Function, x1: Any, x2: Any) -> Any:
    x1, x2 = promote(x1, x2)
    if not is_64_bit_int(x1):
        return original(x1, x2)
    return _with_sign_of(x1, _remainder(_magnitude(x1), _magnitude(x2)))


@NUMPY.override("floor_divide", "mod")
def _divide(original: Function, x1: Any, x2: Any) -> Any:
    """Dividing -2^63 by -1 crashes on x86. Dividing by 1 gives the wrapped result."""
    x1, x2 = promote(x1, x2)
    if x1.dtype == mx.int64:
        x2 = mx.where(mx.logical_and(x1 == -(2**63), x2 == -1), 1, x2)
    return original(x1, x2)


@NUMPY.override("round")
def _round(original: Function, x: Any, decimals: int = 0) -> Any:
    x = to_tensor(x)
    if not is_64_bit_int(x):
        return original(x, decimals)
    if decimals >= 0:
        return x
    # 10^19 is the largest power of ten that a uint64 holds.
    if decimals < -19:
        return mx.zeros_like(x)
    unit = to_tensor(10 ** -int(decimals), mx.uint64)
    magnitude = _magnitude(x)
    units, rest = magnitude // unit, magnitude % unit
    # A tie goes to the even neighbour.
    units = units + (rest + units % 2 > unit // 2)
    return _with_sign_of(x, units * unit)


def _distance(a: mx.array, b: mx.array) -> mx.array:
    """The distance between two integers, as a float32.

    `abs(a - b)` can overflow, and casting first can round both to the same float.
    """
    return (mx.maximum(a, b) - mx.minimum(a, b)).astype(mx.uint64).astype(mx.float32)


@NUMPY.override("isclose", "allclose")
def _close(
    original: Function,
    x1: Any,
    x2: Any,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
) -> Any:
    x1, x2 = _tensors_or_scalars(x1, x2)
    a, b = promote(x1, x2)
    if not is_64_bit_int(a):
        return original(x1, x2, rtol, atol, equal_nan)
    is_near = _distance(a, b) <= atol + rtol * mx.abs(b.astype(mx.float32))
    return is_near.all() if original.__name__ == "allclose" else is_near


@NN.override("adaptive_average_pool", "average_pool", "log_sigmoid", "moments")
def _compute_in_float32(
    original: Function, x: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """These return floats, and their intermediate integers could overflow."""
    x = to_tensor(x)
    return original(x.astype(mx.float32) if is_64_bit_int(x) else x, *args, **kwargs)


@NN.override("psnr")
def _psnr(original: Function, x1: Any, x2: Any, max_val: Any) -> Any:
    """Works in float32, because the squared differences could overflow."""
    x1, x2 = _tensors_or_scalars(x1, x2)
    a, b = promote(x1, x2)
    if not is_64_bit_int(a) or a.shape != b.shape:
        return original(x1, x2, max_val)
    return original(_distance(a, b), mx.zeros(a.shape), max_val)


@NUMPY.override("correlate")
def _correlate(original: Function, x1: Any, x2: Any, mode: str = "valid") -> Any:
    """Works in float32, because the products could overflow."""
    x1, x2 = _tensors_or_scalars(x1, x2)
    a, b = promote(x1, x2)
    if not is_64_bit_int(a):
        return original(x1, x2, mode)
    return original(a.astype(mx.float32), b.astype(mx.float32), mode)


@NUMPY.override("signbit")
def _signbit(original: Function, x: Any) -> Any:
    x = to_tensor(x)
    return x < 0 if is_64_bit_int(x) else original(x)


@NUMPY.override("vander")
def _vander(
    original: Function, x: Any, N: int | None = None, increasing: bool = False
) -> Any:
    x = to_tensor(x)
    rounded = original(x, N, increasing)
    if not is_64_bit_int(x):
        return rounded
    powers = mx.arange(rounded.shape[-1], dtype=x.dtype)
    return x[..., None] ** (powers if increasing else powers[::-1])


@NN.override("_pool")
def _pool(
    original: Function,
    inputs: mx.array,
    pool_size: Any,
    strides: Any,
    padding: str,
    padding_value: float,
    *args: Any,
) -> Any:
    """`max_pool` pads with -inf, whose cast to an integer is undefined."""
    if is_64_bit_int(inputs):
        padding_value = to_tensor(mx.array(padding_value), inputs.dtype)
    return original(inputs, pool_size, strides, padding, padding_value, *args)
