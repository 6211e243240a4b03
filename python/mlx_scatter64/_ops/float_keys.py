"""Compares floats as integers, which a GPU neither refuses nor flushes to zero."""

import mlx.core as mx

from .._core.float64 import signed_bits
from .._core.types import StreamOrDevice

_INFINITY = {
    mx.float16: 0x1F << 10,
    mx.bfloat16: 0xFF << 7,
    mx.float32: 0xFF << 23,
    mx.float64: 0x7FF << 52,
}


def ordered_integers(
    op: str, values: mx.array, is_nan_greatest: bool, stream: StreamOrDevice
) -> mx.array:
    """Integers in NumPy's order of `values`: zeros are equal, and so are NaNs."""
    if not mx.issubdtype(values.dtype, mx.inexact):
        return mx.stop_gradient(values, stream=stream)
    if values.dtype == mx.complex64:
        real, real_is_nan = _of_reals(op, mx.real(values, stream=stream), stream)
        imag, imag_is_nan = _of_reals(op, mx.imag(values, stream=stream), stream)
        high = mx.multiply(real.astype(mx.int64, stream=stream), 2**32, stream=stream)
        keys = mx.add(high, imag, stream=stream)
        is_nan = mx.logical_or(real_is_nan, imag_is_nan, stream=stream)
    else:
        keys, is_nan = _of_reals(op, values, stream)
    extreme = mx.iinfo(keys.dtype).max * (1 if is_nan_greatest else -1)
    return mx.where(is_nan, mx.array(extreme, keys.dtype), keys, stream=stream)


def bytes_to_order(values: mx.array) -> int:
    """The most memory that `ordered_integers` and its result take at once."""
    if not mx.issubdtype(values.dtype, mx.inexact):
        return 0
    copies = 6 if values.dtype == mx.complex64 else 3
    return copies * values.nbytes + 2 * values.size


def _of_reals(
    op: str, values: mx.array, stream: StreamOrDevice
) -> tuple[mx.array, mx.array]:
    bits = signed_bits(op, values, stream)
    # From sign and magnitude. MLX's bitwise ops would be wrong under vmap.
    sign = mx.array(mx.iinfo(bits.dtype).min, bits.dtype)
    is_negative = mx.less(bits, 0, stream=stream)
    negated = mx.subtract(sign, bits, stream=stream)
    keys = mx.where(is_negative, negated, bits, stream=stream)
    size = mx.abs(keys, stream=stream)
    return keys, mx.greater(size, _INFINITY[values.dtype], stream=stream)
