"""Exact 64-bit byte counters for each user, in a table that is split among ranks.

Start it with `make sharded-demo`, or with `mlx.launch -n 4 sharded_counters.py`. Each
rank plays a server that logs downloads by any user, and holds the counters of some.
"""

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from mlx_scatter64.distributed import scatter, sharded_get, sharded_scatter

USERS_PER_RANK = 250_000
BATCHES = 5
BATCH_SIZE = 4096

Column = NDArray[np.int64]


def downloads(rank: int, batch: int, users: int) -> tuple[Column, Column]:
    """Seeded ids and sizes. A few users, who are spread over the table, make most."""
    rng = np.random.default_rng([rank, batch])
    count = int(rng.integers(BATCH_SIZE + 1))
    ids = rng.zipf(1.3, count) % users * 343_051 % users
    return ids, rng.integers(0, 2**34, count)


def shard_by_numpy(rank: int, ranks: int) -> Column:
    """For the check alone, this replays the logs of all ranks."""
    shard = np.zeros(USERS_PER_RANK, np.int64)
    for other, batch in np.ndindex(ranks, BATCHES):
        ids, sizes = downloads(other, batch, ranks * USERS_PER_RANK)
        is_ours = ids // USERS_PER_RANK == rank
        np.add.at(shard, ids[is_ours] % USERS_PER_RANK, sizes[is_ours])
    return shard


def main() -> None:
    group = mx.distributed.init()
    rank, ranks = group.rank(), group.size()
    users = ranks * USERS_PER_RANK

    shard = mx.zeros(USERS_PER_RANK, mx.int64)
    for batch in range(BATCHES):
        ids, sizes = downloads(rank, batch, users)
        shard = sharded_scatter(shard, ids, sizes, max_updates=BATCH_SIZE)
        mx.eval(shard)

    # Every rank takes part in a read, even one that wants no rows.
    asked = [n * 343_051 % users for n in (1, 2, 3)] if rank == 0 else []
    totals = np.array(sharded_get(shard, asked))
    is_exact = np.array_equal(shard, shard_by_numpy(rank, ranks))
    exact_shards = scatter([0], [0], [int(is_exact)]).item()
    if exact_shards != ranks:
        raise SystemExit(f"Only {exact_shards} of {ranks} shards match NumPy.")
    if rank == 0:
        print(f"{users:,} counters on {ranks} ranks. The busiest users:")
        for user, total in zip(asked, totals, strict=True):
            print(f"  {user:>9,} on rank {user // USERS_PER_RANK}: {total:,} bytes")
        print(f"All {ranks} shards match NumPy bit for bit.")


if __name__ == "__main__":
    main()
