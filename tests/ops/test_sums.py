"""Float sums do not stall. The bounds are those of docs/reference/dtypes.md."""

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_scatter64 as s64
from exact_sums import assert_accurate
from peak_memory import peak_bytes
from reference import (
    ALL,
    assert_same,
    assert_same_bits,
    bits_of,
    call,
    expected,
    selected_slots,
    to_mlx,
    to_numpy,
)
from views import VIEWS

pytestmark = pytest.mark.usefixtures("stream")

HALVES = ["float16", "bfloat16"]
BOUND = 1e-4
SIZES = pytest.mark.parametrize("size", [3, 2**18], ids=["small", "large"])


def of_float32_totals(count):
    """The bound for a half-precision sum with up to `count` updates to a slot."""
    return count * 2.0**-23


def shuffled_ids(count, size):
    """`count` zeros, among a tenth as many other ids."""
    rng = np.random.default_rng(count)
    others = rng.integers(1, size, count // 10, np.int32)
    places = rng.integers(0, count, others.size)
    return np.insert(np.zeros(count, np.int32), places, others)


def counts(ids, size, dtype):
    return np.bincount(ids, minlength=size).astype(dtype)


@SIZES
@pytest.mark.quick(size=3)
def test_a_bfloat16_sum_of_5000_ones(size):
    ids = shuffled_ids(5000, size)
    found = s64.segment_sum(mx.ones(ids.size, mx.bfloat16), ids, size)
    assert found[0].item() == 4992
    assert_same(found, counts(ids, size, "bfloat16"))


@pytest.mark.parametrize("size", [3, 1000, 2**14])
def test_a_bfloat16_sum_of_2000_rows(size):
    ids = shuffled_ids(2000, size)
    found = s64.segment_sum(mx.ones((ids.size, 64), mx.bfloat16), ids, size)
    assert found[0].tolist() == [2000] * 64
    assert_same(found, np.tile(counts(ids, size, "bfloat16")[:, None], 64))


@pytest.mark.parametrize("shape", [(3, 4), (2**18,), (2**13, 40)], ids=str)
def test_the_float16_gradient_of_6000_reads(shape):
    ids = shuffled_ids(6000, shape[0])
    found = mx.grad(lambda x: s64.at(x)[ids].get().sum())(mx.zeros(shape, mx.float16))
    assert np.unique(found[0]).tolist() == [6000]
    assert_same(found.T, np.broadcast_to(counts(ids, shape[0], "f2"), shape[::-1]))


@SIZES
def test_small_weights_after_a_large_one(size, stream):
    ids = np.insert(shuffled_ids(20_000, size), 0, 0)
    weights = np.ones(ids.size, np.float32)
    weights[0] = 2**24
    found = s64.bincount(ids, weights, size)
    # The GPU's threads round their own parts. A sum that stalled would be 20,000 short.
    assert abs(found[0].item() - 16_797_216) <= (0 if stream == mx.cpu else 256)
    assert_same(found[1:], np.bincount(ids, weights, size)[1:].astype(np.float32))


@pytest.mark.long
@pytest.mark.parametrize("size", [3, 2**25], ids=["small", "large"])
def test_the_mean_of_40_million_ones(size):
    ids = shuffled_ids(4 * 10**7, size)
    ones = mx.broadcast_to(mx.array(1.0), ids.shape)
    assert_same(s64.segment_mean(ones, ids, size), counts(ids, size, bool).astype("f4"))


@pytest.mark.long
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_100_million_updates_to_one_slot(dtype):
    count, value = 10**8, np.array(0.1 - 0.7j if dtype == "complex64" else 0.1, dtype)
    ids, data = (mx.broadcast_to(mx.array(a), (count,)) for a in (1, value))
    found = s64.segment_sum(data, ids, 2).tolist()
    assert found == [0, pytest.approx(count * value.item(), rel=BOUND)]


def half_sum_forms(ones, ids, size):
    """Each adds the ones into zeros."""
    zeros = mx.zeros(size, ones.dtype)
    yield s64.at(zeros)[ids].add(ones)
    yield s64.at(zeros)[ids].add(1)
    yield s64.at(zeros)[ids].subtract(-ones)
    yield s64.at(zeros)[ids].add(ones, mode="clip", where=ones > 0)
    yield s64.scatter_add(zeros, ids, ones)
    yield s64.scatter_elements(zeros[None], ids[None], ones[None], 1, "add")[0]
    yield s64.scatter_nd(zeros, ids[:, None], ones, "add")
    yield s64.bincount(ids, ones, length=size)
    yield s64.distributed.scatter(zeros, ids, ones)
    yield mx.compile(lambda u: s64.segment_sum(u, ids, size))(ones)
    yield mx.vmap(lambda u: s64.segment_sum(u, ids, size))(mx.stack([ones * 0, ones]))[
        1
    ]
    yield mx.vmap(lambda i: s64.at(zeros)[i].add(ones))(mx.stack([ids * 0, ids]))[1]
    yield mx.jvp(lambda u: s64.at(zeros)[ids].add(u), [ones], [ones])[1][0]
    yield mx.vjp(lambda x: s64.at(x)[ids].get(), [zeros], [ones])[1][0]


@pytest.mark.parametrize("size", [3, 2**16], ids=["small", "large"])
@pytest.mark.parametrize("dtype", HALVES)
def test_every_form_of_a_half_precision_sum(dtype, size):
    ids = shuffled_ids(3001, size)
    for found in half_sum_forms(to_mlx(np.ones(ids.size, dtype)), mx.array(ids), size):
        assert_same(found, counts(ids, size, dtype))


@pytest.mark.parametrize("dtype", HALVES)
def test_the_gradient_of_an_update_that_is_broadcast(dtype):
    x, wanted = to_mlx(np.zeros(3001, dtype)), np.array(3001).astype(dtype)
    for index in (mx.arange(3001), np.s_[::-1], ...):
        gradient = mx.grad(lambda u, index=index: s64.at(x)[index].add(u).sum())
        assert_same(gradient(x[0]), wanted)


@pytest.mark.parametrize("dtype", [*HALVES, "float32", "complex64"])
def test_every_form_of_a_mean(dtype):
    ids = shuffled_ids(3000, 9)
    data, x = np.full(ids.size, 0.1, dtype), np.full(9, 0.1, dtype)
    for found in (
        s64.segment_mean(data, ids, 9),
        s64.segment_mean(data, ids, 8 * ids.size + 2**16)[:9],
        s64.scatter_elements(x, ids, data, 0, "mean"),
        s64.scatter_nd(x, ids[:, None], data, "mean"),
    ):
        np.testing.assert_allclose(to_numpy(found).astype("c8"), x.astype("c8"), 1e-6)


def skewed_ids(rng, count, size):
    """A few heavy ids among light ones. Some are out of range."""
    heavy = rng.integers(0, size, 3)[rng.integers(0, 3, count)]
    return np.where(rng.random(count) < 0.7, heavy, rng.integers(-1, size + 1, count))


@pytest.mark.parametrize("dtype", [*HALVES, "float32", "complex64"])
@pytest.mark.parametrize(
    ("count", "shape"),
    [
        (9000, (5,)),
        (9000, (2**18,)),
        (9000, (700, 3)),
        (9000, (2, 33)),
        (9000, (999, 17)),
        (2500, (9000, 2, 35)),
    ],
    ids=str,
)
def test_heavy_segments_among_light_ones(count, shape, dtype, stream):
    rng = np.random.default_rng(count)
    ids = skewed_ids(rng, count, shape[0])
    data = rng.uniform(0.5, 1, (count, *shape[1:])).astype(dtype)
    if dtype not in HALVES:
        # Each heavy segment begins with a value that the rest cannot change.
        data[np.unique(ids, return_index=True)[1]] *= 2**25 if count > 5000 else 2**9
    found = s64.segment_sum(data, ids, shape[0])
    index = np.where(ids < 0, shape[0], ids)
    # On the CPU, only a light segment may use the whole of the bound.
    if_heavy = 2.0**-26 if stream == mx.cpu else 2.0**-16
    bound = np.where(np.bincount(index)[: shape[0]] > 512, if_heavy, BOUND)
    bound = np.pad(bound, (0, shape[0] - bound.size)).repeat(
        np.prod(shape[1:], dtype=int)
    )
    assert_accurate(found, np.zeros(shape, dtype), index, data, bound)


@pytest.mark.parametrize("width", [1, 32])
def test_segments_on_either_side_of_the_plain_limit(width):
    """Up to 512 updates may be summed in plain float32. There are many such rows."""
    sizes = np.pad([1, 511, 512, 513, 514, *[600] * 20], (0, 30_000 // width))
    ids = np.random.default_rng(0).permutation(np.repeat(range(sizes.size), sizes))
    ones = mx.broadcast_to(mx.array(1.0), (ids.size, width))
    found = s64.segment_sum(ones, ids, sizes.size)
    assert_same(found, np.outer(sizes, np.ones(width)).astype(np.float32))


@settings(max_examples=60)
@given(
    shape=st.sampled_from([(4,), (9000,), (3, 5), (400, 37), (2, 900, 33)]),
    count=st.sampled_from([2, 40, 700]),
    dtype=st.sampled_from(HALVES),
    method=st.sampled_from(["add", "subtract"]),
    view=st.sampled_from(sorted(VIEWS)),
    seed=st.integers(0, 2**32),
)
def test_half_precision_sums_round_once(shape, count, dtype, method, view, seed):
    rng = np.random.default_rng(seed)
    axis = len(shape) // 3
    columns = [np.s_[:], np.s_[::-1], np.s_[1::2]][rng.integers(3)]
    index = (*[ALL] * axis, skewed_ids(rng, count, shape[axis]), columns)[: len(shape)]
    options = {"mode": str(rng.choice(["drop", "clip"]))}
    selected = selected_slots(shape, index, "clip").shape
    if rng.random() < 0.3:
        options["where"] = rng.random(selected) < 0.8
    x = rng.normal(size=shape).astype(dtype)
    updates = VIEWS[view](to_mlx(rng.normal(1, 1, selected).astype(dtype)))
    found = call(method, to_mlx(x), index, updates, **options)
    terms = to_numpy(updates) if method == "add" else -to_numpy(updates)
    assert_accurate(found, x, index, terms, of_float32_totals(count), **options)


@pytest.mark.parametrize("size", [8, 2**16])
@pytest.mark.parametrize("method", ["add", "subtract"])
@pytest.mark.parametrize("dtype", HALVES)
def test_special_values_in_half_precision(dtype, method, size):
    top = 60_000 if dtype == "float16" else 1e38
    slots = [
        (-0.0, [-0.0, -0.0], -0.0),
        (-0.0, [-0.0, 0.0], 0.0),
        (-0.0, [1, -1], 0.0),
        (1, [np.inf, 1], np.inf),
        (1, [np.inf, -np.inf], np.nan),
        (top, [top, -top], top),
        (top, [top, top, top], np.inf),
    ]
    x, wanted = np.zeros((2, size), dtype)
    x[:7], wanted[:7] = [s[0] for s in slots], [s[2] for s in slots]
    # A signalling NaN, in a slot with no update.
    bits_of(x)[7] = bits_of(wanted)[7] = bits_of(np.array(np.inf, dtype)) + 1
    index = np.repeat(range(7), [len(s[1]) for s in slots])
    terms = np.concatenate([s[1] for s in slots]).astype(dtype)
    found = call(method, to_mlx(x), index, terms if method == "add" else -terms)
    assert_same_bits(found, wanted)
    assert bits_of(to_numpy(found))[7] == bits_of(x)[7]


@pytest.mark.parametrize("dtype", [*HALVES, "float32", "float64"])
@pytest.mark.parametrize("width", [1, 64])
def test_a_small_update_to_a_large_array_needs_little_scratch(dtype, width):
    ids = mx.array(skewed_ids(np.random.default_rng(0), 2000 // width + 600, 2**14))
    data = to_mlx(np.ones((ids.size, width), dtype))
    peak, result = peak_bytes(s64.segment_sum, data, ids, 2**22 // width)
    assert peak - result < 200 * data.size < result * 1.1


@pytest.mark.parametrize("dtype", [mx.bfloat16, mx.float32, mx.int64], ids=str)
@pytest.mark.parametrize("width", [3, 64])
def test_billions_of_updates_into_no_segments(width, dtype):
    ids = mx.broadcast_to(mx.array(0), (2**30,))
    data = mx.broadcast_to(mx.array(1, dtype), (ids.size, width))
    assert_same(
        s64.segment_sum(data, ids, 0).astype(mx.int32), np.zeros((0, width), "i4")
    )


@pytest.mark.cpu_only
@pytest.mark.parametrize("size", [43, 2**18, 2**20])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_add_on_the_cpu_keeps_the_bits_of_numpy(dtype, size):
    """In float32 only up to 512 updates. Each size takes another path."""
    rng = np.random.default_rng(0)
    counts = np.pad([512, 513, 2**17, *rng.integers(400, 600, 40)], (0, size - 43))
    index = rng.permutation(np.repeat(range(size), counts))
    x, updates = (rng.normal(size=n).astype(dtype) for n in (size, index.size))
    found = to_numpy(call("add", *to_mlx((x, index, updates)), stream=mx.cpu))
    plain = (counts <= 512) | (dtype == "float64")
    assert_same_bits(found[plain], expected("add", x, index, updates)[plain])
    assert_accurate(
        found[~plain], x[~plain], *heavy_only(index, updates, ~plain), 2.0**-26
    )


def heavy_only(index, updates, is_heavy):
    kept = is_heavy[index]
    return np.cumsum(is_heavy)[index[kept]] - 1, updates[kept]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_deterministic_sum_is_minus_zero_only_if_every_term_is(dtype):
    x, updates = np.array([-0.0, -0.0, 0], dtype), np.array([-0.0, 0, -0.0], dtype)
    found = s64.at(to_mlx(x))[[0, 1, 2]].add(updates, deterministic=True)
    assert_same_bits(found, np.array([-0.0, 0, 0], dtype))
