"""Scatter across the ranks of `mx.distributed`.

Each rank reduces its own updates into a partial result. Every rank then applies all
the partial results to `x`, in the same order. MLX's collectives run on the CPU, so we
use them only to move bytes, and do the arithmetic on the call's stream.
"""

from collections.abc import Iterator

import mlx.core as mx

from .. import _ext
from .._core import compat
from .._core.arguments import as_array, as_integers, checked_axis
from .._core.convert import Converter, filled
from .._core.dtypes import is_half, is_inexact
from .._core.float64 import cast
from .._core.memory import check_memory
from .._core.messages import describe
from .._core.options import checked_options
from .._core.reductions import BY_METHOD, BY_SHORT_NAME, checked_reduction, identity
from .._core.types import Mode, StreamOrDevice, Values
from .._dispatch import calls
from .._ext import Reduction
from .._indexing.parser import WHOLE

_OP = "distributed.scatter"
# Those whose partial results are applied by the same reduction.
_REDUCTIONS = {
    name: reduction
    for name, reduction in (BY_METHOD | BY_SHORT_NAME).items()
    if reduction.merge is reduction
}


def scatter(
    x: Values,
    indices: Values,
    updates: Values,
    reduction: str = "add",
    axis: int = 0,
    group: mx.distributed.Group | None = None,
    *,
    mode: Mode = "drop",
    deterministic: bool = False,
    stream: StreamOrDevice = None,
) -> mx.array:
    """Apply every rank's updates to `x` along `axis`, as `scatter_add` would.

    Every rank of the group must make the call and evaluate it, with the same `x`,
    `reduction` and `axis`. All get the same bits.

    Args:
        x: The same array on every rank. Its values are counted only once.
        indices: This rank's integers. There may be none.
        updates: This rank's values.
        reduction: "add", "multiply" or "mul", "maximum" or "max", "minimum" or
            "min", "bitwise_and", "bitwise_or", "bitwise_xor", or "set", for which
            the highest rank wins.
        axis: The axis that `indices` are for.
        group: By default, `mx.distributed.init()`.

    See `at` for the other arguments.
    """
    options = checked_options(
        _OP,
        stream=stream,
        mode=mode,
        deterministic=deterministic,
        has_fixed_shapes=True,
    )
    how = checked_reduction(_OP, reduction, _REDUCTIONS)
    if group is not None and not isinstance(group, mx.distributed.Group):
        raise TypeError(
            f"[{_OP}] Cannot use {describe(group)} as a group. Pass None, or what "
            "mx.distributed.init returns."
        )
    operand = as_array("x", x, options)
    along = checked_axis(_OP, axis, operand.shape)
    rows = as_integers("indices", indices, options)
    index = (*[WHOLE] * along, rows)
    values = Converter("updates", operand.dtype, options).array(
        updates,
        lambda placeholder: calls.scatter(how, operand, index, placeholder, options),
    )
    # A rank with no indices may pass `[]` as its updates, whatever a row's shape is.
    own = values if rows.size or values.size else 0
    group = group or mx.distributed.init()
    if group.size() == 1 or operand.size == 0:
        return calls.scatter(how, operand, index, own, options)

    dtype = operand.dtype
    if how == Reduction.ADD and is_half(dtype) and not options.deterministic:
        # So that the sum is rounded once, and not once for each rank.
        operand = cast(operand, mx.float32, options)
        own = cast(own, dtype, options) if isinstance(own, mx.array) else own

    # This rank's partial result, those of all ranks, and the result.
    size_in_bytes = (group.size() + 2) * operand.nbytes
    check_memory(_OP, f"Sharing an array of shape {operand.shape}", size_in_bytes)
    neutral = _neutral(how, operand.dtype)
    start = filled(operand.shape, neutral, operand.dtype, options)
    is_complex_product = how == Reduction.MULTIPLY and operand.dtype == mx.complex64
    touched = None
    # These have no value that leaves every slot as it was. So each rank also says
    # which rows it has updated.
    if how == Reduction.SET or is_complex_product:
        line = tuple(n if at == along else 1 for at, n in enumerate(operand.shape))
        untouched = filled(line, 0, mx.bool_, options)
        touched = calls.scatter(Reduction.BITWISE_OR, untouched, index, 1, options)
        options = options.without_raise()
    own_partial = calls.scatter(
        how, start, index, own, options._replace(include_self=False)
    )

    stream = _ext.checked_stream(_OP, stream)
    options = options._replace(mode="drop")
    for partial, where in _all_partials(own_partial, touched, group, stream):
        if _gradient_can_tie(how, partial, stream):
            # A slot with no update holds the identity, which must get no gradient.
            unused = filled((), neutral, partial.dtype, options)
            where = mx.not_equal(partial, unused, stream=stream)
        operand = calls.scatter(how, operand, ..., partial, options, where)
    return cast(operand, dtype, options)


def _neutral(reduction: Reduction, dtype: mx.Dtype) -> complex:
    if reduction != Reduction.ADD:
        return identity(reduction, dtype)
    # Adding +0 would change a -0.
    return complex(-0.0, -0.0) if dtype == mx.complex64 else -0.0


def _gradient_can_tie(
    reduction: Reduction, partial: mx.array, stream: mx.Stream
) -> bool:
    has_gradient = is_inexact(partial.dtype) and (
        partial.dtype != mx.float64 or stream.device == mx.cpu
    )
    return has_gradient and reduction in (Reduction.MAXIMUM, Reduction.MINIMUM)


def _all_partials(
    own: mx.array,
    touched: mx.array | None,
    group: mx.distributed.Group,
    stream: mx.Stream,
) -> Iterator[tuple[mx.array, mx.array | None]]:
    """Yields the `own` and `touched` of every rank.

    They travel in one message, as ranks might evaluate two in different orders.
    """
    is_bits = own.dtype == mx.float64 and stream.device == mx.gpu
    message = _ext.float64_bits(_OP, own, stream) if is_bits else own
    if touched is not None:
        parts = [message, touched.astype(message.dtype, stream=stream)]
        message = mx.concatenate(parts, None, stream=stream)
    # MLX gathers along the first axis, even if that is a vmap's. Unlike expand_dims,
    # this puts the new axis before that one.
    message = mx.broadcast_to(message, (1, *message.shape), stream=stream)
    gathered = mx.distributed.all_gather(
        message, group=group, stream=stream if stream.device == mx.cpu else None
    )
    for partial in compat.unstack(gathered, axis=0, stream=stream):
        where = None
        if touched is not None:
            partial, flags = mx.split(partial, [own.size], stream=stream)
            partial = mx.reshape(partial, own.shape, stream=stream)
            where = mx.reshape(flags, touched.shape, stream=stream)
            where = where.astype(mx.bool_, stream=stream)
        yield _ext.float64_of_bits(_OP, partial) if is_bits else partial, where
