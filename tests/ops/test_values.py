"""Every reduction of int64 and uint64 is exact in all 64 bits."""

import itertools

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from reference import (
    DTYPES,
    METHODS,
    assert_same,
    check,
    check_random,
)

pytestmark = pytest.mark.usefixtures("stream")


EDGE_WORDS = [0, 1, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1]
EDGES = np.array([hi << 32 | lo for hi in EDGE_WORDS for lo in EDGE_WORDS], np.uint64)


@pytest.mark.quick(
    "at",
    "at.add",
    "at.subtract",
    "at.multiply",
    "at.maximum",
    "at.minimum",
    "at.set",
    "at.bitwise_and",
    "at.bitwise_or",
    "at.bitwise_xor",
    dtype="int64",
    together=True,
)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("together", [False, True], ids=["apart", "together"])
def test_carries_and_signs_at_word_boundaries(method, dtype, together):
    """Every pair of edge values meets in a slot, along with a third."""
    rng = np.random.default_rng(0)
    pairs = np.array(list(itertools.product(EDGES, repeat=2))).view(dtype)
    third = rng.permutation(pairs[:, 0])
    slots = np.arange(len(pairs))
    check(method, pairs[:, 0].copy(), slots, pairs[:, 1].copy())
    # Neighbors are combined before they reach memory; distant updates are not.
    axis = 1 if together else 0
    index = np.stack([slots, slots], axis).ravel()
    check(method, third, index, np.stack([pairs[:, 0], pairs[:, 1]], axis).ravel())


@pytest.mark.parametrize("slots", [3, 5000])
@pytest.mark.races
def test_a_carry_from_every_update(slots):
    index = np.arange(3000) % 3
    check("add", np.full(slots, 2**32 - 1), index, np.full(3000, 2**32 - 1))
    check("subtract", np.zeros(slots, np.uint64), index, np.ones(3000, np.uint64))


@pytest.mark.parametrize("slots", [2, 5000])
@pytest.mark.parametrize("twos", [1, 31, 32, 33, 63, 64, 65, 700])
@pytest.mark.races
def test_products_of_even_factors_wrap_modulo_2_to_the_64(twos, slots):
    rng = np.random.default_rng(twos)
    factors = rng.choice([-1, 3, 2**32 + 1], 1400)
    factors[rng.choice(700, twos, replace=False) * 2] = 6
    check("multiply", np.full(slots, 5), np.arange(1400) % 2, factors)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(20))
def test_full_range_values(seed, method, dtype):
    """As each seed is a test of its own, the simulator's seed changes with it."""
    rng = np.random.default_rng(seed)
    slots = [1, 7, 60, 400, 6000][seed % 5]
    index = rng.integers(0, min(slots, 300), 1200, np.int32)
    check_random(method, rng, (slots,), index, dtype)


@pytest.mark.quick("at.max", "at.min")
def test_max_and_min_are_maximum_and_minimum():
    x, updates = np.array([2**40, 2**40]), np.array([2**40 + 1, 1])
    selection = s64.at(mx.array(x))[[0, 1]]
    assert_same(selection.max(updates), np.maximum(x, updates))
    assert_same(selection.min(updates), np.minimum(x, updates))
