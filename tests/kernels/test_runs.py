"""Indices that come in runs, or whose pattern changes midway, against exact sums."""

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_scatter64 as s64
from exact_sums import assert_accurate
from reference import assert_same, call, check_random, full_range, to_mlx

pytestmark = pytest.mark.usefixtures("stream")


def in_runs(rng, ids):
    """Runs of one length, or of lengths that follow Zipf's law."""
    length = rng.choice([1, 2, 3, 4, 15, 16, 17, 60, 129, 700, 0])
    lengths = length or np.minimum(rng.zipf(1.5, ids.size), 2000)
    return np.repeat(ids, lengths)[: ids.size]


# Each turns random indices into as many that have a pattern.
PATTERNS = [
    lambda rng, spread: spread,
    lambda rng, spread: np.sort(spread),
    lambda rng, spread: in_runs(rng, spread),
    lambda rng, spread: in_runs(rng, np.sort(spread)),
    lambda rng, spread: in_runs(rng, spread % 3),
    lambda rng, spread: np.where(rng.random(spread.size) < 0.5, spread[0], spread),
]


def changing_indices(rng, size, count):
    """Up to five patterns, one after another. Some indices are out of range."""
    spread = rng.integers(-size - 1, size + 1, count)
    parts = np.split(spread, np.unique(rng.integers(1, count, rng.integers(5))))
    return np.concatenate([rng.choice(PATTERNS)(rng, part) for part in parts])


CALLS = {
    "size": st.sampled_from([1, 30, 5000]),
    "width": st.sampled_from([1, 1, 1, 2, 3, 7, 15, 48]),
    "count": st.sampled_from([97, 2500, 6001]),
    "index_dtype": st.sampled_from(["int32", "int64", "int16"]),
    "promises": st.booleans(),
    "seed": st.integers(0, 2**32),
}


@pytest.mark.races
@settings(max_examples=30)
@given(method=st.sampled_from(["add", "add", "maximum", "multiply", "set"]), **CALLS)
def test_integers(method, size, width, count, index_dtype, promises, seed):
    """The promise is mostly false, which may cost time but changes no result."""
    rng = np.random.default_rng(seed)
    index = changing_indices(rng, size, count // width + 1).astype(index_dtype)
    check_random(method, rng, (size, width), index, indices_are_sorted=promises)


@pytest.mark.races
@settings(max_examples=30)
@given(dtype=st.sampled_from(["float32", "complex64", "float16"]), **CALLS)
def test_floats(dtype, size, width, count, index_dtype, promises, seed):
    rng = np.random.default_rng(seed)
    index = changing_indices(rng, size, count // width + 1).astype(index_dtype)
    # Positive and of many sizes, so that rounding errors build up.
    x, updates = (
        np.exp2(rng.uniform(-12, 2, (n, width))).astype(dtype)
        for n in (size, index.size)
    )
    found = call("add", to_mlx(x), index, updates, indices_are_sorted=promises)
    assert_accurate(found, x, index, updates, 1e-4)


@pytest.mark.parametrize("length", [1, 5, 16, 60, 1000])
@pytest.mark.parametrize("promises", [False, True])
def test_a_sorted_segment_sum_with_the_longest_stretches(promises, length):
    ids = np.arange(210_003, dtype=np.int32) // length
    data = full_range(np.random.default_rng(length), ids.size, "int64")
    found = s64.segment_sum(data, ids, int(ids[-1]) + 1, indices_are_sorted=promises)
    assert_same(found, np.add.reduceat(data, np.arange(0, ids.size, length)))


def test_sorted_sums_under_vmap_and_compile():
    rng = np.random.default_rng(0)
    ids = np.sort(rng.integers(0, 50, (3, 3000), np.int32))
    data = full_range(rng, ids.shape, "int64")
    wanted = np.zeros((3, 50), np.int64)
    np.add.at(wanted, (np.arange(3)[:, None], ids), data)

    def total(data, ids):
        return s64.segment_sum(data, ids, 50, indices_are_sorted=True)

    assert_same(mx.compile(total)(*to_mlx((data[0], ids[0]))), wanted[0])
    assert_same(mx.compile(mx.vmap(total))(*to_mlx((data, ids))), wanted)
