"""Train a Keras model that keeps exact 64-bit statistics of its hashed features.

Events have a 64-bit key, a size in bytes and a time in nanoseconds. One layer tallies
them per bucket during `fit`. The model is then saved, loaded, and checked with NumPy.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

os.environ.setdefault("KERAS_BACKEND", "mlx")

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

import mlx_scatter64

BUCKETS = 61
CLASSES = 3
EPOCHS = 3
Column = NDArray[np.int64]


@keras.saving.register_keras_serializable("example")
class FeatureStats(keras.layers.Layer):  # type: ignore[misc]
    """Hashes keys to buckets. In training, it also tallies each bucket's events."""

    def __init__(self, buckets: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.buckets = buckets

    def build(self, input_shape: object) -> None:
        self.events, self.bytes, self.last_seen = (
            self.add_weight(
                (self.buckets,), "zeros", "int64", trainable=False, name=name
            )
            for name in ("events", "bytes", "last_seen")
        )

    def call(self, inputs: dict[str, Any], training: bool = False) -> Any:
        bucket = ops.mod(inputs["key"], self.buckets)
        if training:
            for table, values, reduction in [
                (self.events, ops.ones_like(bucket), "add"),
                (self.bytes, inputs["size"], "add"),
                (self.last_seen, inputs["time"], "max"),
            ]:
                slots = bucket[:, None]
                table.assign(ops.scatter_update(table, slots, values, reduction))
        return bucket


def make_events(count: int) -> tuple[dict[str, Column], Column]:
    rng = np.random.default_rng(0)
    events = {
        "key": rng.integers(0, 2**63, count),
        "size": rng.integers(0, 2**34, count),
        "time": 1_800_000_000 * 10**9 + rng.integers(0, 86_400 * 10**9, count),
    }
    # The label depends on all 64 bits of the key, so 32-bit keys could not predict it.
    return events, events["key"] % BUCKETS % CLASSES


def make_model(events: dict[str, Column]) -> Any:
    inputs = {name: keras.Input((), dtype="int64", name=name) for name in events}
    bucket = FeatureStats(BUCKETS, name="stats")(inputs)
    model = keras.Model(inputs, keras.layers.Embedding(BUCKETS, CLASSES)(bucket))
    model.compile(
        keras.optimizers.SGD(1.0),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    )
    return model


def tally_with_numpy(events: dict[str, Column]) -> dict[str, Column]:
    bucket = events["key"] % BUCKETS
    counts, sizes, times = np.zeros((3, BUCKETS), np.int64)
    np.add.at(counts, bucket, EPOCHS)
    np.add.at(sizes, bucket, events["size"] * EPOCHS)
    np.maximum.at(times, bucket, events["time"])
    return {"events": counts, "bytes": sizes, "last_seen": times}


def main() -> None:
    mlx_scatter64.keras.patch()
    keras.utils.set_random_seed(0)
    events, labels = make_events(1024)
    model = make_model(events)
    model.fit(events, labels, batch_size=128, epochs=EPOCHS, verbose=0)

    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "stats.keras"))
        loaded = keras.saving.load_model(Path(folder, "stats.keras"))

    guesses = loaded.predict(events, batch_size=128, verbose=0).argmax(axis=1)
    print(f"Accuracy after loading: {np.mean(guesses == labels):.0%}")
    for name, wanted in tally_with_numpy(events).items():
        got = getattr(loaded.get_layer("stats"), name).numpy()
        print(f"{name:>9} of bucket 0: {got[0]:,} ({got.dtype})")
        if not np.array_equal(got, wanted):
            sys.exit(f"{name} differs from NumPy's.")
    print("All results match NumPy bit for bit.")


if __name__ == "__main__":
    main()
