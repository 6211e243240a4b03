"""`at(x)[index].power`. As in JAX, a slot is raised to the product of its updates."""

import mlx.core as mx

from .._core import compat
from .._core.convert import Converter, filled
from .._core.dtypes import is_integer, unsigned_like
from .._core.float64 import cast, reject_float64_on_gpu
from .._core.memory import check_memory
from .._core.options import Options
from .._dispatch.calls import scatter
from .._ext import Reduction
from .._indexing.parser import parse_index


def power(
    x: mx.array, brackets: object, updates: object, options: Options, where: object
) -> mx.array:
    op, stream = options.op, options.stream
    if x.dtype == mx.bool_:
        raise TypeError(
            f"[{op}] The array is bool, which does not support power. Cast it to an "
            "integer dtype."
        )
    reject_float64_on_gpu(x.dtype, options)
    # Each step below makes an array of the whole shape, and a few are alive at once.
    purpose, size_in_bytes = f"A power of shape {x.shape}", 4 * x.nbytes + 8 * x.size
    size_in_bytes *= compat.MEMORY_FACTOR
    check_memory(op, purpose, size_in_bytes)
    options = options._replace(has_fixed_shapes=True)
    index = parse_index(brackets, x, options)

    def product(factors: object, dtype: mx.Dtype, options: Options) -> mx.array:
        ones = filled(x.shape, 1, dtype, options)
        return scatter(Reduction.MULTIPLY, ones, index, factors, options, where)

    exponents = product(updates, x.dtype, options)
    options = options.without_raise()
    if is_integer(x.dtype):
        factors = Converter("updates", x.dtype, options).array(updates)
        # These are cast twice: to the dtype of x, and then to float32.
        check_memory(op, purpose, size_in_bytes + factors.size * (x.itemsize + 4))
        rough = product(cast(factors, x.dtype, options), mx.float32, options)
        return _integer_power(x, exponents, rough, options)
    # MLX's power need not return x itself for an exponent of 1, and its gradient is
    # NaN for some x. So a slot with no update takes no part in it.
    is_untouched = product(False, mx.bool_, options)
    bases = compat.where(is_untouched, 1, x, stream=stream)
    powers = compat.power(bases, exponents, stream=stream)
    return compat.where(is_untouched, x, powers, stream=stream)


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
