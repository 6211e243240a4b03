"""The form of `distributed.scatter` that sends whole arrays.

Each rank reduces its own updates into a *partial result* with the shape of `x`. Every
rank then applies all the partial results to `x`, in the same order.
"""

import mlx.core as mx

from ... import _ext
from ..._core import compat
from ..._core.convert import filled
from ..._core.dtypes import is_half, is_inexact
from ..._core.float64 import cast
from ..._core.memory import check_memory
from ..._core.options import Options
from ..._core.reductions import identity
from ..._dispatch import calls
from ..._ext import Reduction, Route
from .inputs import RankInputs
from .peers import Peers


def scatter_partials(how: Reduction, inputs: RankInputs, peers: Peers) -> mx.array:
    operand, options = inputs.operand, peers.options
    # So that the sum is rounded once, and not once for each rank.
    widens = (
        how == Reduction.ADD and is_half(operand.dtype) and not options.deterministic
    )
    with peers.shared_errors():
        if widens:
            updates = cast(inputs.updates, operand.dtype, options)
            operand = cast(operand, mx.float32, options)
            inputs = inputs._replace(operand=operand, updates=updates)
        # This rank's partial result, those of all ranks, and the result.
        size_in_bytes = (peers.group.size() + 2) * operand.nbytes
        purpose = f"Sharing an array of shape {operand.shape}"
        check_memory(options.op, purpose, size_in_bytes)
        own = _own_partial(how, inputs, options)

    gathered = peers.exchange(Route.REPLICATE, "sending whole arrays", *own)
    options = options._replace(mode="drop")
    for partial, *touched in zip(
        *(_by_rank(a, options) for a in gathered), strict=True
    ):
        where = touched[0] if touched else None
        if _gradient_can_tie(how, partial.dtype, options):
            # A slot with no update holds the identity, which must get no gradient.
            unused = filled((), identity(how, partial.dtype), partial.dtype, options)
            where = mx.not_equal(partial, unused, stream=options.stream)
        operand = calls.scatter(how, operand, ..., partial, options, where)
    return cast(operand, inputs.updates.dtype, options) if widens else operand


def _own_partial(
    how: Reduction, inputs: RankInputs, options: Options
) -> list[mx.array]:
    """The partial result, and for some reductions a mask of its updated rows."""
    shape, dtype = inputs.operand.shape, inputs.operand.dtype
    start = filled(shape, _neutral(how, dtype), dtype, options)
    from_start = options._replace(include_self=False)
    own = [calls.scatter(how, start, inputs.brackets, inputs.updates, from_start)]
    # These have no value that leaves every slot as it was.
    if how == Reduction.SET or (how == Reduction.MULTIPLY and dtype == mx.complex64):
        line = tuple(n if at == inputs.axis else 1 for at, n in enumerate(shape))
        untouched = filled(line, 0, mx.bool_, options)
        own += [
            calls.scatter(Reduction.BITWISE_OR, untouched, inputs.brackets, 1, options)
        ]
    return own


def _neutral(reduction: Reduction, dtype: mx.Dtype) -> complex:
    if reduction != Reduction.ADD:
        return identity(reduction, dtype)
    # Adding +0 would change a -0.
    return complex(-0.0, -0.0) if dtype == mx.complex64 else -0.0


def _gradient_can_tie(reduction: Reduction, dtype: mx.Dtype, options: Options) -> bool:
    has_gradient = is_inexact(dtype) and (dtype != mx.float64 or options.is_on_cpu())
    return has_gradient and reduction in (Reduction.MAXIMUM, Reduction.MINIMUM)


def _by_rank(gathered: mx.array, options: Options) -> list[mx.array]:
    op, stream = options.op, _ext.checked_stream(options.op, options.stream)
    if gathered.dtype != mx.float64 or options.is_on_cpu():
        return list(compat.unstack(gathered, 0, stream))
    bits = _ext.float64_bits(op, gathered, stream)
    return [_ext.float64_of_bits(op, part) for part in _by_rank(bits, options)]
