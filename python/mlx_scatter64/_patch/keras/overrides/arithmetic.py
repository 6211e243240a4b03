"""Integer arithmetic that keras-mlx does for 32 bits only, or through float32."""

from typing import Any

import mlx.core as mx

from ..backend import NN, NUMPY, Stock, is_wide, promoted, tensor

# So that `promoted` and the stock op do not each copy a NumPy array.
_tensors_or_scalars = NUMPY.helper("_convert_non_scalars")
# Euclid's worst case is two Fibonacci numbers, and F(93) is the last below 2^64.
_EUCLID_STEPS = 92


def _magnitude(x: mx.array) -> mx.array:
    """Unsigned, so that -2^63 has one."""
    unsigned = x.astype(mx.uint64)
    return mx.where(x < 0, -unsigned, unsigned)


def _remainder(a: mx.array, b: mx.array) -> mx.array:
    """Zero for a zero divisor, as in keras-mlx."""
    return a % mx.maximum(b, 1)


def _with_sign_of(x: mx.array, magnitude: mx.array) -> mx.array:
    return mx.where(x < 0, -magnitude, magnitude).astype(x.dtype)


@NUMPY.mends("gcd")
def _gcd(stock: Stock, x1: Any, x2: Any) -> Any:
    x1, x2 = promoted(x1, x2)
    if not is_wide(x1):
        return stock(x1, x2)
    a, b = _magnitude(x1), _magnitude(x2)
    for _ in range(_EUCLID_STEPS):
        a, b = mx.where(b == 0, a, b), _remainder(a, b)
    return a.astype(x1.dtype)


@NUMPY.mends("fmod")
def _fmod(stock: Stock, x1: Any, x2: Any) -> Any:
    x1, x2 = promoted(x1, x2)
    if not is_wide(x1):
        return stock(x1, x2)
    return _with_sign_of(x1, _remainder(_magnitude(x1), _magnitude(x2)))


@NUMPY.mends("floor_divide", "mod")
def _divide(stock: Stock, x1: Any, x2: Any) -> Any:
    """-2^63 by -1 kills an x86 process. By 1 it gives the same, wrapped."""
    x1, x2 = promoted(x1, x2)
    if x1.dtype == mx.int64:
        x2 = mx.where(mx.logical_and(x1 == -(2**63), x2 == -1), 1, x2)
    return stock(x1, x2)


@NUMPY.mends("round")
def _round(stock: Stock, x: Any, decimals: int = 0) -> Any:
    x = tensor(x)
    if not is_wide(x):
        return stock(x, decimals)
    if decimals >= 0:
        return x
    if decimals < -19:
        return mx.zeros_like(x)
    unit = tensor(10 ** -int(decimals), mx.uint64)
    magnitude = _magnitude(x)
    units, rest = magnitude // unit, magnitude % unit
    # A tie goes to the even neighbour.
    units = units + (rest + units % 2 > unit // 2)
    return _with_sign_of(x, units * unit)


def _distance(a: mx.array, b: mx.array) -> mx.array:
    """As a float. `abs(a - b)` can wrap, and the floats of `a` and `b` can be equal."""
    return (mx.maximum(a, b) - mx.minimum(a, b)).astype(mx.uint64).astype(mx.float32)


@NUMPY.mends("isclose", "allclose")
def _close(
    stock: Stock,
    x1: Any,
    x2: Any,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
) -> Any:
    x1, x2 = _tensors_or_scalars(x1, x2)
    a, b = promoted(x1, x2)
    if not is_wide(a):
        return stock(x1, x2, rtol, atol, equal_nan)
    is_near = _distance(a, b) <= atol + rtol * mx.abs(b.astype(mx.float32))
    return is_near.all() if stock.__name__ == "allclose" else is_near


@NN.mends("adaptive_average_pool", "average_pool", "log_sigmoid", "moments")
def _in_floats(stock: Stock, x: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The result is a float, but integers on the way to it would wrap."""
    x = tensor(x)
    return stock(x.astype(mx.float32) if is_wide(x) else x, *args, **kwargs)


@NN.mends("psnr")
def _psnr(stock: Stock, x1: Any, x2: Any, max_val: Any) -> Any:
    """Likewise its squares."""
    x1, x2 = _tensors_or_scalars(x1, x2)
    a, b = promoted(x1, x2)
    if not is_wide(a) or a.shape != b.shape:
        return stock(x1, x2, max_val)
    return stock(_distance(a, b), mx.zeros(a.shape), max_val)


@NUMPY.mends("correlate")
def _correlate(stock: Stock, x1: Any, x2: Any, mode: str = "valid") -> Any:
    """Likewise its products."""
    x1, x2 = _tensors_or_scalars(x1, x2)
    a, b = promoted(x1, x2)
    if not is_wide(a):
        return stock(x1, x2, mode)
    return stock(a.astype(mx.float32), b.astype(mx.float32), mode)


@NUMPY.mends("signbit")
def _signbit(stock: Stock, x: Any) -> Any:
    x = tensor(x)
    return x < 0 if is_wide(x) else stock(x)


@NUMPY.mends("vander")
def _vander(
    stock: Stock, x: Any, N: int | None = None, increasing: bool = False
) -> Any:
    x = tensor(x)
    rounded = stock(x, N, increasing)
    if not is_wide(x):
        return rounded
    powers = mx.arange(rounded.shape[-1], dtype=x.dtype)
    return x[..., None] ** (powers if increasing else powers[::-1])


@NN.mends("_pool")
def _pool(
    stock: Stock,
    inputs: mx.array,
    pool_size: Any,
    strides: Any,
    padding: str,
    padding_value: float,
    *args: Any,
) -> Any:
    """`max_pool` pads with -inf, whose cast to an integer is undefined."""
    if is_wide(inputs):
        padding_value = tensor(mx.array(padding_value), inputs.dtype)
    return stock(inputs, pool_size, strides, padding, padding_value, *args)
