"""`bincount`, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlx_scatter64 as s64
from reference import (
    ALL_DTYPES,
    INDEX_DTYPES,
    INEXACT,
    assert_same,
    full_range,
    to_mlx,
    values_for,
)
from segment_data import SEEDS

pytestmark = pytest.mark.usefixtures("stream")


@given(
    size=st.sampled_from([0, 1, 300]),
    dtype=st.sampled_from(["bool", *INDEX_DTYPES]),
    weight_dtype=st.sampled_from([None, *ALL_DTYPES]),
    minlength=st.sampled_from([0, 12]),
    length=st.sampled_from([None, 0, 5, 20]),
    seed=SEEDS,
)
def test_bincount(size, dtype, weight_dtype, minlength, length, seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 9, size).astype(dtype)
    weights = weight_dtype and values_for("add", rng, size, weight_dtype, 40)
    kept = weight_dtype in (*INEXACT, "uint64")
    wanted = np.zeros(20, weight_dtype if kept else "int64")
    np.add.at(
        wanted, x.astype(int), 1 if weights is None else weights.astype(wanted.dtype)
    )
    count = (
        len(np.bincount(x.astype(int), minlength=minlength))
        if length is None
        else length
    )
    assert_same(s64.bincount(*to_mlx((x, weights)), minlength, length), wanted[:count])


def test_bincount_with_a_length_follows_the_mode():
    x, weights = [-1, 1, 7], full_range(np.random.default_rng(0), 3, "int64")
    assert_same(s64.bincount(x, weights, length=3), weights * [0, 1, 0])
    assert_same(s64.bincount(x, weights, length=3, mode="clip"), weights)
    assert s64.bincount([0, 2], length=3, mode="raise").tolist() == [1, 0, 1]


@pytest.mark.quick("bincount")
def test_counts_match_numpy():
    x = np.random.default_rng(0).integers(0, 9, 300)
    assert_same(s64.bincount(x), np.bincount(x))
