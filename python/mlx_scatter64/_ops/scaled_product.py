"""Products by slot whose exponents are kept apart, so that they cannot leave the range.

A *scaled* number is a pair of a mantissa and an exponent, and has the value
`mantissa * 2**exponent`. Mantissas are float32, float64 or complex64.
"""

import mlx.core as mx

from .._core import compat
from .._core.convert import filled
from .._core.float64 import cast
from .._core.options import Options
from .._dispatch.calls import atomic, scatter
from .._ext import Reduction, checked_stream, floor_divide
from .powers_of_two import format_of, masked, power_of_two, unpacked

# Logarithms are added up as int64 in fixed point, and this is that of 2.
_OCTAVE = 2**22


def scaled_product(
    shape: tuple[int, ...], index: object, factors: mx.array, options: Options
) -> tuple[mx.array, mx.array]:
    """The product of each slot's factors. Its exponent is an int64.

    Each factor is scaled by the power of two that brings its slot's running product
    back to between 1 and 2. That adds no rounding, but needs the factors in order.
    """
    stream = options.stream
    logs = mx.round(
        mx.multiply(_logs(factors, options), _OCTAVE, stream=stream), stream=stream
    )
    logs = logs.astype(mx.int64, stream=stream)
    zeros = filled(shape, 0, mx.int64, options)
    totals, before = (
        mx.stop_gradient(a, stream=stream)
        for a in atomic(Reduction.ADD, (zeros, index, logs, options, None))
    )
    reached = mx.add(masked(before, _OCTAVE - 1, options), logs, stream=stream)
    shifts = masked(reached, -_OCTAVE, options).astype(mx.float32, stream=stream)
    scaled = value_of(factors, mx.divide(shifts, -_OCTAVE, stream=stream), options)
    ones, in_order = (
        filled(shape, 1, factors.dtype, options),
        options._replace(deterministic=True),
    )
    mantissas = scatter(Reduction.MULTIPLY, ones, index, scaled, in_order)
    octave, own = mx.array(_OCTAVE, mx.int64), checked_stream(options.op, stream)
    return mantissas, floor_divide(totals, octave, own)


def split(x: mx.array, options: Options) -> tuple[mx.array, mx.array]:
    """`x` as a scaled number. Its exponent is an int64."""
    stream = options.stream
    exponents = mx.floor(_logs(x, options), stream=stream)
    mantissas = value_of(x, mx.negative(exponents, stream=stream), options)
    return mantissas, exponents.astype(mx.int64, stream=stream)


def value_of(mantissas: mx.array, exponents: mx.array, options: Options) -> mx.array:
    """The mantissas must broadcast to the exponents."""
    # These are our own products, as MLX has none for float64 on the GPU.
    plain = Options(options.op, options.stream, has_fixed_shapes=True)
    for factor in as_factors(exponents, mantissas.dtype, options):
        mantissas = scatter(Reduction.MULTIPLY, factor, ..., mantissas, plain)
    return mantissas


def as_factors(
    exponents: mx.array, dtype: mx.Dtype, options: Options
) -> list[mx.array]:
    """`2**exponents` as two factors, since one spans only half of the range."""
    stream, real = options.stream, mx.float64 if dtype == mx.float64 else mx.float32
    most = 2 * (format_of(dtype).bias - 1)
    whole = mx.clip(
        exponents.astype(mx.float32, stream=stream), -most, most, stream=stream
    )
    first = mx.clip(whole, -most // 2, most // 2, stream=stream)
    parts = mx.subtract(whole, first, stream=stream), first
    return [cast(power_of_two(part, real, options), dtype, options) for part in parts]


def _logs(x: mx.array, options: Options) -> mx.array:
    """log2 of each magnitude as float32, or 0 for a zero, an infinity or a NaN."""
    stream = options.stream
    if x.dtype == mx.float64:
        integers, exponents = unpacked(x, options)
        # Scaled first, so that a value near 1 keeps the precision of its logarithm.
        unit = compat.scalar(2.0**-52, mx.float32, stream)
        sizes = mx.multiply(integers, unit, stream=stream)
        logs = mx.add(
            mx.add(exponents, 52, stream=stream),
            mx.log2(sizes, stream=stream),
            stream=stream,
        )
    elif x.dtype == mx.complex64:
        # Its modulus would square the parts, and can overflow.
        real, imag = (
            mx.abs(part(x, stream=stream), stream=stream) for part in (mx.real, mx.imag)
        )
        large = mx.maximum(real, imag, stream=stream)
        ratio = mx.divide(mx.minimum(real, imag, stream=stream), large, stream=stream)
        stretch = mx.sqrt(
            mx.add(mx.square(ratio, stream=stream), 1, stream=stream), stream=stream
        )
        logs = mx.add(
            *(mx.log2(a, stream=stream) for a in (large, stretch)), stream=stream
        )
    else:
        logs = mx.log2(mx.abs(x, stream=stream), stream=stream)
    is_finite = mx.less(mx.abs(logs, stream=stream), _OCTAVE, stream=stream)
    return mx.stop_gradient(compat.where(is_finite, logs, 0, stream), stream=stream)
