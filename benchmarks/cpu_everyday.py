"""Time twenty ordinary calls on the CPU, beside NumPy, PyTorch and JAX.

Words on the command line pick the rows whose titles contain one of them.
"""

import sys
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

import everyday_calls as calls
import mlx.core as mx
import numpy as np
import torch
from everyday_calls import Call, Data
from peers import time_fastest_calls
from report import Targets, print_row, start_table

from mlx_scatter64._cli.bench.contenders import OURS, evaluated
from mlx_scatter64._cli.bench.timing import Timing

ROUNDS = 11
F32, I64 = "float32", "int64"

# A title, a function of everyday_calls, and its arguments after the data.
Row = tuple[Any, ...]


def on_rows(make: Callable[..., Call], width: int, dtype: str) -> Row:
    shape = f"rows of {width}" if width > 1 else "elements"
    return f"`{make.__name__}`, {dtype} {shape}", make, width, dtype


def masked(share: float, dtype: str) -> Row:
    title = f"`get` of {dtype} through a mask, {share:.1%} true"
    return title, calls.get_masked, share, dtype


def layer(width: int, name: str) -> Row:
    title = f"Graph layer with its gradient, `{name}` on rows of {width}"
    return title, calls.graph_layer, width, name


EVERYDAY: list[Row] = [
    on_rows(calls.segment_sum, 3, I64),
    *(on_rows(calls.segment_sum, width, F32) for width in (3, 12, 96)),
    *(on_rows(calls.segment_sum, 96, dtype) for dtype in ("float16", "bfloat16")),
    on_rows(calls.segment_max, 96, F32),
    on_rows(calls.segment_mean, 96, F32),
    on_rows(calls.segment_argmax, 96, F32),
    on_rows(calls.segment_mean, 1, I64),
    ("`at(x)[i, j].add`, int64", calls.add_at_pairs, I64),
    ("`add` of int32 into int64", calls.add_at, I64, "int32"),
    ('`add` of int64 with `mode="raise"`', calls.add_at, I64, I64, "raise"),
    ("`bincount` of uint8", calls.bincount, "uint8", 256),
    on_rows(calls.get, 1, I64),
    *(masked(share, I64) for share in (0.002, 0.5)),
    ("`add` of int64 from Python lists", calls.add_lists, I64),
    *(layer(48, name) for name in ("sum", "max")),
]
# These show whether the speed-ups hold for other widths, dtypes and sizes.
VARIATIONS: list[Row] = [
    on_rows(calls.segment_sum, 5, "int32"),
    on_rows(calls.segment_sum, 7, "float64"),
    on_rows(calls.segment_sum, 23, F32),
    on_rows(calls.segment_sum, 300, F32),
    on_rows(calls.segment_sum, 20, "float16"),
    on_rows(calls.segment_max, 6, F32),
    on_rows(calls.segment_max, 40, "float16"),
    on_rows(calls.segment_mean, 10, F32),
    on_rows(calls.segment_argmax, 1, F32),
    on_rows(calls.segment_argmax, 19, "float64"),
    ("`at(x)[i, j].add`, float32", calls.add_at_pairs, F32),
    ('`add` of float32 with `mode="raise"`', calls.add_at, F32, F32, "raise"),
    ("`bincount` of int16", calls.bincount, "int16", 3000),
    on_rows(calls.get, 1, F32),
    on_rows(calls.get, 3, F32),
    masked(0.1, F32),
    ("`add` of float32 from Python lists", calls.add_lists, F32),
    layer(20, "max"),
]


def as_floats(result: Any) -> list[Any]:
    def convert(array: Any) -> Any:
        if isinstance(array, mx.array):
            array = array.astype(mx.float64)
        return np.asarray(array.double() if torch.is_tensor(array) else array, float)

    return list(map(convert, result if isinstance(result, tuple) else [result]))


def time_call(call: Call) -> dict[str, Timing]:
    def is_right(result: Any) -> bool:
        # Only a quotient can be rounded.
        pairs = zip(as_floats(result), wanted, strict=True)
        return all(np.allclose(a, b, rtol=1e-6, atol=1e-3) for a, b in pairs)

    ours = [lambda: evaluated(call.ours())]
    ways = {OURS: ours, "NumPy": call.numpy, "PyTorch": call.pytorch, "JAX": call.jax}
    wanted = as_floats([*call.numpy, *call.pytorch][0]())
    return time_fastest_calls({k: v for k, v in ways.items() if v}, is_right, ROUNDS)


def compare(title: str, rows: list[Row], make_data: Callable[[], Data]) -> list[float]:
    """Prints a table, and returns the best peer's time over ours for each row."""
    start_table(title, "Call", "Ours", "Best peer", "Its time", "Speed-up")
    ratios = []
    for name, make, *arguments in rows:
        if any(word in name for word in sys.argv[1:] or [""]):
            # If one row's buffers fill MLX's cache, it keeps none of the next row's.
            mx.clear_cache()
            timings = time_call(make(make_data(), *arguments))
            ours, peer = (
                timings.pop(OURS).median_ms,
                min(timings, key=timings.__getitem__),
            )
            theirs = timings[peer].median_ms
            ratios.append(theirs / ours)
            print_row(name, f"{ours:.2f}", peer, f"{theirs:.2f}", f"{ratios[-1]:.2f}")
    if ratios:
        print_row("Geometric mean", "", "", "", f"{geometric_mean(ratios):.2f}")
    return ratios


def main() -> None:
    mx.set_default_device(mx.cpu)
    ratios = compare(
        "2^21 elements, 10,000 segments and int64 indices, median in ms",
        EVERYDAY,
        partial(Data, 2**21, 10_000),
    )
    compare(
        "3,000,000 elements, 3,000 segments and int32 indices, median in ms",
        VARIATIONS,
        partial(Data, 3_000_000, 3_000, "int32"),
    )
    if len(ratios) == len(EVERYDAY):
        targets, name = Targets(), "Everyday calls: best peer / ours"
        targets.at_least(f"{name}, geometric mean", geometric_mean(ratios), 1.5)
        targets.at_least(f"{name}, worst row", min(ratios), 0.9)
        targets.print()


if __name__ == "__main__":
    main()
