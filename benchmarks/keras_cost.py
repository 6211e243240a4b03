"""Time Keras on MLX, with and without the patch."""

import os
from typing import Any

os.environ["KERAS_BACKEND"] = "mlx"

import keras
import mlx.core as mx
import numpy as np
from keras import ops
from patching import Call, median_seconds
from report import print_row, start_table

import mlx_scatter64 as s64

ROUNDS = 15
UPDATES = 2**22
SLOTS = 2**16


def workloads() -> dict[str, tuple[Call, int]]:
    """Each call by its name, with how many times a round repeats it.

    Without the patch, Keras narrows the int64 inputs to int32 as they are made here.
    """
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


def main() -> None:
    unpatched = workloads()
    with s64.keras.patch():
        patched = workloads()
    start_table(
        f"{mx.default_device()}, call and evaluation, median in milliseconds",
        *("Call", "Stock, in 32 bits", "Patched", "Speed-up"),
    )
    for name, (call, count) in unpatched.items():
        seconds = median_seconds(call, patched[name][0], s64.keras.patch, count, ROUNDS)
        before, after = (1e3 * time for time in seconds)
        print_row(name, f"{before:.3g}", f"{after:.3g}", f"{before / after:.2f}")


if __name__ == "__main__":
    main()
