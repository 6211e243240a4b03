"""Time the narrower dtypes, and `get`, on the CPU beside stock MLX."""

import functools
from typing import Any

import mlx.core as mx
import numpy as np
from timing import checked_milliseconds

import mlx_scatter64 as s64

UPDATES = 2**22
SLOTS = 2**16
ROUNDS = 9


def median_milliseconds(dtype: mx.Dtype, method: str, width: int) -> list[float]:
    """For us and stock MLX, whose results must agree. No sum here is rounded."""
    rng = np.random.default_rng(0)
    x = mx.array(rng.integers(0, 3, (SLOTS // width, width)), dtype)
    index = mx.array(rng.integers(0, len(x), UPDATES // width, np.int32))
    updates = mx.array(rng.integers(0, 3, (len(index), width)), dtype)

    def run(is_ours: bool) -> mx.array:
        if method == "get":
            result = s64.at(x)[index].get() if is_ours else x[index]
        else:
            result = getattr((s64.at(x) if is_ours else x.at)[index], method)(updates)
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
    row = "{:<30}{:>9}{:>11}{:>14}".format
    print(row("call", "ours", "stock MLX", "stock / ours"))
    for dtype, method, width in [
        (mx.int8, "add", 1),
        (mx.int32, "add", 1),
        (mx.float16, "add", 1),
        (mx.float32, "add", 1),
        (mx.float32, "add", 64),
        (mx.float32, "maximum", 1),
        (mx.int64, "get", 1),
        (mx.float32, "get", 64),
    ]:
        ours, stock = median_milliseconds(dtype, method, width)
        name = f"{str(dtype).rpartition('.')[2]} {method}"
        name += f", rows of {width}" * (width > 1)
        cells = (f"{t:.1f}" for t in (ours, stock, stock / ours))
        print(row(name, *cells), flush=True)


if __name__ == "__main__":
    main()
