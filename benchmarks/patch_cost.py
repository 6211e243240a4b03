"""Time the overhead that `patch()` adds to tiny calls that MLX can do by itself."""

from collections.abc import Callable

import mlx.core as mx
from patching import median_seconds
from report import print_row, start_table

import mlx_scatter64 as s64

CALLS = 100
ROUNDS = 301
MAX_RATIO = 1.1


def main() -> None:
    x, index, updates = mx.zeros(8), mx.array([1, 3, 4, 7]), mx.ones(4)
    target, wide = mx.zeros(8), mx.zeros(8, mx.int64)

    def assign(where: mx.array | slice) -> mx.array:
        target[where] = updates
        return target

    calls: dict[str, Callable[[], mx.array]] = {
        "x.at[i].add(v)": lambda: x.at[index].add(updates),
        "x.at[:4].add(v)": lambda: x.at[:4].add(updates),
        "x[i] = v": lambda: assign(index),
        "x[:4] = v": lambda: assign(slice(4)),
        "x[0]": lambda: x[0],
        "x[i]": lambda: x[index],
        "x[i], int64": lambda: wide[index],
        "mx.take": lambda: mx.take(x, index),
        "mx.take_along_axis": lambda: mx.take_along_axis(x, index, 0),
        "mx.put_along_axis": lambda: mx.put_along_axis(x, index, updates, 0),
        "mx.eye": lambda: mx.eye(3),
        "mx.identity": lambda: mx.identity(3),
        "mx.diag": lambda: mx.diag(updates),
        "mx.sort": lambda: mx.sort(updates),
    }
    start_table(
        f"{mx.default_device()}, call and evaluation, median in microseconds",
        *("Call", "Stock", "Patched", "Ratio", f"At most {MAX_RATIO}"),
    )
    for name, call in calls.items():
        seconds = median_seconds(call, call, s64.patch, CALLS, ROUNDS)
        unpatched, patched = (1e6 * time for time in seconds)
        ratio = patched / unpatched
        verdict = "met" if ratio <= MAX_RATIO else "MISSED"
        print_row(
            f"`{name}`", f"{unpatched:.1f}", f"{patched:.1f}", f"{ratio:.3f}", verdict
        )


if __name__ == "__main__":
    main()
