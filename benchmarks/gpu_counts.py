"""Count the atomics and memory traffic of int64 scatters on the simulated GPU.

Run with `python -m metalsim`.
"""

from dataclasses import replace

import chains
import mlx.core as mx
from gpu_table import count_workload, start_counts
from report import Targets

from metalsim import Counters
from metalsim.bench import UPDATES, count
from mlx_scatter64._cli.bench.workloads import Pattern, make_workload

UNIFORM, ZIPF = Pattern("uniform", 2**16), Pattern("Zipf", 2**20)


def count_pattern(pattern: Pattern, method: str = "add") -> Counters:
    work = make_workload(pattern, UPDATES, method)
    return count_workload(f"`{method}`: {pattern}", work)


def contention(targets: Targets) -> None:
    def atomics(name: str, counters: Counters, limit: float) -> None:
        share = counters.device_atomics / UPDATES
        targets.at_most(f"Atomics an update: {name}", share, limit)

    start_counts()
    full = count_pattern(UNIFORM)
    atomics("full-range values", full, 2)
    targets.at_most("SIMD calls an update, the same", full.simd_ops / UPDATES, 4)
    work = make_workload(UNIFORM, UPDATES)
    for name, limit, changed in [
        ("values below 2^16", 1.01, replace(work, updates=work.updates & 0xFFFF)),
        ("sorted runs of 64", 0.15, replace(work, index=mx.arange(UPDATES) // 64)),
    ]:
        atomics(name, count_workload(f"`add`: {name}", changed), limit)
    atomics("256 slots", count_pattern(Pattern("uniform", 256)), 0.1)
    atomics("one slot", count_pattern(Pattern("uniform", 1)), 0.01)
    count_pattern(Pattern("sorted", 2**16))
    hottest = count_pattern(ZIPF).hottest_address
    targets.at_most("Zipf: hottest word / updates", hottest / UPDATES, 1 / 25)
    count_pattern(Pattern("uniform", 2**15, 64))
    atomics("`maximum`", count_pattern(Pattern("uniform", 2**14), "maximum"), 0.5)
    for method in ("set", "multiply"):
        count_pattern(ZIPF, method)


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
