"""Time dtypes other than int64, and `get`, on the CPU beside MLX's own ops."""

import mlx.core as mx
from report import print_row, start_table

import mlx_scatter64 as s64
from mlx_scatter64._cli.bench.contenders import on_mlx, ours, stock
from mlx_scatter64._cli.bench.timing import Contender, time_together
from mlx_scatter64._cli.bench.workloads import Pattern, format_count, make_workload

UPDATES = 2**22
SLOTS = 2**16
ROUNDS = 9
# The dtype, the method, the row's width, and whether it is deterministic.
CALLS = [
    (mx.int8, "add", 1, False),
    (mx.int32, "add", 1, False),
    (mx.float16, "add", 1, False),
    (mx.float32, "maximum", 1, False),
    (mx.float64, "maximum", 1, False),
    (mx.complex64, "add", 1, False),
    (mx.complex64, "multiply", 1, False),
    (mx.bfloat16, "multiply", 1, False),
    (mx.int64, "get", 1, False),
    (mx.float32, "get", 64, False),
    (mx.float32, "add", 1, True),
    (mx.float32, "add", 64, True),
    (mx.float64, "add", 1, True),
    (mx.float64, "multiply", 1, True),
]


def contenders(
    dtype: mx.Dtype, method: str, width: int, deterministic: bool
) -> list[Contender]:
    work = make_workload(
        Pattern("uniform", SLOTS // width, width), UPDATES, method, dtype
    )
    if method != "get":
        return [ours(work, deterministic=deterministic), stock("stock", work, mx.cpu)]
    work.wanted = work.x[work.index]
    return [
        on_mlx("ours", work, lambda: s64.at(work.x)[work.index].get()),
        on_mlx("stock", work, lambda: work.x[work.index]),
    ]


def main() -> None:
    mx.set_default_device(mx.cpu)
    start_table(
        f"{format_count(UPDATES)} elements, {format_count(SLOTS)} slots: "
        f"median of {ROUNDS} in ms",
        *("Call", "Ours", "Stock MLX", "Stock / ours"),
    )
    for dtype, method, width, deterministic in CALLS:
        timings = time_together(contenders(dtype, method, width, deterministic), ROUNDS)
        our_time, mlx_time = (timing.median_ms for timing in timings.values())
        name = f"{str(dtype).rpartition('.')[2]} `{method}`"
        name += f", rows of {width}" * (width > 1) + ", deterministic" * deterministic
        print_row(
            name, *(f"{n:.1f}" for n in (our_time, mlx_time, mlx_time / our_time))
        )


if __name__ == "__main__":
    main()
