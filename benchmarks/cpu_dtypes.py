"""Time the other dtypes, and `get`, on the CPU beside stock MLX."""

import functools
from typing import Any

import mlx.core as mx
import numpy as np
from timing import checked_milliseconds

import mlx_scatter64 as s64

UPDATES = 2**22
SLOTS = 2**16
ROUNDS = 9


def median_milliseconds(
    dtype: mx.Dtype, method: str, width: int, in_order: bool
) -> list[float]:
    """For us and stock MLX, whose results must agree. Nothing here is rounded."""
    rng = np.random.default_rng(0)
    x = mx.array(rng.integers(0, 3, (SLOTS // width, width)), dtype)
    index = mx.array(rng.integers(0, len(x), UPDATES // width, np.int32))
    updates = mx.array(rng.integers(0, 3, (len(index), width)), dtype)

    if method == "multiply":
        updates = mx.where(updates == 0, -1, 1).astype(dtype)

    def run(is_ours: bool) -> mx.array:
        if method == "get":
            result = s64.at(x)[index].get() if is_ours else x[index]
        elif is_ours:
            result = getattr(s64.at(x)[index], method)(updates, deterministic=in_order)
        else:
            result = getattr(x.at[index], method)(updates)
        mx.eval(result)
        return result

    wanted = run(is_ours=False)

    def check(result: Any) -> None:
        assert mx.array_equal(result, wanted)

    runs = [functools.partial(run, is_ours) for is_ours in (True, False)]
    return checked_milliseconds(runs, check, ROUNDS)


def main() -> None:
    mx.set_default_device(mx.cpu)
    print(f"CPU, {UPDATES:,} elements, median of {ROUNDS} in milliseconds")
    row = "{:<40}{:>9}{:>11}{:>14}".format
    print(row("call", "ours", "stock MLX", "stock / ours"))
    calls = [
        (mx.int8, "add", 1),
        (mx.int32, "add", 1),
        (mx.float16, "add", 1),
        (mx.float32, "add", 1),
        (mx.float32, "add", 64),
        (mx.float32, "maximum", 1),
        (mx.float64, "add", 1),
        (mx.float64, "maximum", 1),
        (mx.complex64, "add", 1),
        (mx.complex64, "multiply", 1),
        (mx.int64, "get", 1),
        (mx.float32, "get", 64),
    ]
    ordered = [
        (mx.float32, "add", 1),
        (mx.float32, "add", 64),
        (mx.float64, "add", 1),
        (mx.float64, "multiply", 1),
    ]
    for (dtype, method, width), in_order in [
        *((call, False) for call in calls),
        *((call, True) for call in ordered),
    ]:
        ours, stock = median_milliseconds(dtype, method, width, in_order)
        name = f"{str(dtype).rpartition('.')[2]} {method}"
        name += f", rows of {width}" * (width > 1) + ", deterministic" * in_order
        cells = (f"{t:.1f}" for t in (ours, stock, stock / ours))
        print(row(name, *cells), flush=True)


if __name__ == "__main__":
    main()
