"""Count the work of calls that sort, and of float64 `maximum`, on the simulated GPU.

Run with `python -m metalsim`.
"""

from collections.abc import Callable
from functools import partial

import mlx.core as mx
from report import print_row, start_table

import mlx_scatter64 as s64
from metalsim.bench import UPDATES, count
from mlx_scatter64._cli.bench.contenders import on_mlx, our_call
from mlx_scatter64._cli.bench.workloads import (
    PATTERNS,
    Workload,
    format_count,
    make_workload,
)
from mlx_scatter64._ext import metal_plan


def atomic_add(work: Workload) -> mx.array:
    return s64.atomic_add(work.x, work.index, work.updates)[0]


CALLS: list[tuple[str, mx.Dtype, str, Callable[[Workload], mx.array]]] = [
    ("float64 `multiply`", mx.float64, "multiply", our_call),
    ("float64 `maximum`", mx.float64, "maximum", our_call),
    ("int64 `atomic_add`", mx.int64, "add", atomic_add),
]


def main() -> None:
    start_table(
        f"Simulated GPU, {format_count(UPDATES)} updates, with the operand's copy",
        *("Workload", "Device atomics per update", "SIMD calls per update"),
        *("Device bytes per update", "Scratch bytes per update"),
        *("Dispatches", "Busiest thread"),
    )
    for name, dtype, method, call in CALLS:
        for pattern in (p for p in PATTERNS if p.rows <= UPDATES):
            work = make_workload(pattern, UPDATES, method, dtype)
            plan = metal_plan(call(work))
            scratch = sum(plan.scratch_bytes)
            counters = count(on_mlx(name, work, partial(call, work)))
            print_row(
                f"{name}: {pattern}",
                f"{counters.device_atomics / UPDATES:.3f}",
                *(
                    f"{n / UPDATES:.1f}"
                    for n in (counters.simd_ops, counters.device_bytes, scratch)
                ),
                counters.dispatches,
                counters.busiest_thread,
            )


if __name__ == "__main__":
    main()
