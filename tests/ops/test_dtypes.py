"""Every dtype but the 64-bit integers, which test_values.py covers."""

import sys

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from reference import (
    ALL_DTYPES,
    ARITHMETIC,
    DTYPES,
    FLOATS,
    INEXACT,
    any_bits,
    assert_same,
    assert_same_bits,
    bits_of,
    call,
    check,
    check_random,
    expected,
    methods_of,
    to_mlx,
    to_numpy,
)

pytestmark = pytest.mark.usefixtures("stream")

OTHERS = [dtype for dtype in ALL_DTYPES if dtype not in DTYPES]


@pytest.mark.parametrize(
    ("dtype", "method"), [(d, m) for d in OTHERS for m in methods_of(d)]
)
@pytest.mark.races
def test_collisions_and_neighbors_in_a_word(dtype, method):
    rng = np.random.default_rng(0)
    # Few enough slots for threadgroup memory, and too many. Odd sizes leave the last
    # 32-bit word partly outside the array.
    for slots in (7, 9001):
        index = rng.integers(-7, 7, 600).repeat(rng.integers(1, 4, 600))
        check_random(method, rng, (slots,), index, dtype)
    check_random(method, rng, (5, 3), rng.integers(0, 5, 9), dtype)
    check_random(method, rng, (5, 3), np.s_[::-2, 1:], dtype)
    check_random(method, rng, (5, 3), ..., dtype)
    check_random(method, rng, (99,), rng.permutation(99), dtype, unique_indices=True)


@pytest.mark.parametrize("start", range(5))
@pytest.mark.parametrize("size", [4, 5])
def test_a_donated_view_that_starts_or_ends_inside_a_word(start, size):
    result = s64.at(mx.arange(12, dtype=mx.int8)[start : start + size])[[0, -1, -1]]
    result = result.add(100)
    wanted = np.arange(start, start + size, dtype=np.int8)
    assert_same(result, expected("add", wanted, [0, -1, -1], 100))


@pytest.mark.quick("at.divide", dtype="float32", method="divide", kind="array")
@pytest.mark.parametrize("kind", ["array", "unique", "slice"])
@pytest.mark.parametrize("method", ARITHMETIC)
@pytest.mark.parametrize("dtype", FLOATS)
def test_one_update_is_rounded_as_numpy_rounds_it(stream, dtype, method, kind):
    rng = np.random.default_rng(1)
    edges = np.array([0, -0.0, 1, np.inf, -np.inf, np.nan, 6e-8, 1e-40, 3e38])
    with np.errstate(all="ignore"):
        pairs = np.array(np.meshgrid(edges, edges)).reshape(2, -1).astype(dtype)
    x, updates = (np.append(side, any_bits(rng, 3000, dtype)) for side in pairs)
    # The slice leaves out one element, since a whole array would go to MLX's own op.
    index = np.s_[:-1] if kind == "slice" else np.arange(x.size)
    wanted = expected(method, x, index, updates[index])
    arguments = to_mlx((x, index, updates[index]))
    found = to_numpy(call(method, *arguments, unique_indices=kind == "unique"))

    if sys.platform == "darwin" and stream == mx.gpu:
        # Metal may flush the subnormals of float32.
        with np.errstate(invalid="ignore"):
            sizes = np.abs(np.array([x, updates, wanted], np.float32))
            may_flush = ((sizes > 0) & (sizes < 2.0**-126)).any(axis=0)
        found, wanted = found[~may_flush], wanted[~may_flush]
    assert_same_bits(found, wanted)


@pytest.mark.parametrize("slots", [3, 9000])
@pytest.mark.parametrize("method", ARITHMETIC)
def test_many_updates_stay_within_the_rounding_bound(method, slots):
    rng = np.random.default_rng(2)
    count = 3000
    x, updates = (rng.uniform(0.9, 1.1, n).astype(np.float32) for n in (slots, count))
    index = rng.integers(0, 3, count)
    exact = expected(method, x.astype(np.float64), index, updates)
    found = to_numpy(call(method, *to_mlx((x, index, updates))))
    np.testing.assert_allclose(found, exact, rtol=count * 2.0**-24)


@pytest.mark.parametrize("slots", [1, 9000])
@pytest.mark.parametrize("count", [2, 600])
@pytest.mark.parametrize(
    ("method", "start", "factor", "wanted"),
    [
        ("multiply", 2.0**-120, 2.0**100, 2.0**80),
        ("multiply", 2.0**120, 2.0**-100, 2.0**-80),
        ("multiply", 0, 2.0**100, 0),
        ("multiply", 1, 2.0**100, np.inf),
        ("multiply", np.inf, 2.0**-100, np.inf),
        ("divide", 2.0**120, 2.0**100, 2.0**-80),
        ("divide", 2.0**-120, 2.0**-100, 2.0**80),
        ("divide", 1, 2.0**100, 0),
    ],
)
def test_a_result_in_range_though_the_updates_product_is_not(
    method, start, factor, wanted, count, slots
):
    factors = [factor] * 2 + [1] * (count - 2)
    result = call(method, mx.full(slots, start, mx.float32), [0] * count, factors)
    assert result[0].item() == wanted


@pytest.mark.parametrize("method", ["maximum", "minimum"])
@pytest.mark.parametrize("dtype", [*FLOATS, "float64"])
@pytest.mark.races
def test_an_extremum_has_the_same_bits_in_any_order_on_any_stream(dtype, method):
    rng = np.random.default_rng(3)
    x, updates = any_bits(rng, 50, dtype), any_bits(rng, 9000, dtype)
    index = rng.integers(0, 50, 9000)
    wanted = call(method, *to_mlx((x, index, updates)), stream=mx.cpu)
    order = rng.permutation(9000)
    found = call(method, *to_mlx((x, index[order], updates[order])))
    assert_same(found, expected(method, x, index, updates))
    assert (bits_of(to_numpy(found)) == bits_of(to_numpy(wanted))).all()


@pytest.mark.parametrize("index", [[0, 1], [0, 0, 1, 1], ...], ids=str)
@pytest.mark.parametrize("dtype", [*FLOATS, "float64"])
def test_minus_zero_is_less_than_zero(dtype, index):
    x = mx.array([0.0, -0.0], getattr(mx, dtype))
    others = np.array([-0.0, 0.0])[index]
    assert not np.signbit(to_numpy(s64.at(x)[index].max(others))).any()
    assert np.signbit(to_numpy(s64.at(x)[index].min(others))).all()


@pytest.mark.parametrize("dtype", INEXACT)
def test_a_sum_is_minus_zero_only_if_every_term_is(dtype):
    for slots, count in [(3, 40), (3, 400), (9000, 400), (9000, 4000)]:
        x, index = -np.zeros(slots, dtype), np.arange(count) % 2
        updates = np.where(index, x[0], -x[0])
        found = call("add", *to_mlx((x, index, updates)))
        assert_same_bits(found, expected("add", x, index, updates))


@pytest.mark.parametrize("method", ARITHMETIC)
@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.races
def test_a_contended_nan_does_not_loop_for_ever(dtype, method):
    updates = np.where(np.arange(900) == 400, np.nan, -1).astype(dtype)
    check(method, np.array([np.nan, 0], dtype), np.arange(900) // 3 % 2, updates)
    check(method, np.full(9000, np.nan, dtype), np.arange(900) % 2, updates)
