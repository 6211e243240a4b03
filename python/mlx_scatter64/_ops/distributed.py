"""Each rank reduces its own updates, and every rank then applies all the shares.

MLX's collectives run on the CPU. So they only move bytes here, and the arithmetic
stays ours, on the call's stream.
"""

from collections.abc import Iterator
from functools import partial

import mlx.core as mx

from .. import _ext
from .._core.arguments import as_data, as_integers, checked_axis, checked_reduction
from .._core.convert import Converter
from .._core.memory import check_memory
from .._core.messages import describe
from .._core.types import Mode, StreamOrDevice, Values
from .._dispatch.calls import check_options
from .._dispatch.route import Route, identity
from .._ext import Reduction
from .._indexing.parser import WHOLE

_OP = "distributed.scatter"
_REDUCTIONS = {
    "add": Reduction.ADD,
    "multiply": Reduction.MULTIPLY,
    "maximum": Reduction.MAXIMUM,
    "minimum": Reduction.MINIMUM,
    "set": Reduction.SET,
    "bitwise_and": Reduction.AND,
    "bitwise_or": Reduction.OR,
    "bitwise_xor": Reduction.XOR,
    "mul": Reduction.MULTIPLY,
    "max": Reduction.MAXIMUM,
    "min": Reduction.MINIMUM,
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
        x: The same array on every rank. It counts once.
        indices: This rank's integers. There may be none.
        updates: This rank's values.
        reduction: "add", "multiply" or "mul", "maximum" or "max", "minimum" or
            "min", "bitwise_and", "bitwise_or", "bitwise_xor", or "set", for which
            the highest rank wins.
        axis: The axis that `indices` are for.
        group: By default, `mx.distributed.init()`.

    See `at` for the other arguments.
    """
    check_options(_OP, mode, stream)
    how = checked_reduction(_OP, reduction, _REDUCTIONS)
    if group is not None and not isinstance(group, mx.distributed.Group):
        raise TypeError(
            f"[{_OP}] Cannot use {describe(group)} as a group. Pass None, or what "
            "mx.distributed.init returns."
        )
    operand = as_data(_OP, "x", x, stream)
    along = checked_axis(_OP, axis, operand.shape)
    rows = as_integers(_OP, "indices", indices, stream)
    route = Route(
        _OP, (*[WHOLE] * along, rows), mode, stream, False, False, deterministic
    )
    values = Converter(_OP, "updates", operand.dtype, stream).array(
        updates, partial(route.call, how, operand)
    )
    # So that `[]` will do for no rows of any length.
    own = values if rows.size or values.size else 0
    group = group or mx.distributed.init()
    if group.size() == 1 or operand.size == 0:
        return route.call(how, operand, own)

    # This rank's share, every rank's, and the result.
    size_in_bytes = (group.size() + 2) * operand.nbytes
    check_memory(_OP, f"Sharing an array of shape {operand.shape}", size_in_bytes)
    neutral = _neutral(how, operand.dtype)
    empty = route.filled(operand.shape, neutral, operand.dtype)
    is_complex_product = how == Reduction.MULTIPLY and operand.dtype == mx.complex64
    touched = None
    # Nothing is neutral for these, so a share says which rows it is for.
    if how == Reduction.SET or is_complex_product:
        line = tuple(n if at == along else 1 for at, n in enumerate(operand.shape))
        touched = route.call(Reduction.OR, route.filled(line, 0, mx.bool_), 1)
        route = route.checked()
    on = _ext.checked_stream(_OP, stream)
    everywhere = route._replace(destination=..., mode="drop")
    own_share = route._replace(omits_operand=True).call(how, empty, own)
    for share, where in _shares(own_share, touched, group, on):
        if _can_tie(how, share, on):
            # A slot with no update holds the identity, which is to take no gradient.
            where = mx.not_equal(
                share, route.filled((), neutral, share.dtype), stream=on
            )
        operand = everywhere.call(how, operand, share, where)
    return operand


def _neutral(reduction: Reduction, dtype: mx.Dtype) -> complex:
    if reduction != Reduction.ADD:
        return identity(reduction, dtype)
    # Adding +0 would change a -0.
    return complex(-0.0, -0.0) if dtype == mx.complex64 else -0.0


def _can_tie(reduction: Reduction, share: mx.array, on: mx.Stream) -> bool:
    has_gradient = mx.issubdtype(share.dtype, mx.inexact) and (
        share.dtype != mx.float64 or on.device == mx.cpu
    )
    return has_gradient and reduction in (Reduction.MAXIMUM, Reduction.MINIMUM)


def _shares(
    own: mx.array, touched: mx.array | None, group: mx.distributed.Group, on: mx.Stream
) -> Iterator[tuple[mx.array, mx.array | None]]:
    """Every rank's two arrays. One message has both, so no rank can swap them."""
    is_bits = own.dtype == mx.float64 and on.device == mx.gpu
    message = _ext.float64_bits(_OP, own, on) if is_bits else own
    if touched is not None:
        parts = [message, touched.astype(message.dtype, stream=on)]
        message = mx.concatenate(parts, None, stream=on)
    # MLX gathers along the first axis, even if that is a vmap's. Unlike expand_dims,
    # this puts the new axis before that one.
    message = mx.broadcast_to(message, (1, *message.shape), stream=on)
    gathered = mx.distributed.all_gather(
        message, group=group, stream=on if on.device == mx.cpu else None
    )
    for share in mx.unstack(gathered, stream=on):
        where = None
        if touched is not None:
            share, flags = mx.split(share, [own.size], stream=on)
            share = mx.reshape(share, own.shape, stream=on)
            where = mx.reshape(flags, touched.shape, stream=on)
            where = where.astype(mx.bool_, stream=on)
        yield _ext.float64_of_bits(_OP, share) if is_bits else share, where
