"""`scatter`, `scatter_add` and the other functions that index along an axis."""

from functools import partial

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from bad_input import check_error
from ordering import in_order, rounding_values
from reference import (
    ALL,
    assert_same,
    assert_same_bits,
    expected,
    full_range,
    to_mlx,
)

pytestmark = pytest.mark.usefixtures("stream")


@pytest.mark.quick(
    "scatter", "scatter_add", "scatter_prod", "scatter_max", "scatter_min", axis=1
)
@pytest.mark.parametrize(
    ("function", "method"),
    [
        (s64.scatter, "set"),
        (s64.scatter_add, "add"),
        (s64.scatter_prod, "multiply"),
        (s64.scatter_max, "maximum"),
        (s64.scatter_min, "minimum"),
    ],
)
@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
def test_scatter_along_an_axis(function, method, axis):
    rng = np.random.default_rng(2)
    x = full_range(rng, (3, 4, 5), "uint64")
    indices = rng.integers(-6, 6, (2, 4))
    updates = full_range(rng, x.take(indices, axis, mode="clip").shape, "uint64")
    index = (ALL,) * (axis % 3) + (indices,)
    arguments = to_mlx((x, indices, updates))
    assert_same(function(*arguments, axis), expected(method, x, index, updates))
    assert_same(
        function(*arguments, axis=axis, mode="clip"),
        expected(method, x, index, updates, "clip"),
    )


def test_a_tuple_indexes_consecutive_axes():
    indices = (mx.array([0, 1]), mx.array([1, 1]))
    result = s64.scatter_add(
        mx.zeros((1, 2, 2), mx.int64), indices, mx.array([5, 6]), 1
    )
    assert result.tolist() == [[[0, 5], [0, 6]]]


def test_mode_and_where_are_passed_on():
    def add(**options):
        return s64.scatter_add(mx.zeros((1, 3)), range(4), [1, 2, 3, 4], 1, **options)

    assert add().tolist() == [[1, 2, 3]]
    assert add(mode="clip").tolist() == [[1, 2, 7]]
    assert add(where=[False, True, True, True]).tolist() == [[0, 2, 3]]


def test_deterministic_is_passed_on():
    rng = np.random.default_rng(0)
    x, index = np.zeros(9, np.float32), rng.integers(0, 9, 2000)
    updates = rounding_values("add", rng, index.shape, "float32")
    result = s64.scatter_add(to_mlx(x), index, updates, deterministic=True)
    assert_same_bits(result, in_order("add", x, index, updates))


def test_the_keywords_of_torch_scatter_point_to_its_module():
    x = mx.zeros(2)
    for keywords in ({"dim": 0}, {"updates": 0, "dim_size": 2}):
        call = partial(s64.scatter_add, x, [0, 0], **keywords)
        check_error(call, TypeError, "scatter_add", "mlx_scatter64.torch_scatter")
