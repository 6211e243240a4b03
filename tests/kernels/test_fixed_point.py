"""The GPU's fixed-point sums, against exact fractions."""

import math
from fractions import Fraction

import ml_dtypes
import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_scatter64 as s64
from exact_sums import correctly_rounded, rounded, terms_by_slot
from mlx_scatter64._ext import Strategy, possible_strategies
from reference import FLOATS, assert_same_bits, call, to_mlx, to_numpy
from views import VIEWS

pytestmark = [pytest.mark.usefixtures("stream"), pytest.mark.gpu_only]

TINY, HUGE = 5e-324, 1.7976931348623157e308
# A sum keeps this many places, from the first bit of its largest term on.
PLACES = {"float64": 127, **dict.fromkeys(FLOATS, 63)}


def draw_terms(rng, dtype, slots, each, spread):
    """A row for each slot. Its terms lie within `spread` powers of two.

    They are weighted toward ties, cancellation, subnormals and overflow.
    """
    info, shape = ml_dtypes.finfo(dtype), (slots, each)
    least = info.minexp - info.nmant
    ends = rng.choice([least + spread // 2, info.minexp, info.maxexp], (slots, 1))
    anywhere = rng.integers(least, info.maxexp, (slots, 1))
    top = np.where(rng.random((slots, 1)) < 0.5, ends, anywhere)
    width = rng.choice([1, 2, info.nmant + 1, info.nmant + 1], shape)
    digits = np.where(
        rng.random(shape) < 0.2, 2**width - 1, rng.integers(0, 2**width, shape)
    )
    terms = np.ldexp(digits, top - width - rng.integers(0, spread + 1, shape))
    terms *= rng.choice([-1, 1], shape)
    cancels = rng.random(shape) < rng.choice([0, 0.7, 1], (slots, 1))
    cancels[:, ::2] = False
    terms = np.where(cancels, -np.roll(terms, 1, axis=1), terms)
    special = rng.choice([np.inf, -np.inf, np.nan, -0.0], shape)
    terms = np.where(rng.random(shape) < 0.15 / each, special, terms)
    return terms.astype(dtype)


def shuffled(rng, terms):
    """An index and updates, which give each row of `terms` to one slot."""
    order = rng.permutation(terms.size)
    return order // terms.shape[1], terms.ravel()[order]


def lossless_spread(dtype):
    return PLACES[dtype] - ml_dtypes.finfo(dtype).nmant - 1


@pytest.mark.parametrize("method", ["add", "subtract"])
@pytest.mark.parametrize("each", [2, 3, 4, 40])
@pytest.mark.quick(method="add", each=3)
def test_float64_sums_are_correctly_rounded(each, method):
    rng = np.random.default_rng(each)
    terms = draw_terms(rng, "float64", 6000 // each, each, lossless_spread("float64"))
    x, (index, updates) = terms[:, 0].copy(), shuffled(rng, terms[:, 1:])
    found = call(method, to_mlx(x), index, updates if method == "add" else -updates)
    assert_same_bits(found, correctly_rounded(x, index, updates))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("each", [2, 3, 40])
def test_narrower_sums_are_correctly_rounded(each, dtype):
    rng = np.random.default_rng(each)
    spread = min(lossless_spread(dtype), 20 if dtype == "float16" else 99)
    terms = draw_terms(rng, dtype, 4000 // each, each, spread)
    ids, data = shuffled(rng, terms)
    wanted = correctly_rounded(np.zeros(len(terms), dtype), ids, data)
    assert_same_bits(s64.segment_sum(data, ids, len(terms), deterministic=True), wanted)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_terms_of_any_size_stay_within_the_bound(dtype):
    rng = np.random.default_rng(0)
    terms = draw_terms(rng, dtype, 1500, 6, 2 * PLACES[dtype])
    terms = np.where(np.isfinite(terms), terms, 1).astype(dtype)
    ids, data = shuffled(rng, terms)
    found = to_numpy(s64.segment_sum(data, ids, len(terms), deterministic=True))
    x, inexact = np.zeros_like(found), 0
    for slot, values in terms_by_slot(x, ids, data).items():
        exact = [Fraction(float(value)) for value in values]
        slack = len(exact) * max(map(abs, exact)) / 2 ** (PLACES[dtype] - 1)
        least, most = (rounded(sum(exact) + d, dtype) for d in (-slack, slack))
        assert least <= found[slot] <= most
        inexact += found[slot] != rounded(sum(exact), dtype)
    # Otherwise the terms were too easy to test the bound.
    assert inexact > 0


@pytest.mark.parametrize("size", [2, 9999], ids=["plain table", "hashed table"])
@pytest.mark.parametrize(
    ("own", "updates", "wanted"),
    [
        (-0.0, [-0.0, -0.0], -0.0),
        (-0.0, [-0.0, 0.0], 0.0),
        (0.0, [-0.0, -0.0], 0.0),
        (-0.0, [-1.0, 1.0], 0.0),
        (TINY, [TINY, -3 * TINY], -TINY),
        (1e30, [1.0, -1e30], 1.0),
        (1.0, [2.0**-53, 2.0**-126], 1 + 2.0**-52),
        (1.0, [2.0**-53, 0.0], 1.0),
        (1.0, [2.0**-126, -1.0], 2.0**-126),
        (1e300, [1.0, 2.0], 1e300),
        (HUGE, [HUGE, -HUGE], HUGE),
        (HUGE, [2.0**969, 2.0**969], math.inf),
        (HUGE, [2.0**969, 2.0**968], HUGE),
        (-HUGE, [-HUGE, -HUGE], -math.inf),
        (math.inf, [-HUGE, -HUGE], math.inf),
        (1.0, [-math.inf, -math.inf], -math.inf),
        (-math.inf, [math.inf, math.inf], math.nan),
        (math.inf, [1.0, -math.inf], math.nan),
        (math.nan, [1.0, math.inf], math.nan),
    ],
)
def test_special_float64_sums(own, updates, wanted, size):
    found = s64.at(to_mlx(np.full(size, own)))[[1, 1]].add(updates)
    assert_same_bits(found, np.where(np.arange(size) == 1, wanted, own))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_mean_counts_updates_of_minus_zero(dtype):
    x, updates = np.array([6, 6], dtype), np.array([-0.0, -0.0], dtype)
    found = s64.scatter_nd(x, [[1], [1]], updates, "mean")
    assert_same_bits(found, np.array([6, 2], dtype))


@pytest.mark.parametrize("shape", [(1,), (40,), (3000,), (10**5,), (50, 33)], ids=str)
@pytest.mark.races
def test_every_order_and_strategy_gives_the_bits_of_fsum(shape):
    rng = np.random.default_rng(1)
    count = 3000 // len(shape) ** 4
    index = rng.zipf(1.3, count) % shape[0]
    x, updates = rng.normal(size=shape), rng.normal(size=(count, *shape[1:]))
    wanted = x.copy()
    for slot, terms in terms_by_slot(x, index, updates).items():
        wanted.flat[slot] = math.fsum(terms)
    for order in (np.argsort(index), rng.permutation(count)):
        arguments = to_mlx((x, index[order], updates[order]))
        for strategy in (None, *possible_strategies(call("add", *arguments))):
            assert_same_bits(call("add", *arguments, strategy), wanted)


@settings(max_examples=50)
@given(
    shape=st.sampled_from([(3, 2), (900, 1), (4, 33), (700, 45), (300, 64)]),
    count=st.sampled_from([2, 9, 50]),
    columns=st.sampled_from([np.s_[:], np.s_[::-1], np.s_[1:], np.s_[::2]]),
    view=st.sampled_from(sorted(VIEWS)),
    mode=st.sampled_from(["drop", "clip"]),
    seed=st.integers(0, 2**32),
)
def test_any_layout(shape, count, columns, view, mode, seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice(rng.integers(-shape[0] - 2, shape[0] + 2, count), count)
    x = rng.normal(size=shape)
    selected = (count, len(x[0, columns]))
    updates = VIEWS[view](to_mlx(rng.normal(size=selected)))
    options = {"mode": mode} | (
        {"where": rng.random(selected) < 0.7} if seed % 2 else {}
    )
    found = call("add", to_mlx(x), (rows, columns), updates, **options)
    wanted = correctly_rounded(x, (rows, columns), to_numpy(updates), **options)
    assert_same_bits(found, wanted)


def test_a_batch_gives_the_bits_of_its_items():
    rng = np.random.default_rng(2)
    index, updates = rng.integers(0, 4, (3, 300)), rng.normal(size=(3, 300))

    def total(ids, data):
        return s64.segment_sum(data, ids, 4)

    pairs = zip(index, updates, strict=True)
    wanted = np.stack([correctly_rounded(np.zeros(4), *pair) for pair in pairs])
    for function in (mx.vmap(total), mx.compile(mx.vmap(total))):
        assert_same_bits(function(*to_mlx((index, updates))), wanted)


def test_a_private_copy_of_more_slots_than_the_hashed_table_has_room_for():
    x, index = np.zeros(1000), np.int32([5, 999, 5])
    found = call("add", to_mlx(x), index, 0.1, Strategy.PRIVATIZED)
    assert_same_bits(found, correctly_rounded(x, index, np.full(3, 0.1)))
