"""`deterministic=True`: one result, on every run and on every stream."""

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_scatter64 as s64
from ordering import in_order, rounding_values
from reference import (
    ALL,
    ARITHMETIC,
    INEXACT,
    any_bits,
    assert_same_bits,
    bits_of,
    call,
    expected,
    selected_slots,
    to_mlx,
    to_numpy,
)
from views import VIEWS

# Sums are in fixed point, and products have a fixed order.
BOTH_KINDS = pytest.mark.parametrize("method", ["add", "multiply"])


def deterministic(method, *arguments, **options):
    return to_numpy(call(method, *to_mlx(arguments), deterministic=True, **options))


def check_order(method, rng, shape, index, dtype, **options):
    x = rounding_values(method, rng, shape, dtype)
    selection = selected_slots(shape, index, "drop").shape
    updates = rounding_values(method, rng, selection, dtype)
    wanted = in_order(method, x, index, updates, **options)
    assert_same_bits(deterministic(method, x, index, updates, **options), wanted)


def badly_scaled_sum(count=100_000):
    rng = np.random.default_rng(0)
    updates = rng.normal(size=count) * 10.0 ** rng.integers(-8, 9, count)
    return np.zeros(7, np.float32), rng.integers(0, 7, count), np.float32(updates)


@pytest.mark.simulator
def test_the_bits_are_the_same_under_any_schedule_while_the_default_varies():
    import metalsim

    # A longer sum would be in fixed point by default too.
    arguments = badly_scaled_sum(500)
    patterns = {False: set(), True: set()}
    for seed, schedule in enumerate(metalsim.SCHEDULES * 5):
        with metalsim.settings(seed=seed, schedule=schedule):
            for flag, found in patterns.items():
                result = call("add", *to_mlx(arguments), deterministic=flag)
                found.add(to_numpy(result).tobytes())
    assert patterns[True] == {in_order("add", *arguments).tobytes()}
    assert len(patterns[False]) > 1


def test_a_badly_scaled_sum_in_any_order(stream):
    x, index, updates = badly_scaled_sum(30_000)
    wanted = in_order("add", x, index, updates)
    for order in (np.s_[:], np.argsort(updates)):
        assert_same_bits(deterministic("add", x, index[order], updates[order]), wanted)


@pytest.mark.parametrize("method", ARITHMETIC)
@pytest.mark.parametrize("dtype", INEXACT)
def test_counts_near_a_multiple_of_the_group_size(stream, dtype, method):
    rng = np.random.default_rng(1)
    counts = [1, 31, 32, 33, 0, 64, 65, 2, 1024, 1025, 1090]
    index = rng.permutation(np.arange(len(counts)).repeat(counts))
    check_order(method, rng, (len(counts),), index, dtype)


@pytest.mark.parametrize("count", [2**15, 2**15 + 1, 2**16 + 1025])
def test_three_and_four_levels_of_groups(stream, count):
    index = np.append([0] * 5, [1] * count)
    check_order("divide", np.random.default_rng(2), (2,), index, "float64")


