"""Count what int64 add with int32 indices does on the simulated GPU.

Run with `python -m metalsim`. The seconds are the simulator's, not a GPU's.
"""

import time

import mlx.core as mx
import numpy as np
from workloads import workloads

import metalsim
import mlx_scatter64 as s64

UPDATES = 2**20


def main() -> None:
    print(f"Simulated GPU, {UPDATES:,} updates; counts include copying the operand")
    row = "{:<26}{:>9}{:>9}{:>8}{:>10}{:>8}{:>11}".format
    print(row("", "atomics", "SIMD", "bytes", "hottest", "thread-", "simulator"))
    print(row("workload", "/update", "/update", "/update", "word", "groups", "seconds"))
    for workload in workloads(UPDATES, large=False):
        x, index, updates = workload.on_mlx()
        # The first run compiles the kernels.
        mx.eval(s64.at(x)[index].add(updates))
        with metalsim.counters() as c:
            start = time.perf_counter()
            result = np.array(s64.at(x)[index].add(updates))
            seconds = time.perf_counter() - start
        np.testing.assert_array_equal(result, workload.with_numpy())
        cells = (
            f"{c.device_atomics / UPDATES:.4f}",
            f"{c.simd_ops / UPDATES:.2f}",
            f"{c.device_bytes / UPDATES:.1f}",
            c.hottest_address,
            c.threadgroups,
            f"{seconds:.1f}",
        )
        print(row(workload.name, *cells), flush=True)


if __name__ == "__main__":
    main()
