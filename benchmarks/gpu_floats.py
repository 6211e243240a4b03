"""Count what float64 add and maximum do on the simulated GPU.

Run with `python -m metalsim`.
"""

import re

import mlx.core as mx
import numpy as np
from workloads import workloads

import metalsim
import mlx_scatter64 as s64
from mlx_scatter64._ext import metal_plan

UPDATES = 2**20


def main() -> None:
    print(f"Simulated GPU, {UPDATES:,} float64 updates, with the operand's copy")
    row = "{:<36}{:>9}{:>9}{:>8}{:>9}{:>11}{:>9}".format
    print(row("", "atomics", "SIMD", "bytes", "scratch", "", "busiest"))
    print(row("workload", *["/update"] * 4, "dispatches", "thread"))
    rng = np.random.default_rng(0)
    for method in ("add", "maximum"):
        for workload in workloads(UPDATES, large=False):
            x, index, updates = workload.on_mlx()
            x, updates = (
                mx.array(rng.random(a.shape), mx.float64) for a in (x, updates)
            )
            update = getattr(s64.at(x)[index], method)
            result = update(updates)
            scratch = sum(map(int, re.findall(r"scratch: (\d+)", metal_plan(result))))
            with metalsim.counters() as c:
                mx.eval(result)
            on_cpu = update(updates, deterministic=True, stream=mx.cpu)
            np.testing.assert_array_equal(np.array(result), np.array(on_cpu))
            cells = (
                f"{c.device_atomics / UPDATES:.4f}",
                *(f"{n / UPDATES:.1f}" for n in (c.simd_ops, c.device_bytes, scratch)),
                c.dispatches,
                c.busiest_thread,
            )
            print(row(f"{method}: {workload.name}", *cells), flush=True)


if __name__ == "__main__":
    main()
