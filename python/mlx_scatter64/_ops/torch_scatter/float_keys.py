"""Maps values to keys in the same order, with NaNs at the end that the caller picks.

On a GPU the keys of floats are integers, since there MLX rejects float64 and subnormals
may be flushed to zero.
"""

import math

import mlx.core as mx

from ..._core import compat
from ..._core.dtypes import is_inexact
from ..._core.float64 import signed_bits
from ..._core.options import Options
from ..._dispatch.calls import gather

_INFINITY = {
    mx.float16: 0x1F << 10,
    mx.bfloat16: 0xFF << 7,
    mx.float32: 0xFF << 23,
    mx.float64: 0x7FF << 52,
}


def ordered_keys(
    values: mx.array, options: Options, *, is_nan_greatest: bool
) -> mx.array:
    """In NumPy's order of `values`. Zeros are equal, and a NaN may equal infinity."""
    stream = options.stream
    if not is_inexact(values.dtype):
        return mx.stop_gradient(values, stream=stream)
    is_real = values.dtype != mx.complex64
    if is_real and options.is_on_cpu():
        values = mx.stop_gradient(values, stream=stream)
        is_number = mx.equal(values, values, stream=stream)
        fill = math.inf if is_nan_greatest else -math.inf
        return gather(values, ..., fill, options, is_number)
    if not is_real:
        real, real_is_nan = _real_keys(mx.real(values, stream=stream), options)
        imag, imag_is_nan = _real_keys(mx.imag(values, stream=stream), options)
        high = mx.multiply(real.astype(mx.int64, stream=stream), 2**32, stream=stream)
        keys = mx.add(high, imag, stream=stream)
        is_nan = mx.logical_or(real_is_nan, imag_is_nan, stream=stream)
    else:
        keys, is_nan = _real_keys(values, options)
    extreme = mx.iinfo(keys.dtype).max * (1 if is_nan_greatest else -1)
    return compat.where(is_nan, mx.array(extreme, keys.dtype), keys, stream=stream)


def bytes_to_order(values: mx.array) -> int:
    """The most memory that `ordered_keys` and its result take at once."""
    if not is_inexact(values.dtype):
        return 0
    copies = 6 if values.dtype == mx.complex64 else 3
    return copies * values.nbytes + 2 * values.size


def _real_keys(values: mx.array, options: Options) -> tuple[mx.array, mx.array]:
    """Returns the keys, and whether each value is a NaN."""
    bits, stream = signed_bits(values, options), options.stream
    # Turns sign and magnitude into two's complement. It avoids MLX's bitwise ops,
    # which give wrong results under vmap.
    sign = mx.array(mx.iinfo(bits.dtype).min, bits.dtype)
    is_negative = mx.less(bits, 0, stream=stream)
    negated = mx.subtract(sign, bits, stream=stream)
    keys = compat.where(is_negative, negated, bits, stream=stream)
    size = mx.abs(keys, stream=stream)
    return keys, mx.greater(size, _INFINITY[values.dtype], stream=stream)
