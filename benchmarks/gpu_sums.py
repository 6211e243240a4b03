"""Count the work of float sums on the simulated GPU. Run with `python -m metalsim`."""

from typing import NamedTuple

import mlx.core as mx
import numpy as np
from gpu_table import count_row, start_counts
from report import Targets

import metalsim
import mlx_scatter64 as s64
from metalsim.bench import UPDATES
from mlx_scatter64._cli.bench.workloads import Pattern, format_count, make_workload

UNIFORM, ZIPF = Pattern("uniform", 2**16), Pattern("Zipf", 2**20)
ROWS = Pattern("uniform", 2**10, 64)
# The float64 targets hold from this many updates, with this many for each slot.
FEWEST_UPDATES, FEWEST_PER_SLOT = 2**17, 16


class Sum(NamedTuple):
    dtype: mx.Dtype
    pattern: Pattern
    updates: int = UPDATES

    def __str__(self) -> str:
        dtype = str(self.dtype).rpartition(".")[2]
        size = f", {format_count(self.updates)} updates" * (self.updates != UPDATES)
        return f"{dtype} `add`: {self.pattern}{size}"

    def measure(self) -> metalsim.Counters:
        """Prints a row of counts, and checks the result."""
        work = make_workload(self.pattern, self.updates)
        # The work of a fixed-point sum depends on the bits of its terms.
        normal = np.random.default_rng(0).normal(size=work.updates.shape)
        x = mx.array(np.zeros(work.x.shape), self.dtype)
        updates = mx.array(normal, self.dtype)
        result = s64.scatter_add(x, work.index, updates)
        counters = count_row(str(self), result, self.updates)
        wanted = np.zeros(x.shape)
        np.add.at(
            wanted,
            np.array(work.index),
            np.array(updates.astype(mx.float64, stream=mx.cpu)),
        )
        tolerance = max(mx.finfo(self.dtype).eps, 1e-5 if x.itemsize < 8 else 1e-10)
        np.testing.assert_allclose(
            result.astype(mx.float64, stream=mx.cpu), wanted, tolerance, tolerance
        )
        return counters


SUMS = [
    Sum(mx.float64, UNIFORM),
    Sum(mx.float64, Pattern("uniform", 2**13), FEWEST_UPDATES),
    Sum(mx.float64, Pattern("uniform", 256)),
    Sum(mx.float64, Pattern("uniform", 1)),
    Sum(mx.float64, Pattern("sorted", 2**16)),
    Sum(mx.float64, Pattern("Zipf", 2**16)),
    Sum(mx.float64, ROWS),
    Sum(mx.float64, ZIPF),
    Sum(mx.float64, Pattern("uniform", 2**15, 64)),
    *(
        Sum(dtype, pattern)
        for dtype in (mx.float32, mx.float16, mx.bfloat16)
        for pattern in (UNIFORM, ROWS)
    ),
    Sum(mx.float16, Pattern("uniform", 2**17, 64)),
]


def main() -> None:
    start_counts()
    dispatches, device_bytes, hottest = [], [], []
    for call in SUMS:
        counters = call.measure()
        hottest.append(counters.hottest_address / call.updates)
        slots = call.pattern.rows * call.pattern.width
        if call.dtype == mx.float64 and call.updates >= FEWEST_PER_SLOT * slots:
            dispatches.append(counters.dispatches)
            device_bytes.append(counters.device_bytes / call.updates)
    targets = Targets()
    dense = f"float64 `add`, {FEWEST_PER_SLOT} or more updates a slot"
    targets.at_most(f"{dense}: dispatches", max(dispatches), 6)
    targets.at_most(f"{dense}: device bytes an update", max(device_bytes), 90)
    targets.at_most("Float sums: hottest word / updates", max(hottest), 1 / 16)
    targets.print()


if __name__ == "__main__":
    main()
