"""`argsort`. tests/kernels/test_sort.py has the cases for the GPU's radix sort."""

import array
from functools import partial

import mlx.core as mx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_scatter64 as s64
from bad_input import JUNK, check_error, huge, result_or_none
from graphs import pending_nodes
from reference import ALL_DTYPES, any_bits, assert_same, to_mlx, to_numpy
from sorting import check_argsort, edge_values, stable_order
from views import VIEWS

pytestmark = pytest.mark.usefixtures("stream")

REAL_DTYPES = [dtype for dtype in ALL_DTYPES if dtype != "complex64"]


def tied_values(rng, dtype, shape):
    """Drawn from a few edge values and a few others."""
    pool = rng.choice(edge_values(dtype), rng.integers(1, 9))
    if dtype != "bool":
        pool = np.concatenate([pool, any_bits(rng, rng.integers(9), dtype)])
    return rng.choice(pool, shape)


@settings(max_examples=settings().max_examples // 3)
@given(
    dtypes=st.lists(st.sampled_from(REAL_DTYPES), min_size=1, max_size=3),
    rows=st.integers(0, 70) | st.just(1030),
    is_matrix=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_drawn_keys_match_numpy(dtypes, rows, is_matrix, seed):
    rng = np.random.default_rng(seed)
    if is_matrix:
        keys = tied_values(rng, dtypes[0], (rows, len(dtypes)))
    else:
        keys = tuple(tied_values(rng, dtype, rows) for dtype in dtypes)
    check_argsort(keys, tuple(rng.random(len(dtypes)) < 0.5))


@pytest.mark.quick("argsort", dtype="float64")
@pytest.mark.parametrize("dtype", REAL_DTYPES)
@pytest.mark.parametrize("rows", [100, 1100])
def test_edge_values_in_both_directions(rng, dtype, rows):
    keys = rng.choice(edge_values(dtype), rows)
    check_argsort(keys)
    check_argsort(keys, True)


def test_ties_keep_their_order_and_nan_is_last_in_both_directions():
    keys = mx.array([np.nan, 0.0, 1.0, -0.0, -np.nan, -np.inf, 1.0, 0.0])
    assert s64.argsort(keys).tolist() == [5, 1, 3, 7, 2, 6, 0, 4]
    assert s64.argsort(keys, descending=True).tolist() == [2, 6, 1, 3, 7, 5, 0, 4]


@pytest.mark.parametrize("rows", [60, 1100])
def test_each_column_of_a_matrix_has_its_own_direction(rng, rows):
    keys = rng.integers(-1, 2, (rows, 5)).astype(np.int8)
    for descending in (False, True, [False, True, True, False, True]):
        check_argsort(keys, descending)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
def test_any_layout(rng, view, dtype):
    for shape in [(50,), (50, 3)]:
        keys = VIEWS[view](to_mlx(rng.integers(-4, 4, shape).astype(dtype)))
        assert_same(s64.argsort(keys), stable_order(to_numpy(keys)))


def test_keys_as_users_hold_them():
    # float32 could not tell these apart.
    keys = np.array([1 + 2.0**-40, 1, 1 + 2.0**-41])
    for held in (
        keys.tolist(),
        tuple(keys.tolist()),
        pd.Series(keys, index=[2, 1, 0]),
        keys.astype(">f8"),
        array.array("d", keys),
        [[0.0, key] for key in keys.tolist()],
    ):
        assert s64.argsort(held).tolist() == [1, 2, 0]
    assert s64.argsort([2**64 - 1, 5, 2**63]).tolist() == [1, 2, 0]
    assert s64.argsort(np.array([255, 0, 1], np.uint8).view(bool)).tolist() == [1, 0, 2]
    assert s64.argsort(([1, 1], range(2)), np.array([False, True])).tolist() == [1, 0]
    assert_same(s64.argsort([]), np.zeros(0, np.int32))


@pytest.mark.parametrize("large", [2**53 + 1, np.int64(2**60 + 1)])
def test_an_int_among_floats_is_never_rounded(large):
    for items in ([0.5, large], [large, 0.5]):
        check_error(
            partial(s64.argsort, [items]), TypeError, "argsort", str(large), "rounded"
        )
        call = partial(s64.segment_argmax, items, [0, 0])
        check_error(call, TypeError, "segment_argmax", str(large), "rounded")
        assert s64.nonzero(items)[0].tolist() == [0, 1]
    assert s64.argsort([0.5, large - 1, -3]).tolist() == [2, 0, 1]


def test_nothing_is_evaluated():
    keys = mx.arange(9) % 4
    s64.argsort((keys, keys))
    assert pending_nodes(keys) != []


def test_under_compile(rng):
    # Calls that differ in one argument must not be merged.
    calls = [False, True, (True, False)]
    every_order = mx.compile(lambda *keys: [s64.argsort(keys, call) for call in calls])
    for _ in range(2):
        keys = rng.integers(3, size=20), rng.choice(edge_values("float64"), 20)
        for order, call in zip(every_order(*to_mlx(keys)), calls, strict=True):
            assert_same(order, stable_order(keys, call))


@pytest.mark.parametrize("items", [2, 256, 257, 2**16 + 1])
def test_a_batch_of_any_size(rng, items):
    keys = rng.integers(3, size=(items, 2), dtype=np.int8)
    wanted = np.argsort(keys, kind="stable").astype(np.int32)
    assert_same(mx.vmap(s64.argsort)(mx.array(keys)), wanted)


def test_derivatives_pass_by_the_order():
    def weighted(x):
        return (x[s64.argsort(x, descending=True)] * mx.array([1, 2, 4])).sum()

    x = mx.array([0.5, 2.0, 1.0])
    for function in (weighted, mx.compile(weighted)):
        assert mx.grad(function)(x).tolist() == [4, 1, 2]
        assert mx.jvp(function, [x], [mx.array([1.0, 0, 0])])[1][0].item() == 4


K = mx.array([1, 2])
ERRORS = {
    "complex": (lambda: s64.argsort([1j]), TypeError, "complex64", "columns"),
    "text": (lambda: s64.argsort(np.array(["a"])), TypeError, "U1", "numbers"),
    "a scalar": (lambda: s64.argsort(1.0), ValueError, "shape ()", "vector"),
    "three axes": (lambda: s64.argsort([[[1]]]), ValueError, "(1, 1, 1)", "matrix"),
    "no columns": (lambda: s64.argsort(mx.zeros((2, 0))), ValueError, "(2, 0)"),
    "many columns": (lambda: s64.argsort(huge(3, 4097)), ValueError, "4097", "4096"),
    "ragged columns": (lambda: s64.argsort((K, [1])), ValueError, "(2,), (1,)"),
    "a list of columns": (lambda: s64.argsort([K, K]), ValueError, "list", "tuple"),
    "too few directions": (
        lambda: s64.argsort((K, K), [True]), ValueError, "length 1", "2 columns"),
    "an axis": (lambda: s64.argsort(K, -1), TypeError, "-1", "descending", "True"),
    "a stream": (lambda: s64.argsort(K, stream="gpu"), TypeError, "stream"),
    "rows": (lambda: s64.argsort(huge(2**30 + 1)), ValueError, str(2**30 + 1), "Split"),
    "a batch of rows": (
        lambda: mx.vmap(s64.argsort)(huge(2**16, 2**16)), ValueError, str(2**32)),
    "shapeless": (
        lambda: mx.compile(s64.argsort, shapeless=True)(K + 1).item(),
        ValueError, "shapeless"),
}  # fmt: skip


@pytest.mark.parametrize("case", ERRORS)
def test_errors(case):
    call, kind, *fragments = ERRORS[case]
    check_error(call, kind, "argsort", *fragments)


@given(JUNK, JUNK)
def test_any_input_gives_an_order_or_an_error_that_names_the_op(keys, descending):
    for call in (partial(s64.argsort, keys), partial(s64.argsort, (K, K), descending)):
        order = result_or_none("argsort", call)
        assert order is None or sorted(order.tolist()) == list(range(len(order)))
