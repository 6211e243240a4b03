"""Count what float64 add and maximum do on the simulated GPU.

Run with `python -m metalsim`.
"""

import re

import mlx.core as mx
from report import print_row, start_table

from metalsim.bench import UPDATES, count
from mlx_scatter64._bench.contenders import our_call, ours
from mlx_scatter64._bench.workloads import PATTERNS, make_workload, power
from mlx_scatter64._ext import metal_plan


def main() -> None:
    start_table(
        f"Simulated GPU, {power(UPDATES)} float64 updates, with the operand's copy",
        *("Workload", "Device atomics per update", "SIMD calls per update"),
        *("Device bytes per update", "Scratch bytes per update"),
        *("Dispatches", "Busiest thread"),
    )
    for method in ("add", "maximum"):
        for pattern in (p for p in PATTERNS if p.rows <= UPDATES):
            work = make_workload(pattern, UPDATES, method, mx.float64)
            plan = metal_plan(our_call(work))
            scratch = sum(map(int, re.findall(r"scratch: (\d+)", plan)))
            c = count(ours(work))
            print_row(
                f"`{method}`: {pattern}",
                f"{c.device_atomics / UPDATES:.3f}",
                *(f"{n / UPDATES:.1f}" for n in (c.simd_ops, c.device_bytes, scratch)),
                c.dispatches,
                c.busiest_thread,
            )


if __name__ == "__main__":
    main()
