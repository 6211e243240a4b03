"""Measure the CPU backend's overhead per call, scaling and memory."""

from functools import partial

import chains
import mlx.core as mx
import numpy as np
from report import Targets, print_row, start_table

import mlx_scatter64 as s64
from mlx_scatter64._cli.bench.contenders import OURS, evaluated, on_mlx, our_call, ours
from mlx_scatter64._cli.bench.timing import Contender, time_together
from mlx_scatter64._cli.bench.workloads import (
    PATTERNS,
    Pattern,
    Workload,
    make_workload,
)
from mlx_scatter64._ext import thread_limit

UPDATES = 2**22
ROUNDS = 9
MIB = 2**20


def tiny_call(targets: Targets) -> None:
    work = make_workload(Pattern("uniform", 8), 4)
    contenders = [
        ours(work),
        on_mlx("stock", work, lambda: work.x.at[work.index].add(work.updates)),
    ]
    timings = time_together(contenders, 10_001)
    our_time, mlx_time = (1000 * timings[name].median_ms for name in (OURS, "stock"))
    print(f"\n4 updates into 8 slots: ours {our_time:.1f} us, stock {mlx_time:.1f} us")
    targets.at_most("4 updates into 8 slots: ours / stock", our_time / mlx_time, 1.5)


def chained_steps(targets: Targets) -> None:
    def microseconds(pair: list[Contender]) -> list[float]:
        return [1000 * t.median_ms for t in time_together(pair, 101).values()]

    chains.compare_sizes(targets, "step", "us", microseconds)


def masked_add(targets: Targets) -> None:
    start_table(
        "2^21 int64 elements, median in ms",
        *("True elements", "`at(x)[mask].add(1)`", "`mx.where(mask, x, y)`"),
    )
    x, y = mx.arange(2**21, dtype=mx.int64), mx.arange(1, 2**21 + 1, dtype=mx.int64)
    for share in (0.002, 0.5):
        mask = mx.random.bernoulli(share, x.shape, key=mx.random.key(0))
        is_right = partial(np.array_equal, np.array(x + mask))
        calls = {
            OURS: lambda mask=mask: evaluated(s64.at(x)[mask].add(1)),
            "where": lambda mask=mask: evaluated(mx.where(mask, y, x)),
        }
        contenders = [Contender(name, run, is_right) for name, run in calls.items()]
        added, chosen = (t.median_ms for t in time_together(contenders, 31).values())
        print_row(f"{share:.1%}", f"{added:.2f}", f"{chosen:.2f}")
        name = f"An add through a mask, {share:.1%} true: ours / `mx.where`"
        targets.at_most(name, added / chosen, 1.25)


def on_one_thread(work: Workload) -> Contender:
    def call() -> mx.array:
        limit = s64.set_thread_limit(1)
        result = our_call(work)
        mx.eval(result)
        s64.set_thread_limit(limit)
        return result

    return on_mlx("one thread", work, call)


def growth_and_memory(targets: Targets) -> None:
    """Time should be linear in the updates, and scratch memory should be bounded."""
    start_table(
        f"int64 add, median of {ROUNDS}",
        *("Workload", "ns an update", "At 10 times the updates", "On one thread"),
        "MiB beyond the output",
    )
    growth, extra = [], []
    for pattern in PATTERNS:
        work, larger = (make_workload(pattern, n * UPDATES) for n in (1, 10))
        contenders = [ours(work), ours(larger, "larger"), on_one_thread(work)]
        timings = time_together(contenders, ROUNDS).values()
        usual, tenfold, alone = (1e6 * t.median_ms / UPDATES for t in timings)
        growth.append(tenfold / 10 / usual)
        peak = max(chains.extra_bytes(contender.run) for contender in contenders)
        extra.append((peak - work.x.nbytes) / MIB)
        print_row(
            pattern, *(f"{n:.2f}" for n in (usual, tenfold / 10, alone, extra[-1]))
        )
    targets.at_most("Time an update, 10 times the updates / usual", max(growth), 1.3)
    targets.at_most("MiB a thread beyond the output", max(extra) / thread_limit(), 16)


def main() -> None:
    mx.set_default_device(mx.cpu)
    targets = Targets()
    for measure in (tiny_call, chained_steps, masked_add, growth_and_memory):
        measure(targets)
    targets.print()


if __name__ == "__main__":
    main()
