"""The `dtype` argument, and sums and products of updates that are narrower than `x`."""

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_scatter64 as s64
from peak_memory import peak_bytes
from reference import (
    ALL_DTYPES,
    INEXACT,
    any_bits,
    assert_same,
    check,
    expected,
    to_mlx,
    values_for,
)
from segment_data import SEEDS, by_segment
from views import VIEWS

pytestmark = pytest.mark.usefixtures("stream")


def bincount(data, ids, size, **options):
    return s64.bincount(ids, data, length=size, **options)


FUNCTIONS = [s64.segment_sum, s64.segment_prod, s64.segment_mean, bincount]


def mlx_dtype(name):
    return mx.bool_ if name == "bool" else getattr(mx, name)


@pytest.mark.quick
def test_int32_values_sum_and_multiply_past_32_bits():
    data, ids = mx.full(3, 2**30, mx.int32), [0, 0, 0]
    found = [f(data, ids, 1, dtype=mx.int64) for f in FUNCTIONS]
    assert [a.item() for a in found] == [3 * 2**30, 0, 2**30, 3 * 2**30]
    assert {a.dtype for a in found} == {mx.int64}
    assert s64.segment_prod(-data[:2], ids[:2], dtype=mx.int64).item() == 2**60


@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_every_pair_of_dtypes_casts_first_as_numpy_does(stream, dtype):
    rng = np.random.default_rng(0)
    ids = rng.integers(0, 5, 12)
    for own in ALL_DTYPES:
        is_refused = own == "complex64" or (own == "float64" and stream == mx.gpu)
        if is_refused and own != dtype:
            continue
        # A negative float has no defined cast to an unsigned integer.
        least = 0 if own in INEXACT or own[0] == "u" or dtype in INEXACT else -2
        data = rng.integers(least, 3, 12).astype(own)
        for function, ufunc in [
            (s64.segment_sum, np.add),
            (s64.segment_prod, np.multiply),
        ]:
            wanted = np.full(6, ufunc.identity, dtype)
            ufunc.at(wanted, ids, data.astype(dtype))
            assert_same(function(to_mlx(data), ids, 6, dtype=mlx_dtype(dtype)), wanted)


@settings(max_examples=120)
@given(
    own=st.sampled_from(
        ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32"]
    ),
    dtype=st.sampled_from(["int32", "uint32", "int64", "uint64"]),
    method=st.sampled_from(["add", "multiply"]),
    shape=st.sampled_from([(50, 1), (5000, 1), (50, 3), (50, 40), (2, 4500)]),
    view=st.sampled_from(sorted(VIEWS)),
    seed=SEEDS,
)
def test_integers_of_the_full_range_in_any_layout(
    own, dtype, method, shape, view, seed
):
    rng = np.random.default_rng(seed)
    count, columns = shape
    index = rng.integers(-31, 31, count).astype(rng.choice(["int32", "int64"]))
    updates = VIEWS[view](to_mlx(values_for(method, rng, shape, own, count)))
    check(method, values_for(method, rng, (30, columns), dtype), index, updates)


