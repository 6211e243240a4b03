"""Repeated indices do not make many atomics queue up on one word of device memory.

Each test repeats indices in some pattern, and allows the most contended word at most
one atomic for every 16 updates.
"""

import numpy as np
import pytest

import metalsim
from reference import (
    METHODS,
    assert_same,
    call,
    check_random,
    expected,
    to_mlx,
    values_for,
)

# The index that repeats, as a padding id does in a batch of tokens.
HOT = 5


def periodic(period):
    return lambda at, spread, rng: at % period * 4


def hot_where(rule):
    return lambda at, spread, rng: np.where(rule(at, rng), HOT, spread)


# Each makes indices from `at`, the updates' positions, and `spread`, random indices.
PATTERNS = {
    **{f"period {n}": periodic(n) for n in (1, 2, 3, 7, 12, 33)},
    "pairs in turn": lambda at, spread, rng: at // 2 % 5,
    "padding at random": hot_where(lambda at, rng: rng.random(at.size) < 0.3),
    "rare padding": hot_where(lambda at, rng: rng.random(at.size) < 0.07),
    "padding in every tenth": hot_where(lambda at, rng: at % 10 == 9),
    "padding in one lane of 8": hot_where(lambda at, rng: at % 8 == 3),
    "padded sequences": hot_where(lambda at, rng: at % 50 >= 40),
    "hot late in the call": hot_where(lambda at, rng: at > 0.9 * at.size),
    "hot late in each stretch": hot_where(lambda at, rng: at % 512 >= 448),
    "three padding ids": lambda at, spread, rng: np.where(at % 3, spread, at % 9),
}


def hottest_share(method, pattern, shape, count, dtype="int64", index_dtype="int32"):
    """Checks a call's result, and returns the most atomics on one word, per update."""
    rng = np.random.default_rng(count)
    at = np.arange(-(-count // np.prod(shape[1:], dtype=int)))
    index = PATTERNS[pattern](at, rng.integers(0, shape[0], at.size), rng) % shape[0]
    x = values_for(method, rng, shape, dtype, at.size)
    updates = values_for(method, rng, (at.size, *shape[1:]), dtype, at.size)
    if method in ("maximum", "minimum"):
        # Each update beats the earlier ones, so that few can be skipped.
        updates = np.sort(updates, axis=0)[:: 1 if method == "maximum" else -1].copy()
    with metalsim.counters() as c:
        result = call(method, *to_mlx((x, index.astype(index_dtype), updates)))
        assert_same(result, expected(method, x, index, updates))
    return c.hottest_address / updates.size


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("pattern", PATTERNS)
def test_every_reduction_on_a_small_call(pattern, method):
    assert hottest_share(method, pattern, (2**16,), 2**14) <= 1 / 16


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(
    ("slots", "count"),
    [
        # A threadgroup reduces into a private copy of the output only if there are
        # enough updates for each output element, and if the copy fits.
        (64, 2**14),
        (65, 2**14),
        (2048, 2**19),
        (2049, 2**19),
        # Each thread takes more steps as the call grows.
        (2**16, 36 * 2**10 - 1),
        (2**16, 36 * 2**10),
        (2**16, 100 * 2**10),
    ],
)
def test_either_side_of_each_threshold(slots, count, pattern):
    if count > 2**17 and pattern.startswith("period") and pattern != "period 7":
        pytest.skip("A call this large is slow, and one period stands for the others.")
    # An `add` neither skips nor retries an atomic, so the quickest schedule will do.
    with metalsim.settings(schedule="forward"):
        assert hottest_share("add", pattern, (slots,), count) <= 1 / 16


@pytest.mark.parametrize("period", range(2, 9))
def test_colliding_hot_indices_do_not_multiply_compare_exchange_retries(period):
    """In lockstep, n threads that compare-exchange one word make n * n / 2 attempts."""
    for stride in (1, 4, 7, 100):
        index = np.arange(2**14) % period * stride
        with metalsim.settings(schedule="lockstep"), metalsim.counters() as c:
            check_random("multiply", np.random.default_rng(0), (2**14,), index)
        assert c.hottest_address <= index.size / 16


def test_common_slots_that_hash_alike_are_both_cached():
    """With one cache entry for each slot, this takes 0.105 atomics an update."""
    rng = np.random.default_rng(0)
    index = rng.choice(rng.integers(0, 2**16, 40), 2**16).astype(np.int32)
    x = to_mlx(np.zeros(2**16, np.int64))
    with metalsim.counters() as c:
        assert_same(call("add", x, index, 1), np.bincount(index, minlength=x.size))
    assert c.device_atomics <= 0.09 * index.size


@pytest.mark.parametrize("pattern", ["period 1", "period 3", "padding at random"])
@pytest.mark.parametrize("columns", [2, 3, 15, 16, 70])
def test_rows(columns, pattern):
    for method in ("add", "multiply", "set"):
        assert hottest_share(method, pattern, (900, columns), 2**14) <= 1 / 16


@pytest.mark.parametrize("pattern", ["period 2", "pairs in turn", "rare padding"])
@pytest.mark.parametrize(
    "dtype", ["int8", "int32", "bfloat16", "float32", "complex64", "float64"]
)
def test_other_dtypes(dtype, pattern):
    # The other float products sort their updates, and use no atomics.
    has_atomics = dtype in ("int8", "int32", "float32")
    for method in ("add", "maximum", *["multiply"] * has_atomics):
        for index_dtype in ("int64", "int16"):
            share = hottest_share(method, pattern, (9000,), 2**14, dtype, index_dtype)
            assert share <= 1 / 16, (method, index_dtype)
