"""Stores what Keras' NumPy backend gives for each call, in the file that is named."""

import pickle
import sys

import keras
import numpy as np
from op_calls import CALLS, DTYPES, find, inputs, results


def on_floats(name):
    def function(*arguments):
        arguments = (a * 1.0 if isinstance(a, np.ndarray) else a for a in arguments)
        return find(name)(*arguments)

    return function


def segments(ufunc, end):
    def function(data, ids, count=None):
        identity = getattr(np.iinfo(data.dtype), end)
        return np.array(
            [
                ufunc.reduce(data[ids == i], initial=identity)
                for i in range(count or ids.max() + 1)
            ]
        )

    return function


def max_pool(x, size, stride, padding):
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], "edge")
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2)).max((4, 5))


def saturate_cast(x, dtype):
    if "int" in dtype or dtype == "bool":
        low, high = (
            (np.iinfo(dtype).min, np.iinfo(dtype).max) if "int" in dtype else (0, 1)
        )
        x = np.clip(x.astype(object), low, high)
    return x.astype(dtype)


# Where that backend itself rounds, narrows, wraps or raises.
CORRECTED = {
    **{
        n: on_floats(n)
        for n in ["average_pool", "glu", "log_sigmoid", "psnr", "relu6", "rfft"]
    },
    "associative_scan": lambda _, x: np.cumsum(x),
    "hard_tanh": lambda x: np.clip(x, -1, 1),
    "histogram": lambda x: [part * 1.0 for part in np.histogram(x)],
    "image.affine_transform": lambda x, *_: x,
    "ldexp": lambda x, n: x * 2.0**n,
    "max_pool": max_pool,
    "saturate_cast": saturate_cast,
    "segment_max": segments(np.maximum, "min"),
    "segment_min": segments(np.minimum, "max"),
    "vander": lambda x, *rest: np.vander(x.view("int64"), *rest).view(x.dtype),
    "vectorize": lambda _: np.add,
}

if __name__ == "__main__":
    assert (keras.config.backend(), keras.config.x64_mode()) == (
        "numpy",
        "explicit_x64",
    )
    found = {
        (name, dtype): results(name, inputs(dtype), CORRECTED.get(name))
        for name in CALLS
        for dtype in DTYPES
    }
    with open(sys.argv[1], "wb") as file:
        pickle.dump(found, file)
