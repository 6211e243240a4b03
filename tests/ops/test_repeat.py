"""`repeat`."""

from functools import partial

import mlx.core as mx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import mlx_scatter64 as s64
from bad_input import JUNK, check_error, huge, result_or_none
from graphs import pending_nodes
from keys import KEY_DTYPES, extremes
from reference import ALL_DTYPES, any_bits, assert_same, to_mlx, to_numpy
from sorting import check_repeat, repeated
from views import VIEWS

pytestmark = pytest.mark.usefixtures("stream")


def any_values(rng, shape, dtype):
    if dtype == "bool":
        return rng.random(shape) < 0.5
    return any_bits(rng, int(np.prod(shape)), dtype).reshape(shape)


@settings(max_examples=settings().max_examples // 2)
@given(
    shape=hnp.array_shapes(min_side=0, max_side=9),
    dtypes=st.tuples(st.sampled_from(ALL_DTYPES), st.sampled_from(KEY_DTYPES)),
    size=st.none() | st.integers(0, 90),
    seed=st.integers(0, 2**32),
)
def test_drawn_calls_match_numpy(shape, dtypes, size, seed):
    rng = np.random.default_rng(seed)
    axis = int(rng.integers(-len(shape), len(shape)))
    lengths = [0, 0, 1, 2, 8, 9, 40] + [-3] * (size is not None)
    counts = rng.choice(lengths, [shape[axis], shape[axis], 1, ()][rng.integers(4)])
    x, counts = any_values(rng, shape, dtypes[0]), np.asarray(counts).astype(dtypes[1])
    check_repeat(x, counts, size, axis, 1)


@pytest.mark.quick("repeat", dtype="int64")
@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_every_bit_is_kept(rng, dtype):
    counts = rng.integers(12, size=20)
    for shape in [(20,), (20, 3), (20, 37)]:
        x = any_values(rng, shape, dtype)
        for size in (None, 50, 250):
            check_repeat(x, counts, size, 0, 1)


@pytest.mark.parametrize("dtype", KEY_DTYPES)
def test_with_a_size_any_count_is_legal(dtype):
    for count in extremes(dtype)[::3]:
        check_repeat(np.arange(3), np.array([1, count, 1], dtype), 4, 0, -1)


@pytest.mark.parametrize("rows", [40, 5000, 80_000])
def test_a_total_that_passes_32_bits_does_not_wrap(rows):
    for count in (2**16, 2**31 - 1, 2**32):
        counts = np.full(rows, count)
        counts[:3] = 2, 0, 1
        check_repeat(np.arange(rows), counts, 70)


def test_counts_far_apart_that_add_up_to_2_to_the_32():
    counts = np.zeros(4096, np.int32)
    counts[:2048:512] = 2**30
    check_repeat(np.arange(4096), counts, 5, 0, -1)
    check_error(partial(s64.repeat, counts, counts), ValueError, "repeat", "or more")


@pytest.mark.races
@pytest.mark.parametrize("rows", [4096, 4097, 17 * 4096 + 1])
def test_counts_that_take_several_tiles(rng, rows):
    check_repeat(np.arange(rows), rng.integers(3, size=rows) // 2)


def test_so_many_counts_that_the_totals_of_their_tiles_are_scanned(rng):
    counts = np.zeros((2, 257 * 4096 + 1), np.int32)
    counts[:, rng.integers(counts.shape[1], size=3000)] = rng.integers(
        3, size=(2, 3000)
    )
    counts[:, -1] = 1
    x = np.arange(counts.shape[1], dtype=np.int32)
    found = mx.vmap(lambda own: s64.repeat(x, own, 4000))(mx.array(counts))
    assert_same(found, np.stack([repeated(x, own, 4000) for own in counts]))


def test_long_runs_among_short_and_empty_ones(rng):
    counts = rng.choice([0, 1, 5], 60_000, p=[0.5, 0.3, 0.2])
    counts[7], counts[20_000:50_000], counts[-2] = 150_000, 0, 33
    check_repeat(np.arange(len(counts), dtype=np.int32), counts, 200_001, 0, -1)


@pytest.mark.simulator
@pytest.mark.gpu_only
@pytest.mark.parametrize(
    "counts", [[1, 2**18, 1], [1, *[0] * 2**18, 1]], ids=["huge", "zeros"]
)
def test_no_thread_has_a_long_job(counts):
    import metalsim

    counts = mx.array(counts)
    with metalsim.counters() as c:
        mx.eval(s64.repeat(counts, counts))
    assert 0 < c.busiest_thread < 200


@pytest.mark.parametrize("view", VIEWS)
def test_any_layout(rng, view):
    for dtype in ("int16", "float64"):
        x = VIEWS[view](to_mlx(any_values(rng, (5, 5), dtype)))
        counts = VIEWS[view](to_mlx(rng.integers(1, 4, 5)))
        for axis in (0, 1):
            wanted = np.repeat(to_numpy(x), to_numpy(counts), axis)
            assert_same(s64.repeat(x, counts, axis=axis), wanted)


def test_arguments_as_users_hold_them():
    counts = np.array([2, 0, 1])
    for held in (
        counts.tolist(),
        tuple(counts),
        pd.Series(counts),
        counts.astype(">u2"),
    ):
        assert s64.repeat([2**40, 8, 9], held).tolist() == [2**40, 2**40, 9]
    assert s64.repeat(range(3), counts > 0).tolist() == [0, 2]
    assert s64.repeat(7, 3).tolist() == [7, 7, 7]
    assert s64.repeat([[1], [2]], [2, 1], axis=None).tolist() == [1, 1, 2]
    assert s64.repeat([], []).tolist() == []
    assert s64.repeat([], [], 2, fill_value=5).tolist() == [5, 5]
    for fill in (2**60 + 1, np.int64(2**60 + 1), mx.array(2**60 + 1)):
        assert s64.repeat([1], [1], 2, fill_value=fill).tolist() == [1, 2**60 + 1]


def test_with_a_size_or_a_plain_int_nothing_is_evaluated():
    counts = mx.arange(4) % 3
    s64.repeat(counts, counts, 5), s64.repeat(counts, 2)
    assert pending_nodes(counts) != []
    for count in (2, np.uint8(2)):
        doubled = mx.compile(partial(s64.repeat, counts=count))(counts)
        assert doubled.tolist() == [0, 0, 1, 1, 2, 2, 0, 0]


def test_under_compile(rng):
    # Calls that differ in one argument must not be merged.
    calls = [(4, 0, 0.1), (4, 1, 0.1), (9, 0, 0.1), (9, 0, -np.inf)]
    every_way = mx.compile(lambda x, n: [s64.repeat(x, n, *call) for call in calls])
    for _ in range(2):
        x, counts = rng.random((3, 3), np.float32), rng.integers(3, size=3)
        for found, call in zip(every_way(*to_mlx((x, counts))), calls, strict=True):
            assert_same(found, repeated(x, counts, *call))


@pytest.mark.parametrize("transform", [lambda f: f, mx.compile])
def test_derivatives(transform):
    x, fill = mx.array([[1.0, 2.0, 3.0]]), mx.array(5.0)

    @transform
    def function(x, fill):
        # These counts are 2, 0 and 1.
        return s64.repeat(x, (x[0] + 1).astype(mx.int32) % 3, 5, 1, fill)

    weights = mx.array([[1.0, 2, 4, 8, 16]])
    by_x, by_fill = mx.vjp(function, [x, fill], [weights])[1]
    assert (by_x.tolist(), by_fill.item()) == ([[3, 0, 4]], 24)
    change = mx.jvp(function, [x, fill], [10 * x, -fill])[1][0]
    assert change.tolist() == [[10, 10, 30, -5, -5]]
    change = mx.jvp(lambda x: function(x, fill), [x], [x])[1][0]
    assert change.tolist() == [[1, 1, 3, 0, 0]]
    slopes = mx.grad(lambda x: (function(x, fill) ** 3).sum())
    assert mx.grad(lambda x: slopes(x).sum())(x).tolist() == [[12, 0, 18]]
    assert mx.vmap(slopes)(mx.stack([x, x + 1])).tolist() == [
        [[6, 0, 27]],
        [[0, 27, 96]],
    ]


def test_the_gradient_needs_no_size_and_skips_what_was_cut():
    def total(x, size):
        return s64.repeat(x, [2, 0, 3], size).sum()

    assert mx.grad(total)(mx.ones(3), None).tolist() == [2, 0, 3]
    assert mx.grad(total)(mx.ones(3), 3).tolist() == [2, 0, 1]


def test_the_gradient_of_a_long_run_does_not_stall():
    x, ones = mx.ones(2, mx.bfloat16), mx.ones(4097, mx.bfloat16)
    (gradient,) = mx.vjp(lambda x: s64.repeat(x, [4096, 1]), [x], [ones])[1]
    assert gradient.tolist() == [4096, 1]


X = mx.array([1, 2])
ERRORS = {
    "a negative count": (lambda: s64.repeat(X, [3, -2]), ValueError, "-2", "size"),
    "a negative int": (lambda: s64.repeat(X, -1), ValueError, "-1", "size"),
    "a total": (
        lambda: s64.repeat(X, [2**30, 1]), ValueError, str(2**30 + 1), str(2**30)),
    "a total that would wrap": (
        lambda: s64.repeat(X, np.uint64([2**63] * 2)), ValueError, "or more", "Split"),
    "a large int": (lambda: s64.repeat(X, 2**40), ValueError, str(2**41), "Split"),
    "float counts": (lambda: s64.repeat(X, [1.0, 2]), TypeError, "counts", "astype"),
    "too many counts": (lambda: s64.repeat(X, [1] * 3), ValueError, "(3,)", "2 rows"),
    "a matrix of counts": (lambda: s64.repeat(X, [[1, 1]]), ValueError, "(1, 2)"),
    "an axis": (lambda: s64.repeat(X, X, axis=1), ValueError, "axis", "-1 to 0"),
    "a negative size": (lambda: s64.repeat(X, X, -1), ValueError, "-1", "size"),
    "size": (lambda: s64.repeat(X, X, 2**30 + 1), ValueError, str(2**30 + 1), "Split"),
    "rows": (lambda: s64.repeat(huge(2**30 + 1), 0), ValueError, str(2**30 + 1)),
    "memory": (lambda: s64.repeat(huge(2, 2**20), X, 2**30), ValueError, "bytes"),
    "a row to fill with": (
        lambda: s64.repeat(X, X, 9, 0, X), ValueError, "fill_value", "(2,)", "scalar"),
    "a fill out of range": (
        lambda: s64.repeat(X, X, 9, 0, 2**31), ValueError, "fill_value", "int32"),
    "a complex fill": (
        lambda: s64.repeat(X, X, 9, 0, mx.array(1j)), TypeError, "fill_value", "real"),
    "compile": (lambda: mx.compile(s64.repeat)(X, X), ValueError, "pass size"),
    "vmap": (lambda: mx.vmap(s64.repeat)(X[None], X[None]), ValueError, "pass size"),
    "shapeless": (
        lambda: mx.compile(lambda x: s64.repeat(x, x, 3), shapeless=True)(X + 1).item(),
        ValueError, "shapeless"),
}  # fmt: skip


@pytest.mark.parametrize("case", ERRORS)
def test_errors(case):
    call, kind, *fragments = ERRORS[case]
    check_error(call, kind, "repeat", *fragments)


@given(JUNK, JUNK)
def test_any_input_gives_a_result_or_an_error_that_names_the_op(a, b):
    for arguments in [(a, 2, 3), (X, a, 3), (X, X, 3, a, 0), (X, X, 3, 0, b)]:
        result = result_or_none("repeat", partial(s64.repeat, *arguments))
        assert result is None or 3 in to_numpy(result).shape
