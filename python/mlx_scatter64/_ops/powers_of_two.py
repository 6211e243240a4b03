"""Exponents of floats, and exact powers of two.

They go through the floats' bits, as a GPU's `exp2` need not be exact, and MLX's ops
reject float64 there. Exponents are whole numbers in float32, and have no derivative.
"""

from typing import NamedTuple

import mlx.core as mx

from .. import _ext
from .._core import compat
from .._core.float64 import needs_bits, signed_bits
from .._core.options import Options
from .._dispatch.calls import scatter
from .._ext import Reduction


class Format(NamedTuple):
    fraction_bits: int
    bias: int

    @property
    def hidden_bit(self) -> int:
        return 1 << self.fraction_bits

    @property
    def infinity(self) -> int:
        return (2 * self.bias + 1) * self.hidden_bit


def format_of(dtype: mx.Dtype) -> Format:
    """That of float64, or else of float32."""
    return Format(52, 1023) if dtype == mx.float64 else Format(23, 127)


def masked(bits: mx.array, mask: mx.array | int, options: Options) -> mx.array:
    """`bits & mask`. MLX's own op gives wrong results under vmap."""
    plain = Options(options.op, options.stream, has_fixed_shapes=True)
    return scatter(Reduction.BITWISE_AND, bits, ..., mask, plain)


def unpacked(x: mx.array, options: Options) -> tuple[mx.array, mx.array]:
    """Integers and exponents such that `abs(x) == integer * 2**exponent`.

    `x` is float32 or float64. An infinity or a NaN gives the integer 0.
    """
    stream, form, bits = options.stream, format_of(x.dtype), signed_bits(x, options)
    hidden_bit, infinity = (
        mx.array(n, bits.dtype) for n in (form.hidden_bit, form.infinity)
    )
    fields, fractions = (
        masked(bits, n, options) for n in (form.infinity, form.hidden_bit - 1)
    )
    integers = mx.add(
        fractions, mx.minimum(fields, hidden_bit, stream=stream), stream=stream
    )
    is_finite = mx.less(fields, infinity, stream=stream)
    fields = mx.maximum(fields, hidden_bit, stream=stream).astype(
        mx.float32, stream=stream
    )
    unit = compat.scalar(1 / form.hidden_bit, mx.float32, stream)
    biased = mx.multiply(fields, unit, stream=stream)
    exponents = mx.subtract(biased, form.bias + form.fraction_bits, stream=stream)
    return mx.multiply(integers, is_finite, stream=stream), exponents


def power_of_two(exponents: mx.array, dtype: mx.Dtype, options: Options) -> mx.array:
    """`2**exponents` as float32 or float64. Each must be a normal number."""
    op, stream, form = options.op, options.stream, format_of(dtype)
    biased = mx.add(exponents, form.bias, stream=stream)
    unit = compat.scalar(float(form.hidden_bit), mx.float32, stream)
    bits = mx.multiply(biased, unit, stream=stream)
    bits = bits.astype(mx.uint64 if dtype == mx.float64 else mx.int32, stream=stream)
    bits = mx.stop_gradient(bits, stream=stream)
    if needs_bits(dtype, options):
        return _ext.float64_of_bits(op, bits)
    return mx.stop_gradient(bits.view(dtype, stream=stream), stream=stream)


def unit_for(sizes: mx.array, options: Options) -> mx.array:
    """A power of two near each size, which is normal and has a normal reciprocal."""
    stream, form, bits = (
        options.stream,
        format_of(sizes.dtype),
        signed_bits(sizes, options),
    )
    least, most = (
        mx.array(n * form.hidden_bit, bits.dtype) for n in (1, 2 * form.bias - 1)
    )
    bits = masked(mx.clip(bits, least, most, stream=stream), form.infinity, options)
    return mx.stop_gradient(bits.view(sizes.dtype, stream=stream), stream=stream)
