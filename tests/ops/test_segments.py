"""The segment ops against JAX and NumPy, and `bincount`."""

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_scatter64 as s64
from reference import (
    ALL_DTYPES,
    INDEX_DTYPES,
    INEXACT,
    assert_same,
    full_range,
    to_mlx,
    to_numpy,
    values_for,
)

jax = pytest.importorskip("jax")
pytestmark = [pytest.mark.usefixtures("stream"), pytest.mark.one_schedule]

METHODS = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}
SHAPES = st.sampled_from([(0,), (1,), (45,), (45, 3), (45, 2, 2)])
SEEDS = st.integers(0, 2**32)


@pytest.fixture(autouse=True)
def _jax_in_64_bits():
    with jax.enable_x64():
        yield


# JAX compiles for each new example.
@settings(max_examples=100)
@given(
    name=st.sampled_from(list(METHODS)),
    shape=SHAPES,
    dtype=st.sampled_from(["int64", "uint64", "int8", "float16", "float32", "float64"]),
    count=st.sampled_from([None, 4, 9]),
    mode=st.sampled_from(["drop", "clip"]),
    seed=SEEDS,
)
def test_they_match_jax(name, shape, dtype, count, mode, seed):
    rng = np.random.default_rng(seed)
    data = values_for(METHODS[name], rng, shape, dtype, per_slot=16)
    ids = rng.integers(-2, 7, shape[0])
    # JAX cannot size a result with no segments.
    count = count or (None if ids.max(initial=-1) >= 0 else 1)
    wanted = getattr(jax.ops, f"segment_{name}")(data, ids, count, mode=mode)
    found = getattr(s64, f"segment_{name}")(*to_mlx((data, ids)), count, mode=mode)
    assert_same(found, np.asarray(wanted))


@pytest.mark.parametrize("name", [*METHODS, "mean"])
def test_gradients_match_jax(name):
    rng = np.random.default_rng(0)
    data, weights = (rng.integers(1, 4, (n, 2)).astype(np.float32) for n in (12, 5))
    ids = np.array([0, 0, 0, 0, 0, 1, 3, 3, 3, -1, 9, 0])

    def in_jax(data):
        if name != "mean":
            return getattr(jax.ops, f"segment_{name}")(data, ids, 5)
        counts = np.maximum(np.bincount(ids[ids >= 0])[:5, None], 1)
        return jax.ops.segment_sum(data, ids, 5) / counts.astype(np.float32)

    def products(data):
        # JAX differentiates no product with duplicate ids.
        return jax.numpy.stack([data[ids == n].prod(0) for n in range(5)])

    (wanted,) = jax.vjp(products if name == "prod" else in_jax, data)[1](weights)
    ours = getattr(s64, f"segment_{name}")
    _, (found,) = mx.vjp(
        lambda d: ours(d, ids, 5), [mx.array(data)], [mx.array(weights)]
    )
    np.testing.assert_allclose(to_numpy(found), wanted, rtol=1e-6)


def by_segment(function, data, ids, count, empty, dtype):
    result = np.full((count, *data.shape[1:]), empty, dtype)
    for segment in set(ids.tolist()) & set(range(count)):
        result[segment] = function(data[ids == segment], np.flatnonzero(ids == segment))
    return result


@given(
    name=st.sampled_from(["argmax", "argmin"]),
    shape=SHAPES,
    dtype=st.sampled_from(ALL_DTYPES),
    seed=SEEDS,
)
def test_the_first_best_row_is_numpys(name, shape, dtype, seed):
    rng = np.random.default_rng(seed)
    # Few values, so that they tie.
    if dtype in INEXACT:
        tiny = float(np.finfo("float32" if dtype == "bfloat16" else dtype).tiny) / 4
        pool = [0.0, -0.0, tiny, -tiny, 1, -2, np.inf, -np.inf, np.nan, -np.nan]
        data = rng.choice(rng.choice(pool, 4), (*shape, 2))
        is_complex = dtype == "complex64"
        data = data.astype(np.float32).view(dtype) if is_complex else data.astype(dtype)
        data = data[..., 0].copy()
    else:
        data = rng.choice(values_for("maximum", rng, 4, dtype), shape)
    ids = rng.integers(-1, 7, shape[0])

    def first(rows, places):
        exact = rows.astype(np.float32) if dtype == "bfloat16" else rows
        return places[getattr(np, name)(exact, axis=0)]

    found = getattr(s64, f"segment_{name}")(to_mlx(data), ids, 6)
    assert_same(found, by_segment(first, data, ids, 6, -1, np.int64))


@given(
    shape=SHAPES,
    dtype=st.sampled_from([*INDEX_DTYPES, "float32", "float64"]),
    seed=SEEDS,
)
def test_means(shape, dtype, seed):
    rng = np.random.default_rng(seed)
    data, ids = values_for("add", rng, shape, dtype), rng.integers(-1, 7, shape[0])

    def mean(rows, _):
        if dtype in INEXACT:
            return rows.sum(0) / len(rows)
        return rows.astype(object).sum(0) // len(rows)

    assert_same(
        s64.segment_mean(data, ids, 6), by_segment(mean, data, ids, 6, 0, dtype)
    )


@pytest.mark.parametrize("count", [2**16 - 2, 2**16 + 2])
def test_a_mean_whose_sum_is_near_32_bits(count):
    for value in (np.int16(-(2**15)), np.uint16(2**16 - 1)):
        found = s64.segment_mean(np.full(count, value), np.zeros(count, np.int32), 1)
        assert_same(found, np.array([value]))


def test_empty_segments_of_bools_and_complex_numbers():
    flags, numbers, ids = [False, True], mx.array([1j, 2]), [0, 0]
    assert s64.segment_max(flags, ids, 2).tolist() == [True, False]
    assert s64.segment_min(flags, ids, 2).tolist() == [False, True]
    assert s64.segment_prod(numbers, ids, 2).tolist() == [2j, 1]
    assert s64.segment_min(numbers, ids, 2).tolist() == [1j, complex(np.inf, np.inf)]


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64"])
def test_a_negative_id_of_any_width_is_dropped(dtype):
    ids = np.array([-1, np.iinfo(dtype).min, 3], dtype)
    found = s64.segment_sum([1, 2, 4], ids, 2**17)
    assert (found[3].item(), found.sum().item()) == (4, 4)
    assert s64.segment_sum([1, 2], ids[:2]).shape == (0,)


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
