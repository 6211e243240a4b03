"""`power` of floats and complex64.

The exponent of a slot is the product of its factors. That may leave the dtype's range
on the way, or be too long for the dtype to tell if it is odd. So it is computed as a
scaled product, and its parity is worked out from the factors.
"""

import math
from functools import partial
from typing import NamedTuple

import mlx.core as mx

from .._core import compat
from .._core.convert import filled
from .._core.derivatives import with_derivatives
from .._core.dtypes import is_half
from .._core.options import Options
from .._dispatch.calls import scatter
from .._ext import Reduction
from .._indexing.parser import ParsedIndex
from .powers_of_two import format_of, masked, unpacked
from .scaled_product import scaled_product, value_of

# More factors of two than any float lacks.
_MANY_TWOS = 2**30


def float_power(
    x: mx.array, index: ParsedIndex, factors: mx.array, options: Options
) -> mx.array:
    stream, dtype = options.stream, mx.float32 if is_half(x.dtype) else x.dtype
    everywhere = filled(x.shape, True, mx.bool_, options)
    # MLX's power need not return x itself for an exponent of 1. So a slot with no
    # update takes no part in it.
    is_untouched = scatter(Reduction.MULTIPLY, everywhere, index, False, options)
    inputs = [
        a.astype(dtype, stream=stream)
        for a in (compat.where(is_untouched, 1, x, stream), factors)
    ]

    def jvp(_: mx.array, x: mx.array, factors: mx.array, *rest: mx.array) -> mx.array:
        *indices, dx, dfactors = rest
        return _power(x, index.with_arrays(indices), factors, options).jvp(dx, dfactors)

    def vjp(
        _: mx.array, x: mx.array, factors: mx.array, *rest: mx.array
    ) -> list[mx.array]:
        *indices, cotangent = rest
        return _power(x, index.with_arrays(indices), factors, options).vjp(cotangent)

    # Otherwise MLX takes the jvp of each step, only to discard it.
    bases, exponents = (mx.stop_gradient(a, stream=stream) for a in inputs)
    value = _power(bases, index, exponents, options).value()
    result = with_derivatives(value, inputs, index.arrays, jvp, vjp, options)
    return compat.where(is_untouched, x, result.astype(x.dtype, stream=stream), stream)


class _Power(NamedTuple):
    """`x ** exponents` is `signs * (flips * x) ** exponents`."""

    x: mx.array
    parsed_index: ParsedIndex
    factors: mx.array
    options: Options
    exponents: mx.array
    # -1 where x is negative and the exponent is an integer, and otherwise 1.
    flips: mx.array
    signs: mx.array

    def value(self) -> mx.array:
        return self._times(self.signs, self._raised(self.exponents))

    def jvp(self, dx: mx.array, dfactors: mx.array) -> mx.array:
        inner, outer = self._slope_by_x()
        by_x = self._apply_slopes(
            outer, self._times_exponents(self._apply_slopes(inner, dx))
        )
        inner, outer = self._slope_by_exponent()
        _, [change] = mx.jvp(partial(self._product, inner), [self.factors], [dfactors])
        return mx.add(
            by_x, self._apply_slopes(outer, change), stream=self.options.stream
        )

    def vjp(self, cotangent: mx.array) -> list[mx.array]:
        conjugate = partial(mx.conjugate, stream=self.options.stream)
        inner, outer = self._slope_by_x()
        change = self._times_exponents(self._apply_slopes(inner, conjugate(cotangent)))
        by_x = conjugate(self._apply_slopes(outer, change))
        inner, outer = self._slope_by_exponent()
        change = self._apply_slopes(conjugate(outer), cotangent)
        _, [by_factors] = mx.vjp(
            partial(self._product, inner), [self.factors], [change]
        )
        return [by_x, by_factors]

    # A slope can be in range where its power of x is not. So each of these two returns
    # that power as two factors, to apply before and after the exponent's factors.

    def _slope_by_x(self) -> tuple[mx.array, mx.array]:
        stream = self.options.stream
        half = self._raised(
            self._times(mx.subtract(self.exponents, 1, stream=stream), 0.5)
        )
        return self._with_finite_inner(
            self._times(half, self._times(self.signs, self.flips)), half
        )

    def _slope_by_exponent(self) -> tuple[mx.array, mx.array]:
        stream, half = (
            self.options.stream,
            self._raised(self._times(self.exponents, 0.5)),
        )
        is_zero = mx.equal(
            mx.minimum(
                *(mx.abs(a, stream=stream) for a in (self.x, half)), stream=stream
            ),
            0,
            stream=stream,
        )
        log = mx.log(compat.where(is_zero, 1, self.x, stream), stream=stream)
        return self._with_finite_inner(
            self._times(half, self._times(self.signs, log)), half
        )

    def _with_finite_inner(
        self, inner: mx.array, outer: mx.array
    ) -> tuple[mx.array, mx.array]:
        """Moves any infinity or NaN to `outer`, so that a product of 0 stays 0."""
        stream = self.options.stream
        is_finite = self._is_finite(inner)
        moved = self._times(compat.where(is_finite, 1, inner, stream), outer)
        return compat.where(is_finite, inner, 1, stream), moved

    def _raised(self, exponents: mx.array) -> mx.array:
        stream = self.options.stream
        bases = self._times(self.flips, self.x)
        # For complex numbers, MLX's 0 ** 0 is NaN.
        is_one = mx.logical_not(
            mx.logical_or(bases, exponents, stream=stream), stream=stream
        )
        return compat.power(compat.where(is_one, 1, bases, stream), exponents, stream)

    def _product(self, start: mx.array, factors: mx.array) -> mx.array:
        return scatter(
            Reduction.MULTIPLY, start, self.parsed_index, factors, self.options
        )

    def _times_exponents(self, a: mx.array) -> mx.array:
        """As a derivative of their product, which cannot leave the range midway."""
        product = partial(self._product, factors=self.factors)
        return mx.jvp(product, [a], [a])[1][0]

    def _apply_slopes(self, slopes: mx.array, changes: mx.array) -> mx.array:
        """Their product, which is 0 for a change of 0 even at a non-finite slope."""
        stream = self.options.stream
        counts = mx.logical_or(changes, self._is_finite(slopes), stream=stream)
        return self._times(compat.where(counts, slopes, 0, stream), changes)

    def _is_finite(self, a: mx.array) -> mx.array:
        stream = self.options.stream
        size = mx.abs(a, stream=stream)
        return mx.less(size, compat.scalar(math.inf, size.dtype, stream), stream=stream)

    def _times(self, a: mx.array, b: mx.array | float) -> mx.array:
        return mx.multiply(a, b, stream=self.options.stream)


