"""Time int64 add with int32 indices on the CPU, beside stock MLX and NumPy."""

import functools
from collections.abc import Callable

import mlx.core as mx
import numpy as np
from timing import checked_milliseconds
from workloads import Workload, workloads

import mlx_scatter64 as s64

UPDATES = 2**22
ROUNDS = 9


def median_milliseconds(workload: Workload) -> list[float]:
    """For us, stock MLX and NumPy. Each returns a new array, which is checked."""
    x, index, updates = workload.on_mlx()
    contenders: list[Callable[[], object]] = [
        lambda: np.asarray(s64.at(x)[index].add(updates)),
        lambda: np.asarray(x.at[index].add(updates)),
        workload.with_numpy,
    ]
    check = functools.partial(np.testing.assert_array_equal, workload.with_numpy())
    return checked_milliseconds(contenders, check, ROUNDS)


def main() -> None:
    mx.set_default_device(mx.cpu)
    print(f"CPU, {UPDATES:,} updates, median of {ROUNDS} in milliseconds")
    row = "{:<26}{:>9}{:>11}{:>9}{:>14}".format
    print(row("workload", "ours", "stock MLX", "NumPy", "stock / ours"))
    for workload in workloads(UPDATES, large=True):
        times = median_milliseconds(workload)
        cells = (f"{t:.1f}" for t in (*times, times[1] / times[0]))
        print(row(workload.name, *cells), flush=True)


if __name__ == "__main__":
    main()
