"""The data for the benchmarks of `group`, `lookup`, `argsort` and `repeat`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.int64]

# How many values the keys are drawn from.
DISTINCT = (100, 2**16, 2**21)


def random_keys(rows: int, distinct: int) -> Column:
    rng = np.random.default_rng(0)
    return rng.choice(rng.integers(-(2**63), 2**63, distinct), rows)


def regular_keys(rows: int, distinct: int) -> dict[str, Column]:
    """Keys in patterns that defeat a weak hash, and random ones to compare with."""
    draws = np.random.default_rng(0).integers(distinct, size=rows)
    return {
        "random": random_keys(rows, distinct),
        "consecutive": draws,
        "multiples of 2^40": draws << 40,
        "only the high word differs": draws << 32 | 12345,
        "equal halves": draws << 32 | draws,
    }


def nearly_sorted(rng: np.random.Generator, rows: int, share: float) -> Column:
    """Ascending, except that `share` of the keys are drawn from anywhere."""
    keys = 1000 * np.arange(rows)
    return np.where(rng.random(rows) < share, rng.permutation(keys), keys)


Draw = Callable[[np.random.Generator, int], Any]

# Each gives the columns of that many keys.
SORTS: dict[str, Draw] = {
    "random int64": lambda rng, n: (rng.integers(-(2**63), 2**63, n),),
    "int64 below 1,000": lambda rng, n: (rng.integers(1000, size=n),),
    "float32": lambda rng, n: (rng.standard_normal(n, np.float32),),
    "sorted but for 1%": lambda rng, n: (nearly_sorted(rng, n, 0.01),),
    "2^16 int32 ids, then float32": lambda rng, n: (
        rng.integers(2**16, size=n, dtype=np.int32),
        rng.standard_normal(n, np.float32),
    ),
}
OTHER_SORTS: dict[str, Draw] = {
    "float64": lambda rng, n: (rng.standard_normal(n),),
    "int16": lambda rng, n: (rng.integers(2**15, size=n, dtype=np.int16),),
    "100 hashes": lambda rng, n: (random_keys(n, 100),),
    "2^16 hashes, then float32": lambda rng, n: (
        random_keys(n, 2**16),
        rng.standard_normal(n, np.float32),
    ),
    "each up to 10 places from its own": lambda rng, n: (
        1000 * np.arange(n) + rng.integers(10_000, size=n),
    ),
    "sorted but for 0.001%": lambda rng, n: (nearly_sorted(rng, n, 1e-5),),
    "sorted": lambda rng, n: (np.arange(n),),
}
# Each gives counts that add up to about that many.
REPEATS: dict[str, Draw] = {
    "all 1": lambda rng, n: np.ones(n, np.int64),
    "0 to 2": lambda rng, n: rng.integers(3, size=n),
    "0 to 8": lambda rng, n: rng.integers(9, size=n // 4),
    "0 to 2,000": lambda rng, n: rng.integers(2001, size=n // 1000),
    "one huge": lambda rng, n: np.array([1, n - 2, 1]),
}
