"""What `argsort` and `repeat` must give, from NumPy."""

import numpy as np

import mlx_scatter64 as s64
from keys import extremes
from reference import INEXACT, assert_same, assert_same_bits, to_mlx


def edge_values(dtype):
    """For floats: both zeros, subnormals, infinities, and NaNs of both signs."""
    if dtype not in INEXACT:
        return extremes(dtype)
    bits = f"u{np.dtype(dtype).itemsize}"
    one, infinity = np.array([1, np.inf], dtype).view(bits).tolist()
    sign = 1 << 8 * np.dtype(dtype).itemsize - 1
    magnitudes = [0, 1, 2, one, one + 1, infinity - 1, infinity, infinity + 1, sign - 1]
    return np.array([m | s for m in magnitudes for s in (0, sign)], bits).view(dtype)


def stable_order(keys, descending=False):
    """`keys` is a NumPy vector or matrix, or a tuple of vectors."""
    columns = keys if isinstance(keys, tuple) else np.atleast_2d(keys.T)
    directions = np.broadcast_to(descending, len(columns))
    ascending = []
    for column, descends in zip(columns, directions, strict=True):
        if column.dtype.name in INEXACT:
            with np.errstate(invalid="ignore"):
                ascending.append(column.astype(float) * (-1 if descends else 1))
        else:
            ascending.append(~column if descends else column)
    return np.lexsort(ascending[::-1]).astype(np.int32)


def check_argsort(keys, descending=False):
    assert_same(s64.argsort(to_mlx(keys), descending), stable_order(keys, descending))


def repeated(x, counts, size=None, axis=0, fill_value=0):
    """With a size, the counts may be negative or add up to anything."""
    if size is None:
        return np.repeat(x, np.asarray(counts).astype(np.int64), axis)
    lengths = np.broadcast_to(counts, x.shape[axis]).astype(float).clip(0, size)
    rows = np.searchsorted(lengths.cumsum(), np.arange(size), side="right")
    shape = list(x.shape)
    shape[axis] = 1
    return np.concatenate([x, np.full(shape, fill_value, x.dtype)], axis).take(
        rows, axis
    )


def check_repeat(x, counts, *options):
    found = s64.repeat(to_mlx(x), to_mlx(counts), *options)
    assert_same_bits(found, repeated(x, counts, *options))
