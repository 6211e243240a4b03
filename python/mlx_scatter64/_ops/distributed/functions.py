"""The public functions. Each checks its own arguments before it sends anything."""

import mlx.core as mx

from ... import _ext
from ..._core.arguments import as_array, checked_axis, checked_size
from ..._core.dtypes import dtype_name, is_inexact
from ..._core.options import Options, checked_options
from ..._core.reductions import BY_NAME, checked_reduction
from ..._core.types import Mode, StreamOrDevice, Values
from ..._dispatch import calls
from ..._ext import Reduction
from .inputs import RankInputs, checked_indices, checked_inputs
from .partials import scatter_partials
from .peers import Peers, checked_group, shared_errors
from .rows import get_rows, scatter_rows
from .sequence import begin_call

# Those whose partial results are applied by the same reduction.
_REDUCTIONS = {
    name: reduction
    for name, reduction in BY_NAME.items()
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
    max_updates: int | None = None,
    mode: Mode = "drop",
    deterministic: bool = False,
    stream: StreamOrDevice = None,
) -> mx.array:
    """Apply every rank's updates to `x` along `axis`, as `scatter_add` would.

    Every rank of the group must make the call, with the same `x`, `reduction`, `axis`
    and `max_updates`. All get the same bits, or the same error.

    Args:
        x: The same array on every rank. Its values are counted only once.
        indices: This rank's integers. There may be none.
        updates: This rank's values.
        reduction: As for `scatter_elements`, but not "mean", "subtract" or "divide".
            For "set", the highest rank wins.
        axis: The axis that `indices` are for.
        group: By default, `mx.distributed.init()`.
        max_updates: The most indices that any rank has. With it, the ranks send their
            indices and updates. Without it, each sends an array as large as `x`.

    See `at` for the other arguments.
    """
    op = "distributed.scatter"
    group = checked_group(op, group)
    x, indices, updates = begin_call(group, x, indices, updates)
    with shared_errors(op, group, stream):
        options = _checked_options(op, mode, deterministic, stream)
        how = checked_reduction(op, reduction, _REDUCTIONS)
        limit = _checked_limit(op, max_updates)
        operand = as_array("x", x, options)
        along = checked_axis(op, axis, operand.shape)
        rows = checked_indices(indices, along, operand.shape[along], limit, options)
        options = options.without_raise()
        inputs = checked_inputs(how, operand, along, rows, updates, options)
    terms = {"reduction": how.method, "axis": along, "max_updates": limit}
    accumulates = how in (Reduction.ADD, Reduction.MULTIPLY)
    if limit is not None and accumulates and is_inexact(operand.dtype):
        # Ranks that differed in this would end with different arrays.
        terms["deterministic"] = options.deterministic
    peers = _peers(group, options, inputs, terms)
    if limit is not None:
        return peers.finish(scatter_rows(how, inputs, limit, peers, is_sharded=False))
    if group.size() == 1:
        return calls.scatter(how, operand, inputs.brackets, inputs.updates, options)
    return peers.finish(scatter_partials(how, inputs, peers))


def sharded_scatter(
    shard: Values,
    indices: Values,
    updates: Values,
    reduction: str = "add",
    group: mx.distributed.Group | None = None,
    max_updates: int | None = None,
    *,
    mode: Mode = "drop",
    deterministic: bool = False,
    stream: StreamOrDevice = None,
) -> mx.array:
    """Apply every rank's updates to a table whose rows are split among the ranks.

    Every rank of the group must make the call. It returns this rank's new shard.

    Args:
        shard: This rank's rows. Every rank has `n` of them, and rank `r` has rows
            `r * n` to `(r + 1) * n - 1` of the table.
        indices: Rows of the whole table, whichever ranks hold them. There may be none.
        updates: This rank's values.
        max_updates: The most indices that any rank has. Without it, the ranks first
            find that out.

    See `distributed.scatter` for the other arguments.
    """
    op = "distributed.sharded_scatter"
    group = checked_group(op, group)
    shard, indices, updates = begin_call(group, shard, indices, updates)
    with shared_errors(op, group, stream):
        options = _checked_options(op, mode, deterministic, stream)
        how = checked_reduction(op, reduction, _REDUCTIONS)
        limit = _checked_limit(op, max_updates)
        operand, rows = _checked_shard(shard, indices, limit, group, options)
        options = options.without_raise()
        inputs = checked_inputs(how, operand, 0, rows, updates, options)
    peers = _peers(
        group, options, inputs, {"reduction": how.method, "max_updates": limit}
    )
    capacity = peers.capacity(rows.size, limit)
    return peers.finish(scatter_rows(how, inputs, capacity, peers, is_sharded=True))


def sharded_get(
    shard: Values,
    indices: Values,
    group: mx.distributed.Group | None = None,
    max_updates: int | None = None,
    *,
    mode: Mode = "drop",
    deterministic: bool = False,
    stream: StreamOrDevice = None,
) -> mx.array:
    """Read rows of a table whose rows are split among the ranks.

    Every rank of the group must make the call. It returns the rows at this rank's
    `indices`, with zeros for one that is dropped. The gradient of a row goes to the
    rank that holds it, so either all ranks take the gradient of `shard`, or none does.

    See `distributed.sharded_scatter` for the arguments.
    """
    op = "distributed.sharded_get"
    group = checked_group(op, group)
    shard, indices = begin_call(group, shard, indices)
    with shared_errors(op, group, stream):
        options = _checked_options(op, mode, deterministic, stream)
        limit = _checked_limit(op, max_updates)
        operand, rows = _checked_shard(shard, indices, limit, group, options)
    # A read has no updates.
    inputs = RankInputs(operand, 0, rows, mx.array(0))
    peers = _peers(group, options.without_raise(), inputs, {"max_updates": limit})
    return peers.finish(get_rows(inputs, peers.capacity(rows.size, limit), peers))


def _checked_options(
    op: str, mode: Mode, deterministic: bool, stream: StreamOrDevice
) -> Options:
    return checked_options(
        op, stream=stream, mode=mode, deterministic=deterministic, has_fixed_shapes=True
    )


def _checked_limit(op: str, max_updates: int | None) -> int | None:
    return None if max_updates is None else checked_size(op, "max_updates", max_updates)


def _checked_shard(
    shard: object,
    indices: object,
    limit: int | None,
    group: mx.distributed.Group,
    options: Options,
) -> tuple[mx.array, mx.array]:
    operand = as_array("shard", shard, options)
    length = operand.shape[checked_axis(options.op, 0, operand.shape)] * group.size()
    return operand, checked_indices(indices, 0, length, limit, options)


def _peers(
    group: mx.distributed.Group,
    options: Options,
    inputs: RankInputs,
    terms: dict[str, object],
) -> Peers:
    operand = inputs.operand
    dtype = dtype_name(operand.dtype)
    arguments = [operand, inputs.indices, inputs.updates]
    terms = {"dtype": dtype, "shape": operand.shape} | terms
    peers = Peers(group, options, terms, _ext.is_concrete(arguments, group), arguments)
    peers.evaluate(arguments)
    return peers
