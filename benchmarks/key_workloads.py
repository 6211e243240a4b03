"""The int64 keys that the benchmarks of `group` and `lookup` use."""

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