@pytest.mark.parametrize("method", ["multiply", "divide"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_up_to_32_factors_give_the_bits_of_numpy(stream, dtype, method):
    rng = np.random.default_rng(3)
    index = rng.permutation(np.arange(33).repeat(np.arange(33)))
    x, updates = (rounding_values(method, rng, (n,), dtype) for n in (33, index.size))
    wanted = expected(method, x, index, updates)
    assert_same_bits(deterministic(method, x, index, updates), wanted)


@pytest.mark.parametrize("method", ARITHMETIC)
@pytest.mark.parametrize("dtype", INEXACT)
def test_the_streams_agree_on_any_bits_even_those_of_a_nan(gpu, dtype, method):
    rng = np.random.default_rng(4)
    index = rng.permutation(np.arange(400).repeat(rng.choice([1, 2, 40, 70], 400)))
    x, wild = (any_bits(rng, n, dtype) for n in (400, index.size))
    tame = rounding_values(method, rng, index.shape, dtype)
    updates = np.where(rng.random(index.size) < 0.05, wild, tame)
    x[:80:2], updates[::97], updates[::101] = np.inf, -np.inf, -np.nan
    for i, u in [(index, updates), (ALL, wild[:400])]:
        results = (deterministic(method, x, i, u, stream=s) for s in (mx.cpu, gpu))
        np.testing.assert_array_equal(*map(bits_of, results))


def test_the_streams_agree_on_a_million_factors_of_one_slot(gpu):
    rng = np.random.default_rng(9)
    count = 2**20 + 9999
    arguments = (
        np.ones(2),
        np.int8(rng.random(count) < 0.999),
        rng.normal(1, 1e-4, count),
    )
    wanted = deterministic("multiply", *arguments, stream=mx.cpu)
    assert_same_bits(deterministic("multiply", *arguments, stream=gpu), wanted)
    np.testing.assert_allclose(wanted, expected("multiply", *arguments), rtol=1e-11)


@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize("method", ["multiply", "divide"])
def test_a_partial_product_of_the_updates_does_not_overflow(stream, dtype, method):
    large = 2.0 ** {"float16": 10, "float64": 900}.get(dtype, 100)
    factor = large if method == "multiply" else 1 / large
    factors = [
        [1] * 40 + [factor] * 2,
        [factor] * 1100,
        [1] * 1024 + [factor] * 40 + [1 / factor] * 40,
        [1] * 40 + [1 / factor] * 1100,
    ]
    index = np.arange(4).repeat(list(map(len, factors)))
    x = np.array([1 / large, 0, 3, 1]).astype(dtype)
    result = deterministic(method, x, index, np.concatenate(factors).astype(dtype))
    assert result.tolist() == [large, 0, 3, 0]


INDICES = {
    "flat": lambda i, j: np.s_[1, i, 2],
    "rows": lambda i, j: np.s_[:, i],
    "backwards": lambda i, j: np.s_[::-1, i, ::-1],
    "strided": lambda i, j: np.s_[1:, i, ::-2],
    "apart": lambda i, j: np.s_[j, :2, i],
    "outer": lambda i, j: np.s_[j[:3, None], i],
}


# An example takes several times as long as those of other properties.
@settings(max_examples=settings().max_examples // 6)
@given(
    seed=st.integers(0, 2**32),
    method=st.sampled_from(ARITHMETIC),
    dtype=st.sampled_from(INEXACT),
    kind=st.sampled_from(list(INDICES)),
    rows=st.sampled_from([2, 32, 33, 1025]),
    count=st.sampled_from([257, 256, 70, 600, 1]),
    mode=st.sampled_from(["drop", "clip"]),
    mask_dims=st.integers(0, 3),
    view=st.sampled_from(list(VIEWS)),
)
def test_any_layout_keeps_the_order(
    stream, seed, method, dtype, kind, rows, count, mode, mask_dims, view
):
    rng = np.random.default_rng(seed)
    i = rng.choice([0, 0, 0, -1, rows, *rng.integers(0, rows, 3)], count)
    shape, index = (2, rows, 3), INDICES[kind](i, rng.integers(0, 2, count))
    selection = selected_slots(shape, index, mode).shape
    x = rounding_values(method, rng, shape, dtype)
    updates = VIEWS[view](to_mlx(rounding_values(method, rng, selection, dtype)))
    mask_shape = [size if d < mask_dims else 1 for d, size in enumerate(selection)]
    options = {"mode": mode, "where": rng.random(mask_shape) < 0.9}
    wanted = in_order(method, x, index, to_numpy(updates), **options)
    assert_same_bits(deterministic(method, x, index, updates, **options), wanted)


@pytest.mark.parametrize("arrays", [5, 12])
@BOTH_KINDS
def test_many_index_arrays(stream, arrays, method):
    rng = np.random.default_rng(5)
    index = tuple((rng.random((arrays, 300)) < 0.05) * rng.integers(1, 3, 300))
    check_order(method, rng, (2,) * arrays + (3,), index, "float32")


@BOTH_KINDS
def test_few_updates_into_many_slots(stream, method):
    rng = np.random.default_rng(6)
    index = rng.choice([5, 2**17 + 5, 2**20 - 1, 2**20], 300)
    check_order(method, rng, (2**20,), index, "float32")


@BOTH_KINDS
def test_nothing_but_dropped_updates(stream, method):
    check_order(method, np.random.default_rng(7), (1,), np.full(999, 4), "float32")


@pytest.mark.parametrize("axes", [(0, 0), (None, 0)], ids=str)
@BOTH_KINDS
def test_a_batch_has_the_bits_of_its_items(stream, axes, method):
    rng = np.random.default_rng(8)
    x, updates = (
        np.ones(2, np.float32),
        rounding_values(method, rng, (3, 200), "float32"),
    )
    index = rng.integers(0, 2, (3, 200) if axes[0] == 0 else 200)
    batched = mx.vmap(
        lambda i, u: call(method, mx.array(x), i, u, deterministic=True), axes
    )
    items = zip(np.broadcast_to(index, (3, 200)), updates, strict=True)
    wanted = np.stack([in_order(method, x, *item) for item in items])
    assert_same_bits(mx.compile(batched)(*to_mlx((index, updates))), wanted)


def test_derivatives_keep_the_order(stream):
    x, index, values = badly_scaled_sum()
    index, values = index[:999], values[:999]
    wanted = in_order("add", x, index, values)

    def read(x):
        return s64.at(x)[index].get(deterministic=True)

    def add(updates):
        return s64.at(mx.array(x))[index].add(updates, deterministic=True)

    assert_same_bits(mx.vjp(read, [mx.array(x)], [mx.array(values)])[1][0], wanted)
    assert_same_bits(mx.jvp(add, [mx.ones(999)], [mx.array(values)])[1][0], wanted)


def test_compile_tells_the_two_modes_apart(stream):
    x, index, updates = badly_scaled_sum()
    index, updates = index[:999], updates[:999]

    @mx.compile
    def both(*arguments):
        return [call("add", *arguments, deterministic=flag) for flag in (False, True)]

    _, found = both(*to_mlx((x, index, updates)))
    assert_same_bits(found, in_order("add", x, index, updates))


@pytest.mark.parametrize("shape", [(40, 50), (2, 3, 40), (100,)], ids=str)
@BOTH_KINDS
def test_an_index_that_is_broadcast_along_its_last_axis(stream, shape, method):
    rng = np.random.default_rng(0)
    index = mx.broadcast_to(mx.array(rng.integers(0, 2, (*shape[:-1], 1))), shape)
    x, updates = (rounding_values(method, rng, s, "float32") for s in ((2,), shape))
    wanted = in_order(method, x, to_numpy(index), updates)
    assert_same_bits(deterministic(method, x, index, updates), wanted)
