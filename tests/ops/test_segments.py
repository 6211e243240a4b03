"""The segment ops, against JAX and NumPy. test_mean.py has more on the mean."""

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_scatter64 as s64
from reference import (
    ALL_DTYPES,
    INEXACT,
    assert_same,
    to_mlx,
    to_numpy,
    values_for,
)
from segment_data import SEEDS, SHAPES, by_segment

pytestmark = pytest.mark.usefixtures("stream")

METHODS = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}


@pytest.fixture
def jax():
    """JAX, with its 64-bit dtypes turned on."""
    module = pytest.importorskip("jax")
    # JAX compiles each example and runs it once, so optimising would only cost time.
    module.config.update("jax_disable_most_optimizations", True)
    with module.enable_x64():
        yield module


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
def test_sum_prod_max_and_min_match_jax(jax, name, shape, dtype, count, mode, seed):
    rng = np.random.default_rng(seed)
    data = values_for(METHODS[name], rng, shape, dtype, per_slot=16)
    ids = rng.integers(-2, 7, shape[0])
    # JAX cannot size a result with no segments.
    count = count or (None if ids.max(initial=-1) >= 0 else 1)
    wanted = getattr(jax.ops, f"segment_{name}")(data, ids, count, mode=mode)
    # JAX does not widen small integers.
    data, ids = to_mlx((data, ids))
    own = {"dtype": data.dtype} if name in ("sum", "prod") else {}
    found = getattr(s64, f"segment_{name}")(data, ids, count, mode=mode, **own)
    assert_same(found, np.asarray(wanted))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "uint16", "int32"])
def test_small_integers_have_the_dtypes_of_mlx(dtype):
    data = to_mlx(np.array([200, 100, 100]).astype(dtype))
    for ours, theirs in [(s64.segment_sum, mx.sum), (s64.segment_prod, mx.prod)]:
        assert_same(ours(data, [0] * 3), to_numpy(theirs(data, keepdims=True)))
    assert_same(s64.segment_sum([True, True], [0, 0]), np.int32([2]))
    assert_same(s64.segment_sum(np.uint8([200, 100]), [0, 0]), np.uint32([300]))


def test_python_floats_are_compared_with_all_their_bits():
    assert s64.segment_argmax([0.0, 1e-60, 1.0, 1 + 1e-12], [0, 0, 1, 1]).tolist() == [
        1,
        3,
    ]
    assert s64.segment_argmin([1e-60, 0], [0, 0]).tolist() == [1]


@pytest.mark.parametrize("name", [*METHODS, "mean"])
def test_gradients_match_jax(jax, name):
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


@pytest.mark.quick(
    "segment_sum",
    "segment_prod",
    "segment_max",
    "segment_min",
    "segment_mean",
    "segment_argmax",
    "segment_argmin",
)
@pytest.mark.parametrize("name", [*METHODS, "mean", "argmax", "argmin"])
def test_int64_matches_numpy(name):
    rng = np.random.default_rng(0)
    data = values_for(METHODS.get(name, "maximum"), rng, 200, "int64", per_slot=40)
    ids = rng.integers(0, 5, 200)

    def reduce(rows, row_numbers):
        if name == "mean":
            return sum(rows.tolist()) // len(rows)
        result = getattr(np, name)(rows)
        return row_numbers[result] if name.startswith("arg") else result

    found = getattr(s64, f"segment_{name}")(*to_mlx((data, ids)))
    assert_same(found, by_segment(reduce, data, ids, 5, 0, np.int64))


@given(
    name=st.sampled_from(["argmax", "argmin"]),
    shape=SHAPES,
    dtype=st.sampled_from(ALL_DTYPES),
    seed=SEEDS,
)
def test_argmax_and_argmin_match_numpy(name, shape, dtype, seed):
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
