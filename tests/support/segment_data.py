"""Inputs and answers that the tests of the segment ops share."""

import numpy as np
from hypothesis import strategies as st

SHAPES = st.sampled_from([(0,), (1,), (45,), (45, 3), (45, 2, 2)])
SEEDS = st.integers(0, 2**32)


def by_segment(function, data, ids, count, empty, dtype):
    """`function(rows, row_numbers)` for each segment, or `empty` if it has no row."""
    result = np.full((count, *data.shape[1:]), empty, dtype)
    for segment in set(ids.tolist()) & set(range(count)):
        result[segment] = function(data[ids == segment], np.flatnonzero(ids == segment))
    return result
