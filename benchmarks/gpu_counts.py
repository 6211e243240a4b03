"""Count the atomics and memory traffic of int64 scatters on the simulated GPU.

Run with `python -m metalsim`.
"""

import dataclasses

import chains
import mlx.core as mx
from report import Targets, print_row, start_table

from metalsim import Counters
from metalsim.bench import UPDATES, count
from mlx_scatter64._cli.bench.contenders import our_call, ours
from mlx_scatter64._cli.bench.workloads import (
    Pattern,
    Workload,
    format_count,
    make_workload,
)
from mlx_scatter64._ext import metal_plan

UNIFORM = Pattern("uniform", 2**16)


class Table:
    """Prints a row for each workload, and keeps the figures that targets need."""

    def __init__(self) -> None:
        self.add_dispatches: list[int] = []
        self.threadgroups: list[int] = []
        start_table(
            f"Simulated GPU, {format_count(UPDATES)} updates, with the operand's copy",
            *("Workload", "Device atomics per update", "Atomics on the hottest word"),
            *("SIMD calls per update", "Device bytes per update"),
            *("Threadgroups", "Dispatches"),
        )

    def row(self, name: str, work: Workload) -> Counters:
        counters = count(ours(work))
        print_row(
            f"`{work.method}`: {name}",
            f"{counters.device_atomics / UPDATES:.4f}",
            f"{counters.hottest_address:,}",
            f"{counters.simd_ops / UPDATES:.2f}",
            f"{counters.device_bytes / UPDATES:.1f}",
            f"{counters.threadgroups:,}",
            counters.dispatches,
        )
        if work.method == "add":
            self.add_dispatches.append(counters.dispatches)
        # Read the threadgroups from the plan. The counter sums over all passes, so a
        # large copy could hide a pass that has too few to fill the GPU.
        plan = metal_plan(our_call(work))
        self.threadgroups += [p.threadgroups for p in plan.passes if p.items == UPDATES]
        return counters

    def pattern(self, pattern: Pattern, method: str = "add") -> Counters:
        return self.row(str(pattern), make_workload(pattern, UPDATES, method))


def contention(targets: Targets) -> None:
    def atomics(name: str, counters: Counters, limit: float) -> None:
        targets.at_most(
            f"Atomics an update: {name}", counters.device_atomics / UPDATES, limit
        )

    table = Table()
    full = table.pattern(UNIFORM)
    atomics("full-range values", full, 2)
    targets.at_most("SIMD calls an update, the same", full.simd_ops / UPDATES, 4)
    work = make_workload(UNIFORM, UPDATES)
    small = dataclasses.replace(work, updates=work.updates & 0xFFFF)
    atomics("values below 2^16", table.row("the same, values below 2^16", small), 1.01)
    atomics("256 slots", table.pattern(Pattern("uniform", 256)), 0.1)
    atomics("one slot", table.pattern(Pattern("uniform", 1)), 0.01)
    runs = dataclasses.replace(work, index=mx.arange(UPDATES) // 64)
    atomics("sorted runs of 64", table.row("sorted runs of 64, no hint", runs), 0.15)
    table.pattern(Pattern("sorted", 2**16))
    zipf = Pattern("Zipf", 2**20)
    hottest = table.pattern(zipf).hottest_address
    targets.at_most("Zipf: hottest word / updates", hottest / UPDATES, 1 / 25)
    table.pattern(Pattern("uniform", 2**15, 64))
    atomics("`maximum`", table.pattern(Pattern("uniform", 2**14), "maximum"), 0.5)
    for method in ("set", "multiply"):
        table.pattern(zipf, method)
    targets.at_most("Dispatches of an `add`", max(table.add_dispatches), 2)
    targets.at_least(
        "Threadgroups of a pass over the updates", min(table.threadgroups), 64
    )


def chained_steps(targets: Targets) -> None:
    chains.compare_sizes(
        targets,
        "bytes",
        "Device bytes",
        lambda pair: [count(chain).device_bytes for chain in pair],
    )


def main() -> None:
    targets = Targets()
    for measure in (contention, chained_steps):
        measure(targets)
    targets.print()


if __name__ == "__main__":
    main()
