"""The form of `distributed.scatter` that sends whole arrays.

Each rank reduces its own updates into a *partial result* with the shape of `x`. Every
rank then applies all the partial results to `x`, in the same order.
"""

from collections.abc import Callable

import mlx.core as mx

from ... import _ext
from ..._core import compat
from ..._core.convert import filled
from ..._core.dtypes import is_half, is_inexact
from ..._core.float64 import cast, cast_and_move, needs_bits
from ..._core.memory import within_memory
from ..._core.options import Options
from ..._core.reductions import identity
from ..._dispatch import calls
from ..._ext import IndexedNewAxis, Reduction, Route
from ..._indexing.parser import WHOLE, ParsedIndex
from ..scaled_product import as_factors, scaled_product, split
from .inputs import RankInputs
from .peers import Peers

# bfloat16 has the range of float32, and 16 bits fewer. So it can be scaled down by this
# with no loss, which leaves its partial sums room to grow.
_BFLOAT16_SCALE = 2.0**-16


def scatter_partials(how: Reduction, inputs: RankInputs, peers: Peers) -> mx.array:
    options, dtype = peers.options, inputs.operand.dtype
    rounds = is_inexact(dtype) and how in (Reduction.ADD, Reduction.MULTIPLY)
    is_product = rounds and how == Reduction.MULTIPLY
    scale = _BFLOAT16_SCALE if dtype == mx.bfloat16 and how == Reduction.ADD else 1
    # The same on every rank, so that all end with the same bits.
    shared = options._replace(mode="drop", deterministic=False)

    def combined(gathered: list[mx.array]) -> mx.array:
        if is_product:
            result = _multiplied(inputs.operand, *gathered, options=shared)
        else:
            result = _applied(how, inputs.operand, gathered, shared)
        if scale != 1:
            result = mx.multiply(result, 1 / scale, stream=options.stream)
        return cast(result, dtype, options)

    with peers.shared_errors():
        if rounds and is_half(dtype):
            # So that the result is rounded once, and not once for each rank.
            inputs = _widened(inputs, scale, options)
        own = (
            _own_product(inputs, options)
            if is_product
            else _own_partial(how, inputs, options)
        )
        _check_memory(own, combined, peers)
    return combined(peers.exchange(Route.REPLICATE, "sending whole arrays", *own))


def _check_memory(
    own: list[mx.array], combined: Callable[[list[mx.array]], mx.array], peers: Peers
) -> None:
    """Uses stand-ins for what will arrive, so that an error can still be shared."""
    options, count = peers.options, peers.group.size()

    def stack(array: mx.array) -> mx.array:
        return mx.stack([array] * count, stream=options.stream)

    result = combined([cast_and_move(stack, [a], a.dtype, options) for a in own])
    within_memory(options.op, [result], *peers.arguments)


def _widened(inputs: RankInputs, scale: float, options: Options) -> RankInputs:
    operand, updates = (
        cast(cast(a, inputs.operand.dtype, options), mx.float32, options)
        for a in (inputs.operand, inputs.updates)
    )
    if scale != 1:
        factor = compat.scalar(scale, mx.float32, options.stream)
        operand, updates = (
            mx.multiply(a, factor, stream=options.stream) for a in (operand, updates)
        )
    return inputs._replace(operand=operand, updates=updates)


def _own_partial(
    how: Reduction, inputs: RankInputs, options: Options
) -> list[mx.array]:
    """The partial result, and for `set` a mask of its updated rows."""
    shape, dtype = inputs.operand.shape, inputs.operand.dtype
    start = filled(shape, _neutral(how, dtype), dtype, options)
    from_start = options._replace(include_self=False)
    partial = calls.scatter(how, start, inputs.brackets, inputs.updates, from_start)
    return [partial, _touched(inputs, options)] if how == Reduction.SET else [partial]


def _own_product(inputs: RankInputs, options: Options) -> list[mx.array]:
    """A rank's product can be out of range where the whole is not, so it is scaled."""
    operand = inputs.operand
    factors = cast(inputs.updates, operand.dtype, options)
    scaled = scaled_product(operand.shape, inputs.brackets, factors, options)
    return [*scaled, _touched(inputs, options)]


def _touched(inputs: RankInputs, options: Options) -> mx.array:
    line = tuple(
        n if at == inputs.axis else 1 for at, n in enumerate(inputs.operand.shape)
    )
    untouched = filled(line, 0, mx.bool_, options)
    return calls.scatter(Reduction.BITWISE_OR, untouched, inputs.brackets, 1, options)


def _applied(
    how: Reduction, operand: mx.array, gathered: list[mx.array], options: Options
) -> mx.array:
    for partial, *touched in zip(
        *(_by_rank(a, options) for a in gathered), strict=True
    ):
        where = touched[0] if touched else None
        if _gradient_can_tie(how, partial.dtype, options):
            # A slot with no update holds the identity, which must get no gradient.
            unused = filled((), identity(how, partial.dtype), partial.dtype, options)
            where = mx.not_equal(partial, unused, stream=options.stream)
        operand = calls.scatter(how, operand, ..., partial, options, where)
    return operand


def _multiplied(
    operand: mx.array,
    mantissas: mx.array,
    exponents: mx.array,
    touched: mx.array,
    *,
    options: Options,
) -> mx.array:
    stream, dtype = options.stream, operand.dtype
    mantissa, exponent = split(operand, options)
    exponents = mx.sum(mx.stop_gradient(exponents, stream=stream), 0, stream=stream)
    scales = as_factors(mx.add(exponent, exponents, stream=stream), dtype, options)

    def stack(*arrays: mx.array) -> mx.array:
        return mx.stack(list(arrays), stream=stream)

    # As one scatter, whose gradient is right even if a factor is 0.
    factors = cast_and_move(
        stack, [*_by_rank(mantissas, options), *scales], dtype, options
    )
    index = ParsedIndex(
        [
            IndexedNewAxis(mx.zeros(len(factors), mx.int32, stream=stream)),
            *[WHOLE] * operand.ndim,
        ]
    )
    in_order = options._replace(deterministic=True)
    product = calls.scatter(Reduction.MULTIPLY, mantissa, index, factors, in_order)
    return calls.gather(
        product, ..., operand, options, mx.any(touched, 0, stream=stream)
    )


def _neutral(reduction: Reduction, dtype: mx.Dtype) -> complex:
    if reduction != Reduction.ADD:
        return identity(reduction, dtype)
    # Adding +0 would change a -0.
    return complex(-0.0, -0.0) if dtype == mx.complex64 else -0.0


def _gradient_can_tie(reduction: Reduction, dtype: mx.Dtype, options: Options) -> bool:
    has_gradient = is_inexact(dtype) and not needs_bits(dtype, options)
    return has_gradient and reduction in (Reduction.MAXIMUM, Reduction.MINIMUM)


def _by_rank(gathered: mx.array, options: Options) -> list[mx.array]:
    op, stream = options.op, _ext.checked_stream(options.op, options.stream)
    if not needs_bits(gathered.dtype, options):
        return list(compat.unstack(gathered, 0, stream))
    bits = _ext.float64_bits(op, gathered, stream)
    return [_ext.float64_of_bits(op, part) for part in _by_rank(bits, options)]
