"""Count the work of calls that sort, and of float64 `maximum`, on the simulated GPU.

Run with `python -m metalsim`.
"""

import mlx.core as mx
from gpu_table import count_workload, start_counts

import mlx_scatter64 as s64
from metalsim.bench import UPDATES
from mlx_scatter64._cli.bench.workloads import PATTERNS, make_workload


def main() -> None:
    start_counts()
    patterns = [pattern for pattern in PATTERNS if pattern.rows <= UPDATES]
    for method in ("multiply", "maximum"):
        for pattern in patterns:
            work = make_workload(pattern, UPDATES, method, mx.float64)
            count_workload(f"float64 `{method}`: {pattern}", work)
    for pattern in patterns:
        work = make_workload(pattern, UPDATES)
        result, _ = s64.atomic_add(work.x, work.index, work.updates)
        count_workload(f"int64 `atomic_add`: {pattern}", work, result)


if __name__ == "__main__":
    main()
