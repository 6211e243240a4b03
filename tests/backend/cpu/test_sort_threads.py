"""`argsort` and `repeat`, at sizes that the CPU shares among threads."""

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mlx_scatter64 as s64
from reference import assert_same, full_range, to_mlx
from sorting import check_argsort, check_repeat, stable_order

pytestmark = [pytest.mark.cpu_only, pytest.mark.usefixtures("cpu")]

THREADS = [1, 2, 3, 8]
ROWS = 2**18 + 77


def hashes(rng, rows, distinct):
    return rng.choice(full_range(rng, max(distinct, 1), "int64"), rows)


def with_outliers(rng, column, share):
    return np.where(rng.random(len(column)) < share, rng.permutation(column), column)


# Each takes a generator and a number of rows.
COLUMNS = {
    "random": lambda rng, n: full_range(rng, n, "int64"),
    "equal": lambda rng, n: np.full(n, -5),
    "bools": lambda rng, n: rng.random(n) < 0.9,
    "small": lambda rng, n: rng.integers(-50, 50, n),
    "floats": lambda rng, n: rng.standard_normal(n, np.float32),
    "whole floats": lambda rng, n: rng.integers(-999, 999, n).astype(float),
    "three hashes": lambda rng, n: hashes(rng, n, 3),
    "a hundred hashes": lambda rng, n: hashes(rng, n, 100),
    "pairs of hashes": lambda rng, n: hashes(rng, n, n // 2),
    "sorted hashes": lambda rng, n: np.sort(hashes(rng, n, n // 3)),
    "every magnitude": lambda rng, n: (
        full_range(rng, n, "uint64") >> np.uint8(rng.integers(64, size=n))
    ),
    "small, and a sentinel": lambda rng, n: np.append(
        rng.integers(n, size=n - 1), 2**63 - 1
    ),
    "ascending": lambda rng, n: np.arange(n) // 3,
    "descending": lambda rng, n: -np.arange(n),
    "nearly sorted": lambda rng, n: with_outliers(rng, np.arange(n) * 999, 0.001),
    "jittered": lambda rng, n: np.arange(n) + rng.integers(9, size=n),
    # With two threads, the only descent is where their pieces meet.
    "two sorted halves": lambda rng, n: np.r_[: n // 2, : n - n // 2],
    "descending with ties": lambda rng, n: -(np.arange(n) // 2),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_sort_on_any_number_of_threads(rng, name):
    column = COLUMNS[name](rng, ROWS)
    for keys in (column, (column, rng.standard_normal(ROWS))):
        wanted = stable_order(keys)
        for threads in THREADS:
            s64.set_thread_limit(threads)
            assert_same(s64.argsort(to_mlx(keys)), wanted)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    names=st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=3),
    rows=st.integers(1, 300) | st.sampled_from([4095, 4096, 4097, 40_000]),
    seed=st.integers(0, 2**32),
)
def test_drawn_columns(names, rows, seed):
    rng = np.random.default_rng(seed)
    keys = tuple(COLUMNS[name](rng, rows) for name in names)
    check_argsort(keys, tuple(rng.random(len(names)) < 0.5))


def test_keys_that_part_from_the_rest_one_column_at_a_time():
    check_argsort(np.tile(np.eye(1500, dtype=bool), (2, 1)))


@pytest.mark.parametrize("threads", THREADS)
@pytest.mark.parametrize("shape", [(ROWS,), (3, ROWS // 4), (2, ROWS // 8, 3)])
def test_a_repeat_on_any_number_of_threads(rng, threads, shape):
    s64.set_thread_limit(threads)
    x, axis = full_range(rng, shape, "int64"), min(len(shape) - 1, 1)
    counts = rng.choice([0, 0, 1, 2, 7, 8, 9], shape[axis])
    counts[5] = len(counts)
    for size in (None, 3 * len(counts), 6 * len(counts)):
        check_repeat(x, counts, size, axis, -1)
    counts[-1] = -1
    with pytest.raises(ValueError, match="-1 times"):
        s64.repeat(mx.array(x), counts, axis=axis)
