"""float64 and complex64."""

import itertools
import platform

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from graphs import pending_nodes
from ordering import rounding_values, step
from reference import (
    ALL_DTYPES,
    ARITHMETIC,
    WIDE_FLOATS,
    any_bits,
    assert_same,
    assert_same_bits,
    bits_of,
    call,
    check_random,
    complex_of,
    expected,
    methods_of,
    to_mlx,
    to_numpy,
)
from views import VIEWS

pytestmark = pytest.mark.usefixtures("stream")

PARTS = [0, -0.0, 1, -3, np.inf, -np.inf, np.nan, 1e-40, 3e38]
EDGES = complex_of(*np.transpose(list(itertools.product(PARTS, PARTS))))


def float64(*values):
    return mx.array(values, mx.float64)


def pairs_of(dtype):
    rng = np.random.default_rng(0)
    edges = EDGES if dtype == "complex64" else np.array([*PARTS, 5e-324, 1e308])
    for side in np.meshgrid(edges, edges):
        tame = rounding_values("add", rng, (999,), dtype)
        yield np.concatenate([side.ravel(), any_bits(rng, 999, dtype), tame])


@pytest.mark.parametrize("route", ["array", "unique", "whole"])
@pytest.mark.parametrize("method", ARITHMETIC)
@pytest.mark.parametrize("dtype", WIDE_FLOATS)
def test_one_update_gives_the_bits_of_numpy(dtype, method, route):
    x, updates = pairs_of(dtype)
    wanted = step(method, x, updates)
    if platform.machine() == "x86_64":
        assert_same_bits(expected(method, x, ..., updates), wanted)
    index = ... if route == "whole" else np.arange(x.size)
    # By default a complex sum is float32's, whose subnormals Metal may flush.
    may_flush = platform.system() == "Darwin" and method in ("add", "subtract")
    options = {"unique_indices": route == "unique", "deterministic": may_flush}
    assert_same_bits(call(method, *to_mlx((x, index, updates)), **options), wanted)


@pytest.mark.parametrize("method", ARITHMETIC)
@pytest.mark.parametrize("dtype", WIDE_FLOATS)
def test_many_updates_stay_within_the_rounding_bound(dtype, method):
    rng = np.random.default_rng(1)
    count = 3000
    x, updates = (rounding_values(method, rng, (n,), dtype) for n in (3, count))
    index = rng.integers(0, 3, count)
    wanted = expected(method, x, index, updates)
    is_sum = method in ("add", "subtract")
    scale = expected("add", abs(x), index, abs(updates)) if is_sum else abs(wanted)
    error = abs(to_numpy(call(method, *to_mlx((x, index, updates)))) - wanted)
    assert (error <= count * np.finfo(dtype).eps * scale).all()


@pytest.mark.parametrize("unique", [False, True])
@pytest.mark.parametrize("method", ["maximum", "minimum"])
def test_the_order_of_complex_numbers(method, unique):
    x, updates = pairs_of("complex64")
    index = np.arange(x.size)
    found = call(method, *to_mlx((x, index, updates)), unique_indices=unique)
    assert_same(bits_of(to_numpy(found)), bits_of(expected(method, x, index, updates)))


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("method", ["maximum", "minimum"])
@pytest.mark.races
def test_the_first_nan_or_zero_wins_a_complex_tie(method, is_sorted):
    rng = np.random.default_rng(2)
    index = np.arange(40).repeat(rng.integers(1, 99, 40))
    zeros, nans = EDGES[EDGES == 0], EDGES[np.isnan(EDGES)]
    x = np.full((40, 2), -1 if method == "maximum" else 1, np.complex64)
    x[:9] = rng.choice([*zeros, *nans[:2]], (9, 2))
    updates = np.stack([rng.choice(v, index.size) for v in (zeros, nans)], axis=1)
    found = call(method, *to_mlx((x, index, updates)), indices_are_sorted=is_sorted)
    assert_same(bits_of(to_numpy(found)), bits_of(expected(method, x, index, updates)))


@pytest.mark.parametrize("dtype", WIDE_FLOATS)
@pytest.mark.races
def test_set_keeps_every_bit_of_one_update(dtype):
    rng = np.random.default_rng(3)
    x, updates = any_bits(rng, 999, dtype), any_bits(rng, 9000, dtype)
    bits_of(updates)[::2] |= np.uint64(0x7FF000007F800000)
    index = rng.integers(0, 999, 9000)
    found = to_numpy(call("set", *to_mlx((x, index, updates))))
    assert_same(bits_of(found), expected("set", bits_of(x), index, bits_of(updates)))


@pytest.mark.parametrize("method", methods_of("float64"))
@pytest.mark.parametrize("dtype", WIDE_FLOATS)
def test_rows_masks_and_slices(dtype, method):
    rng = np.random.default_rng(4)
    index = np.s_[::-1, rng.integers(-5, 5, (2, 60)), 1:]
    check_random(method, rng, (2, 4, 3), index, dtype)
    check_random(method, rng, (2, 4, 3), index, dtype, where=rng.random((60, 2)) < 0.7)
    check_random(method, rng, (2, 4, 3), np.s_[:, [True, False] * 2], dtype)


@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_updates_of_any_dtype_are_cast_to_float64(dtype):
    rng = np.random.default_rng(5)
    values = rng.random(4000) < 0.5 if dtype == "bool" else any_bits(rng, 4000, dtype)
    with np.errstate(all="ignore"):
        edges = [*PARTS, 2**53 + 1, 2**53 + 3, -(2**63), 2**63 - 1]
        for place, edge in enumerate(edges):
            values[place] = np.array(edge).astype(dtype)
    for view in ("contiguous", "backwards", "unaligned"):
        updates = VIEWS[view](to_mlx(values))
        found = s64.at(to_mlx(np.zeros(4000)))[...].set(updates)
        with np.errstate(all="ignore"):
            assert_same_bits(found, values.real.astype(np.float64))


def test_a_float64_chain_converts_the_operand_only_at_its_ends(stream):
    x, index = float64(1, 2), mx.array([1, 1])
    counts = []
    for _ in range(3):
        x = s64.at(x)[index].multiply(0.5)
        counts.append(len(pending_nodes(x)))
    # The scatter, and for the GPU, which has no float64, the updates as integers.
    assert set(np.diff(counts)) == {2 if stream == mx.gpu else 1}
    x = s64.at(s64.at(x)[index].add(index))[index].multiply([[0.5, 0.1]])
    assert x.tolist() == [1, (2 / 64 + 2) * 0.5 * 0.1]


@pytest.mark.parametrize("held", [False, True])
def test_a_float64_buffer_is_reused_when_nothing_else_holds_it(held):
    x = to_mlx(np.arange(9999.0))
    original = np.array(x, copy=False).ctypes.data
    result = s64.at(x)[[5]].add(0.1)
    if not held:
        del x
    assert to_numpy(result)[5] == 5.1
    assert (np.array(result, copy=False).ctypes.data == original) != held
    if held:
        assert_same(x, np.arange(9999.0))
