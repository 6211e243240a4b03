"""`at(x)[index].power`. As in JAX, a slot is raised to the product of its updates."""

import mlx.core as mx

from .._core import compat
from .._core.convert import filled
from .._core.dtypes import is_integer, unsigned_like
from .._core.float64 import cast, reject_float64_on_gpu
from .._core.memory import within_memory
from .._core.options import Options
from .._dispatch.calls import resolved, scatter
from .._ext import Reduction, guarded
from .float_power import float_power


def power(
    x: mx.array, brackets: object, updates: object, options: Options, where: object
) -> mx.array:
    op = options.op
    if x.dtype == mx.bool_:
        raise TypeError(
            f"[{op}] The array is bool, which does not support power. Cast it to an "
            "integer dtype."
        )
    reject_float64_on_gpu(x.dtype, options)
    options = options._replace(has_fixed_shapes=True)
    index, given, options = resolved(x, brackets, updates, options, where)
    x, given = (guarded(array, options.stream) for array in (x, given))
    factors = cast(given, x.dtype, options)

    def product(dtype: mx.Dtype) -> mx.array:
        ones = filled(x.shape, 1, dtype, options)
        return scatter(Reduction.MULTIPLY, ones, index, factors, options)

    if is_integer(x.dtype):
        result = _integer_power(x, product(x.dtype), product(mx.float32), options)
    else:
        result = float_power(x, index, factors, options)
    return within_memory(op, [result], x, given, *index.arrays)[0]


def _integer_power(
    x: mx.array, wrapped: mx.array, rough: mx.array, options: Options
) -> mx.array:
    """Each exponent is given twice: `wrapped` in the dtype, and `rough` as a float.

    With n bits, x**(2**n) wraps to 1 if x is odd, so the wrapped exponent serves. If x
    is even, an exponent of n or more gives 0, and a smaller one has not wrapped. A
    negative exponent gives a fraction, which is 0 too unless x is 1 or -1.
    """
    stream, bits = options.stream, 8 * x.itemsize
    x, wrapped = (mx.stop_gradient(a, stream=stream) for a in (x, wrapped))
    unsigned = unsigned_like(x.dtype)
    bases, exponents = (a.view(unsigned, stream=stream) for a in (x, wrapped))
    powers = mx.power(bases, exponents, stream=stream).view(x.dtype, stream=stream)
    is_even = mx.equal(mx.remainder(bases, 2, stream=stream), 0, stream=stream)
    is_large = mx.greater_equal(rough, bits, stream=stream)
    is_unit = mx.equal(mx.abs(x, stream=stream), 1, stream=stream)
    is_zero = compat.where(
        mx.less(rough, 0, stream=stream),
        mx.logical_not(is_unit, stream=stream),
        mx.logical_and(is_even, is_large, stream=stream),
        stream=stream,
    )
    return compat.where(is_zero, 0, powers, stream=stream)
