"""Time Keras on MLX, with and without the patch."""

import contextlib
import os
import statistics
import timeit
from collections.abc import Callable
from typing import Any

os.environ["KERAS_BACKEND"] = "mlx"

import keras
import mlx.core as mx
import numpy as np
from keras import ops
from report import print_row, start_table

import mlx_scatter64 as s64

ROUNDS = 15
UPDATES = 2**22
SLOTS = 2**16
Call = Callable[[], object]


def workloads() -> dict[str, tuple[Call, int]]:
    """Each with its calls in a round. Unpatched, the int64 data become int32 here."""
    rng = np.random.default_rng(0)
    ids = ops.array(rng.integers(0, SLOTS, UPDATES))
    values = ops.array(rng.integers(0, 2**40, UPDATES))
    table, square = values[:SLOTS], values[:SLOTS].reshape(256, 256)
    tiny, tokens = ops.ones(8), rng.integers(0, 1000, (64, 32))
    model = keras.Sequential(
        [
            keras.layers.Embedding(1000, 32),
            keras.layers.GlobalAveragePooling1D(),
            keras.layers.Dense(10, "softmax"),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy", jit_compile=False)

    def update(reduction: str | None) -> Any:
        return ops.scatter_update(table, ids[:, None], values, reduction)

    return {
        "`scatter`": (lambda: ops.scatter(ids[:, None], values, (SLOTS,)), 1),
        "`scatter_update`": (lambda: update(None), 1),
        '`scatter_update`, "max"': (lambda: update("max"), 1),
        "`segment_sum`": (lambda: ops.segment_sum(values, ids, SLOTS), 1),
        "`bincount` with weights": (lambda: ops.bincount(ids, values), 1),
        "`matmul`, 256 by 256": (lambda: ops.matmul(square, square), 1),
        "`add` of 8 floats": (lambda: ops.add(tiny, tiny), 300),
        "`add` of 8 integers": (lambda: ops.add(values[:8], 1), 300),
        "An uncompiled training step": (
            lambda: model.train_on_batch(tokens, tokens[:, 0] % 10),
            10,
        ),
    }


def milliseconds(call: Call, count: int, is_patched: bool) -> float:
    with s64.keras.patch() if is_patched else contextlib.nullcontext():
        return 1e3 * timeit.timeit(lambda: mx.eval(call()), number=count) / count


def main() -> None:
    stock = workloads()
    with s64.keras.patch():
        patched = workloads()
    start_table(
        f"{mx.default_device()}, call and evaluation, median in milliseconds",
        *("Call", "Stock, in 32 bits", "Patched", "Speed-up"),
    )
    for name in stock:
        # In turn, so that a change in the machine's load reaches both alike.
        rounds = [
            (milliseconds(*stock[name], False), milliseconds(*patched[name], True))
            for _ in range(ROUNDS)
        ]
        before, after = map(statistics.median, zip(*rounds, strict=True))
        print_row(name, f"{before:.3g}", f"{after:.3g}", f"{before / after:.2f}")


if __name__ == "__main__":
    main()
