"""Bytes sent, peak memory and time for each rank, in the three forms of a scatter.

It starts its own ranks on this machine, which talk over loopback.
"""

import json
import statistics
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import mlx.core as mx
import numpy as np
import psutil
from report import print_row, start_table

from mlx_scatter64 import scatter_add
from mlx_scatter64._cli.bench.workloads import format_count
from mlx_scatter64.distributed import scatter, sharded_get, sharded_scatter

SLOTS = 2**23
RANKS = (2, 4, 8)
UPDATES = (4, 2**12, 2**20)
ROUNDS = 7
MIB = 2**20

# A form, its updates on each rank, and what `measure` returns.
Row = tuple[str, int, list[float]]


def loopback_bytes() -> int:
    counters = psutil.net_io_counters(pernic=True)
    return int(sum(c.bytes_sent for name, c in counters.items() if name[:2] == "lo"))


def meet() -> None:
    mx.eval(mx.distributed.all_sum(mx.array(0), stream=mx.cpu))


def measure(call: Callable[[], mx.array], ranks: int) -> list[float]:
    """The medians of bytes sent, peak bytes and milliseconds, after one warm-up."""
    rounds = []
    for _ in range(ROUNDS + 1):
        meet()
        mx.synchronize()
        sent = loopback_bytes()
        meet()
        mx.reset_peak_memory()
        held, start = mx.get_active_memory(), time.perf_counter()
        mx.eval(call())
        milliseconds = 1e3 * (time.perf_counter() - start)
        peak = mx.get_peak_memory() - held
        meet()
        rounds.append(((loopback_bytes() - sent) / ranks, peak, milliseconds))
    return [statistics.median(column) for column in zip(*rounds[1:], strict=True)]


def by_all_sum(x: mx.array, index: mx.array, updates: mx.array) -> mx.array:
    return x + mx.distributed.all_sum(mx.zeros_like(x).at[index].add(updates))


def rows_of_one_rank() -> Iterator[Row]:
    group = mx.distributed.init(strict=True, backend="ring")
    rank, ranks = group.rank(), group.size()
    x, shard = mx.zeros(SLOTS, mx.int64), mx.zeros(SLOTS // ranks, mx.int64)
    mx.eval(x, shard)
    # What the measuring itself sends.
    overhead = measure(lambda: x, ranks)[0]
    for count in UPDATES:
        rng = np.random.default_rng(0)
        every_index = mx.array(rng.integers(0, SLOTS, (ranks, count)))
        every_update = mx.array(rng.integers(0, 2**62, (ranks, count)))
        index, updates = every_index[rank], every_update[rank]
        wanted = scatter_add(x, every_index, every_update)
        own_rows = mx.split(wanted, ranks)[rank]

        forms: dict[str, tuple[Callable[[], mx.array], mx.array]] = {
            "MLX's scatter and `all_sum`": (
                partial(by_all_sum, x, index, updates),
                wanted,
            ),
            "Whole arrays": (partial(scatter, x, index, updates), wanted),
            "`max_updates`": (
                partial(scatter, x, index, updates, max_updates=count),
                wanted,
            ),
            "`sharded_scatter`": (
                partial(sharded_scatter, shard, index, updates, max_updates=count),
                own_rows,
            ),
            "`sharded_get`": (
                partial(sharded_get, own_rows, index, max_updates=count),
                wanted[index],
            ),
        }
        for name, (call, answer) in forms.items():
            if not mx.array_equal(call(), answer):
                sys.exit(f"{name} is wrong on rank {rank}.")
            sent, *rest = measure(call, ranks)
            yield name, count, [sent - overhead, *rest]


def launch(ranks: int) -> list[Row]:
    """Runs this file on each rank, and returns what rank 0 measured."""
    launcher = str(Path(sysconfig.get_path("scripts"), "mlx.launch"))
    program = ["env", sys.executable, __file__, "--rank"]
    output = subprocess.check_output(
        [launcher, "-n", str(ranks), "--", *program], input="", text=True
    )
    return list(json.loads(output))


def main() -> None:
    if sys.argv[1:] == ["--rank"]:
        # On the GPU, MLX's own scatter rejects int64.
        with mx.stream(mx.cpu):
            rows = list(rows_of_one_rank())
        if mx.distributed.init().rank() == 0:
            print(json.dumps(rows))
        return
    start_table(
        f"For each rank: int64 add into {format_count(SLOTS)} slots",
        *("Form", "Updates"),
        *(f"{ranks} ranks: MiB sent, peak MiB, ms" for ranks in RANKS),
    )
    for row in zip(*map(launch, RANKS), strict=True):
        name, count, _ = row[0]
        cells = (
            f"{sent / MIB:.3g}, {peak / MIB:.3g}, {ms:.3g}"
            for *_, (sent, peak, ms) in row
        )
        print_row(name, format_count(count), *cells)


if __name__ == "__main__":
    main()