def _power(
    x: mx.array, index: ParsedIndex, factors: mx.array, options: Options
) -> _Power:
    stream = options.stream
    mantissas, scales = scaled_product(x.shape, index, factors, options)
    # Past this, every power is 0, 1 or infinite. But an exponent of 0 or infinity
    # would not give the same one.
    most = format_of(x.dtype).bias - 8
    exponents = value_of(
        mantissas, mx.clip(scales, -most, most, stream=stream), options
    )

    # The exponent is an odd number times 2**twos.
    zeros = filled(x.shape, 0, mx.int64, options)
    twos = scatter(
        Reduction.ADD, zeros, index, _factors_of_two(factors, options), options
    )
    twos = mx.stop_gradient(twos, stream=stream)
    is_negative = mx.less(mx.real(x, stream=stream), 0, stream=stream)
    one, minus_one = (mx.array(n, x.dtype) for n in (1, -1))
    flips, signs = (
        compat.where(
            mx.logical_and(is_negative, test(twos, 0, stream=stream), stream=stream),
            minus_one,
            one,
            stream,
        )
        for test in (mx.greater_equal, mx.equal)
    )
    return _Power(x, index, factors, options, exponents, flips, signs)


def _factors_of_two(factors: mx.array, options: Options) -> mx.array:
    """The greatest `n` such that a factor is an integer times `2**n`."""
    stream = options.stream
    factors = mx.stop_gradient(factors, stream=stream)
    integers, exponents = unpacked(mx.real(factors, stream=stream), options)
    lowest_bits = masked(integers, mx.negative(integers, stream=stream), options)
    # The exponent field of a float32 is the logarithm of a power of two, plus 127.
    fields = lowest_bits.astype(mx.float32, stream=stream).view(mx.int32, stream=stream)
    unit = compat.scalar(2.0**-23, mx.float32, stream)
    places = mx.multiply(fields, unit, stream=stream)
    twos = mx.add(mx.subtract(places, 127, stream=stream), exponents, stream=stream)
    twos = twos.astype(mx.int32, stream=stream)
    twos = compat.where(mx.equal(integers, 0, stream=stream), _MANY_TWOS, twos, stream)
    if factors.dtype == mx.complex64:
        is_real = mx.equal(mx.imag(factors, stream=stream), 0, stream=stream)
        twos = compat.where(is_real, twos, -_MANY_TWOS, stream)
    return mx.stop_gradient(twos, stream=stream)
