"""The CPU's loop for one index into a vector, which has shortcuts for runs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference import (
    ALL_DTYPES,
    check,
    methods_of,
    to_mlx,
    values_for,
)

pytestmark = [pytest.mark.cpu_only, pytest.mark.usefixtures("cpu")]


@given(data=st.data())
def test_runs_and_stray_indices_in_the_flat_loop(data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    dtype = pick("int64", *ALL_DTYPES)
    method, size = pick(*methods_of(dtype)), pick(1, 40, 40, 2**17 + 1)
    index_dtype = np.dtype(pick("int32", "uint32", "int64", "uint64"))
    count = data.draw(st.integers(100, 900))
    limits = np.iinfo(index_dtype)
    strays = np.array([size, limits.min, limits.max, limits.max // 2 + 1], index_dtype)
    strays = np.append(strays, np.array([-1, -size, -size - 1]).astype(index_dtype))
    index = rng.integers(0, size, count, index_dtype)
    index = np.where(
        rng.random(count) < pick(0, 0.01, 0.5), rng.choice(strays, count), index
    )
    index = np.repeat(index, rng.integers(1, pick(2, 20, 70), count))[:count]
    # A run's two ends can agree while its middle does not.
    index[rng.random(count) < pick(0, 0.03)] = size // 2

    x = values_for(method, rng, size, dtype)
    updates = to_mlx(values_for(method, rng, 2 * count, dtype, per_slot=count))
    updates = pick(updates[:count], updates[::-2], updates[:1])
    check(method, x, index, updates, mode=pick("drop", "clip"))
