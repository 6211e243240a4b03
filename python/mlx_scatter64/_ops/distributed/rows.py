"""The calls that send indices and rows, in place of whole arrays.

Each rank pads its inputs to a common number of indices, the *capacity*, as MLX's
collectives need arrays of one size. All ranks get every index. A rank keeps those in
the rows that it holds, and drops the rest.
"""

import functools
import math

import mlx.core as mx

from ..._core import compat
from ..._core.convert import filled
from ..._core.float64 import cast_and_move
from ..._core.options import Options
from ..._dispatch import calls
from ..._ext import Reduction, Route, check_memory, checked_stream, may_vary
from ..._indexing.bounds import as_unsigned
from .inputs import RankInputs
from .peers import Peers

# Pads the indices. Negative ones are wrapped before they are sent, so this is no row.
_NO_ROW = -1


def scatter_rows(
    how: Reduction, inputs: RankInputs, capacity: int, peers: Peers, *, is_sharded: bool
) -> mx.array:
    operand, options = inputs.operand, peers.options
    shards = peers.group.size() if is_sharded else 1
    with peers.shared_errors():
        _check_memory(inputs, capacity, peers)
        places = _places(inputs, options)
        indices = _padded_indices(inputs, places, shards, capacity, options)
        padding = filled(inputs.shape_with(capacity), 0, operand.dtype, options)
        updates = _put(padding, inputs.along_axis(places), inputs.updates, options)

    route = Route.GATHER if is_sharded else Route.REPLICATE
    indices, updates = peers.exchange(route, "sending updates", indices, updates)
    beside_rows = functools.partial(
        mx.moveaxis, source=0, destination=inputs.axis, stream=options.stream
    )
    updates = cast_and_move(beside_rows, [updates], updates.dtype, options)
    first_row = peers.group.rank() * len(operand) if is_sharded else 0
    index = inputs.along_axis(_local(indices, first_row, options))
    options = options._replace(mode="drop")
    varies = may_vary(how, operand.dtype, checked_stream(options.op, options.stream))
    if varies and not is_sharded and peers.group.size() > 1:
        # Otherwise the ranks' copies of the array would drift apart.
        options = options._replace(deterministic=True)
    return calls.scatter(how, operand, index, updates, options)


def get_rows(inputs: RankInputs, capacity: int, peers: Peers) -> mx.array:
    shard, group, options = inputs.operand, peers.group, peers.options
    with peers.shared_errors():
        _check_memory(inputs, capacity, peers)
        places = _places(inputs, options)
        indices = _padded_indices(inputs, places, group.size(), capacity, options)
    (indices,) = peers.exchange(Route.GATHER, "sending indices", indices)
    options = options._replace(mode="drop")
    with peers.shared_errors():
        local = _local(indices, group.rank() * len(shard), options)
        # A row that another rank holds is out of range here, and reads as zeros.
        replies = calls.gather(shard, local, 0, options)
    (rows,) = peers.exchange(Route.DELIVER, "sending rows", replies)
    return calls.gather(rows, places, 0, options)


def _check_memory(inputs: RankInputs, capacity: int, peers: Peers) -> None:
    row_bytes = math.prod(inputs.shape_with()) * inputs.operand.itemsize
    # This rank's own rows, and two copies of those that arrive from all ranks.
    count = (2 * peers.group.size() + 1) * capacity
    purpose = f"Exchanging {capacity} indices for each of {peers.group.size()} ranks"
    check_memory(peers.options.op, purpose, count * (row_bytes + mx.int64.size))


def _places(inputs: RankInputs, options: Options) -> mx.array:
    """Where each of the rank's indices is, once they are flattened and padded."""
    numbers = mx.arange(inputs.indices.size, stream=options.stream)
    return mx.reshape(numbers, inputs.indices.shape, stream=options.stream)


def _put(
    padding: mx.array, index: object, values: mx.array, options: Options
) -> mx.array:
    distinct = options._replace(mode="drop", unique_indices=True)
    return calls.scatter(Reduction.SET, padding, index, values, distinct)


def _padded_indices(
    inputs: RankInputs, places: mx.array, shards: int, capacity: int, options: Options
) -> mx.array:
    stream, indices = options.stream, inputs.indices
    length = mx.array(shards * inputs.operand.shape[inputs.axis], mx.int64)
    if indices.dtype == mx.uint64:
        # As an int64, a huge index would count from the end.
        indices = mx.minimum(
            indices, length.view(mx.uint64, stream=stream), stream=stream
        )
    indices = indices.astype(mx.int64, stream=stream)
    wrapped = mx.add(indices, length, stream=stream)
    indices = compat.where(mx.less(indices, 0, stream=stream), wrapped, indices, stream)
    if options.mode == "clip":
        indices = mx.clip(
            indices, 0, mx.subtract(length, 1, stream=stream), stream=stream
        )
    padding = filled((capacity,), _NO_ROW, mx.int64, options)
    return _put(padding, places, indices, options)


def _local(indices: mx.array, first_row: int, options: Options) -> mx.array:
    """Counts from `first_row`. An index before that row is then out of range."""
    stream = options.stream
    # An exchange gives the indices a tangent if the updates have one.
    indices = mx.stop_gradient(indices, stream=stream)
    first = mx.array(first_row, mx.uint64)
    return mx.subtract(as_unsigned(indices, stream), first, stream=stream)
