"""`at(x)[index].get()`."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from reference import (
    ALL_DTYPES,
    assert_same,
    check,
    to_mlx,
)
from views import VIEWS


def test_get_fills_what_is_dropped(stream):
    selection = s64.at(mx.array([2**40, 2, 3], mx.int64))[[0, -1, 3, -4]]
    assert selection.get().tolist() == [2**40, 3, 0, 0]
    assert selection.get(fill_value=-(2**63)).tolist() == [2**40, 3] + [-(2**63)] * 2
    assert selection.get(mode="clip").tolist() == [2**40, 3, 3, 2**40]
    masked = selection.get(mode="clip", where=[False, True] * 2, fill_value=range(4))
    assert masked.tolist() == [0, 3, 2, 2**40]
    with pytest.raises(IndexError, match=r"^\[at.get\] Index -4 .* size 3"):
        selection.get(mode="raise")


@pytest.mark.parametrize("mode", ["drop", "clip"])
@pytest.mark.parametrize("arrays", [1, 5])
def test_get_from_an_empty_axis(stream, arrays, mode):
    x, index = mx.zeros((0,) * arrays + (2,)), ([0],) * arrays
    assert_same(s64.at(x)[index].get(fill_value=7, mode=mode), np.float32([[7, 7]]))


@pytest.mark.quick("at.get", view="contiguous", dtype="int64")
@pytest.mark.parametrize("dtype", ALL_DTYPES)
@pytest.mark.parametrize("view", VIEWS)
def test_get_from_any_layout(stream, view, dtype):
    rng = np.random.default_rng(4)
    x = VIEWS[view](to_mlx(rng.integers(0, 99, (6, 5, 2)).astype(dtype)))
    index = rng.integers(-7, 7, 1100)
    check("get", x, index, 1)
    check("get", x, np.s_[::-2, index, 1], 1)


def test_get_long_rows_from_a_backwards_operand(stream):
    x = mx.arange(9 * 40, dtype=mx.int64).reshape(9, 40)
    for view in (x[::-1], x[:, ::-1], x[::-1, ::-1]):
        check("get", view, np.arange(-10, 11), 1)