@pytest.mark.parametrize(
    "own", ["int8", "uint16", "int32", "uint32", "float16", "bfloat16", "float32"]
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_any_bits_are_widened_to_a_float(dtype, own):
    updates = any_bits(np.random.default_rng(0), 2000, own)
    with np.errstate(all="ignore"):
        if own in ("bfloat16", "float32") and dtype == "float32":
            # A GPU may flush these to zero.
            updates[abs(updates.astype(float)) < 2.0**-126] = 0
        for method in ("add", "multiply"):
            check(method, np.ones(2000, dtype), np.arange(2000), updates)


@pytest.mark.parametrize(
    ("own", "dtype"),
    [("int32", "int64"), ("int8", "int32"), ("bool", "int64"), ("int8", "uint16")],
)
def test_an_integer_mean_in_another_dtype(own, dtype):
    rng = np.random.default_rng(0)
    data, ids = values_for("add", rng, (45, 2), own), rng.integers(0, 5, 45)

    def mean(rows, _):
        return rows.astype(dtype).astype(object).sum(0) // len(rows)

    found = s64.segment_mean(data, ids, 6, dtype=mlx_dtype(dtype))
    assert_same(found, by_segment(mean, data, ids, 6, 0, dtype))


@pytest.mark.parametrize("size", [2, 2**16])
@pytest.mark.parametrize("own", ["bool", "int8", "int32", "int64", "float16"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_float_mean_of_other_data(dtype, own, size):
    data = to_mlx(np.array([1, 0, 0, 0, 1], own))
    found = s64.segment_mean(data, [0, 0, 0, 0, 1], size, dtype=mlx_dtype(dtype))
    assert_same(found, np.pad(np.array([0.25, 1], dtype), (0, size - 2)))


def test_counts_in_a_dtype():
    for dtype in (mx.uint8, mx.int32, mx.bfloat16, mx.float64):
        found = s64.bincount([2] * 300 + [0], dtype=dtype)
        assert found.dtype == dtype
        assert found.tolist() == [1, 0, 44 if dtype == mx.uint8 else 300]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_lists_and_numpy_arrays_are_not_narrowed_on_the_way(function):
    assert function([0.1], [0], 1, dtype=mx.float64).tolist() == [0.1]
    assert function([2**63], [0], 1, dtype=mx.uint64).tolist() == [2**63]
    assert function(np.array([0.5]), [0], 1, dtype=mx.float16).tolist() == [0.5]
    assert function(np.int8([-3]), [0], 1, dtype=mx.int64).tolist() == [-3]


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    ("own", "dtype"), [("int32", "int64"), ("int8", "int32"), ("float16", "float32")]
)
def test_no_widened_copy_is_made(own, dtype, function):
    data, ids = to_mlx(np.ones(2**17, own)), mx.arange(2**17) % 4
    peak, _ = peak_bytes(lambda *a: function(*a, 4, dtype=mlx_dtype(dtype)), data, ids)
    assert peak < data.size


def test_no_widened_copy_is_made_for_float64():
    data, ids = mx.ones(2**17), mx.arange(2**17) % 4
    peak, _ = peak_bytes(lambda *a: s64.segment_sum(*a, 4, dtype=mx.float64), data, ids)
    assert peak < data.size


@pytest.mark.parametrize("function", FUNCTIONS)
def test_transforms_match_those_of_a_cast(function):
    data, ids = mx.array([[1, 2, 4, 0.5], [8, 1, 2, 2]], mx.float16), [1, 0, 1, 7]

    def transformed(f):
        yield mx.vmap(f)(data)
        yield mx.compile(f)(data[0])
        yield mx.grad(lambda d: (f(d) ** 2).sum())(data[0])
        yield mx.jvp(f, [data[0]], [data[1]])[1][0]

    found = transformed(lambda d: function(d, ids, 3, dtype=mx.float32))
    wanted = transformed(lambda d: function(d.astype(mx.float32), ids, 3))
    for a, b in zip(found, wanted, strict=True):
        assert_same(a, np.array(b))


def test_a_batch_of_float32_sums_into_float64():
    data, index = np.float32([[0.1, 3, 5], [1e9, 1, 1]]), np.array([1, 1, 0])
    batched = mx.vmap(lambda d: s64.segment_sum(d, index, 2, dtype=mx.float64))
    wanted = np.stack([expected("add", np.zeros(2), index, row) for row in data])
    assert_same(batched(mx.array(data)), wanted)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_bad_dtype_is_named(function):
    with pytest.raises(TypeError, match=r"\[\w+\] .*'int64' as a dtype.*mx.int64"):
        function([1], [0], 1, dtype="int64")
    with pytest.raises(TypeError, match=r"\[\w+\] .* is complex.*Pass its real part"):
        function(mx.array([1j]), [0], 1, dtype=mx.float32)
