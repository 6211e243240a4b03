"""`nonzero`, which a read through a mask uses too."""

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import mlx_scatter64 as s64
from bad_input import check_error, huge
from graphs import pending_nodes
from keys import check_nonzero
from reference import ALL_DTYPES, assert_same, to_mlx
from views import VIEWS

pytestmark = pytest.mark.usefixtures("stream")


@settings(max_examples=settings().max_examples // 2)
@given(
    hnp.arrays(bool, hnp.array_shapes(max_dims=4, min_side=0, max_side=7)),
    st.sampled_from(ALL_DTYPES),
    st.none() | st.integers(0, 50),
    st.integers(-(2**31), 2**31 - 1),
)
def test_drawn_arrays_match_numpy(mask, dtype, size, fill_value):
    check_nonzero(to_mlx(mask.astype(dtype)), size, fill_value)


@pytest.mark.quick("nonzero", dtype="float64")
@pytest.mark.parametrize("dtype", [d for d in ALL_DTYPES if d != "bool"])
def test_any_bit_but_the_sign_of_a_float_is_nonzero(dtype):
    size = np.dtype(dtype).itemsize
    bits = (np.uint64(1) << np.arange(8 * size, dtype=np.uint64)).astype(f"u{size}")
    check_nonzero(to_mlx(np.concatenate([bits, 0 * bits, ~(0 * bits)]).view(dtype)))


@pytest.mark.parametrize("length", [1, 63, 64, 65, 256, 257, 8192, 8193])
def test_lengths_at_the_edges_of_words_and_tiles(length):
    draws = np.random.default_rng(0).random(length)
    draws[-1] = 0
    for density in (0, 0.002, 0.5, 1):
        check_nonzero(mx.array(draws < density))
    check_nonzero(mx.array(draws < 0.5), length // 3)


def test_tiles_that_have_grown():
    mask = np.zeros(2**20 + 70, bool)
    mask[[0, 319, 320, 2**19, -1]] = True
    check_nonzero(mx.array(mask), 6)


@pytest.mark.parametrize("view", VIEWS)
def test_any_layout(view):
    values = np.random.default_rng(0).integers(2, size=(5, 3, 9)) << 40
    check_nonzero(VIEWS[view](mx.array(values)))
    check_nonzero(VIEWS[view](mx.array(values > 0)))


def test_padding():
    x = mx.array([[0, 1], [1, 0]])
    check_nonzero(x, 3, (7, -1))
    check_nonzero(x, 20_000, (7, -1))
    check_nonzero(x[:0], 3, (7, -1))


def test_arrays_as_users_hold_them():
    assert s64.nonzero([0.0, -0.0, 2.5])[0].tolist() == [2]
    assert s64.nonzero([0, 2**40, 1j])[0].tolist() == [1, 2]
    assert s64.nonzero(np.array([0, 1e-300]))[0].tolist() == [1]
    odd_bytes = mx.array([255, 0, 2], mx.uint8).view(mx.bool_)
    assert s64.nonzero(odd_bytes)[0].tolist() == [0, 2]
    assert s64.at(mx.arange(3))[odd_bytes].get().tolist() == [0, 2]


def test_a_read_through_a_mask_is_a_read_at_its_nonzero_coordinates():
    x = mx.arange(12).reshape(3, 4)
    mask = x % 3 == 0
    masked, indexed = s64.at(x)[mask].get(), s64.at(x)[s64.nonzero(mask)].get()
    assert pending_nodes(masked) == pending_nodes(indexed)
    assert masked.tolist() == indexed.tolist() == [0, 3, 6, 9]


def test_under_compile_and_grad():
    @mx.compile
    def doubled_where_set(x):
        (rows,), (others,) = s64.nonzero(x, 3, 9), s64.nonzero(x, 3, 0)
        return 2 * s64.at(x)[rows].get().sum() + s64.at(x)[others].get().sum()

    for x, wanted in [([0, 3, 0, 4], [1, 3, 0, 3]), ([1, 1, 1, 1], [3, 3, 3, 0])]:
        gradient = mx.grad(doubled_where_set)(mx.array(x, mx.float32))
        assert_same(gradient, np.array(wanted, np.float32))


X = mx.array([1, 0])
ERRORS = {
    "no axis": (lambda: s64.nonzero(1), ValueError, "shape ()", "Reshape"),
    "a size": (lambda: s64.nonzero(X, 1.5), TypeError, "1.5", "size"),
    "a float fill": (lambda: s64.nonzero(X, 1, 0.5), TypeError, "0.5", "fill_value"),
    "a wide fill": (lambda: s64.nonzero(X, 1, 2**31), ValueError, str(2**31)),
    "two fills": (lambda: s64.nonzero(X, 1, (0, 0)), ValueError, "length 2", "(2,)"),
    "compile": (lambda: mx.compile(s64.nonzero)(X), ValueError, "pass size"),
    "vmap": (lambda: mx.vmap(s64.nonzero)(X[None]), ValueError, "pass size"),
    "elements": (
        lambda: s64.nonzero(huge(2**16, 2**15)), ValueError, str(2**31), "Split"),
    "a batch of elements": (
        lambda: mx.vmap(lambda x: s64.nonzero(x, 1))(huge(2**16, 2**15)),
        ValueError, str(2**31), "batch"),
    "a batch of lists": (
        lambda: mx.vmap(lambda x: s64.nonzero(x, 2**15))(huge(2**16, 1)),
        ValueError, str(2**31), "batch"),
}  # fmt: skip


@pytest.mark.parametrize("case", ERRORS)
def test_errors(case):
    call, exception, *fragments = ERRORS[case]
    check_error(call, exception, "nonzero", *fragments)


def test_python_floats_too_small_for_float32_are_nonzero():
    assert s64.nonzero([1e-60, 0, 1])[0].tolist() == [0, 2]
    assert s64.nonzero([[0, 1e-60]])[1].tolist() == [1]
