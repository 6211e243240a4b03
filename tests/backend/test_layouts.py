"""Arrays that are strided, broadcast or offset, or that alias each other."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from reference import ENGINES, METHODS, assert_same, check, expected, values_for
from views import VIEWS

pytestmark = pytest.mark.usefixtures("stream")


@pytest.mark.parametrize("method", ENGINES)
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("role", ["operand", "index", "updates"])
def test_views(role, view, method):
    rng = np.random.default_rng(0)
    arrays = {
        "operand": mx.array(values_for(method, rng, (6, 5), "int64")),
        "index": mx.array(rng.integers(-6, 6, (4, 9), np.int32)),
        "updates": mx.array(values_for(method, rng, (4, 9, 5), "int64")),
    }
    arrays[role] = VIEWS[view](arrays[role])
    check(method, *arrays.values())


@pytest.mark.parametrize("view", VIEWS)
def test_an_operand_that_nobody_else_holds(view):
    """Such a view may be donated, which is right only if it is contiguous."""
    x, index = np.arange(30).reshape(6, 5) << 33, np.array([1, 1, 4])
    wanted = expected("add", np.array(VIEWS[view](mx.array(x))), index, 7)
    result = s64.at(VIEWS[view](mx.array(x)))[mx.array(index)].add(7)
    assert_same(result, wanted)


@pytest.mark.parametrize("method", METHODS)
def test_one_array_as_operand_index_and_updates(method):
    values = np.random.default_rng(1).integers(0, 300, 300)
    x = mx.array(values)
    check(method, x, x, x)

    # With no other handle on it, the array must still not be overwritten.
    result = getattr(s64.at(x)[x[::-1]], method)(x)
    del x
    assert_same(result, expected(method, values, values[::-1], values))


@pytest.mark.parametrize(
    "shape", [(), (1,), (5,), (9, 1), (4, 1, 1), (4, 1, 5)], ids=str
)
@pytest.mark.parametrize("method", ENGINES)
def test_updates_broadcast(method, shape):
    rng = np.random.default_rng(2)
    x, updates = (values_for(method, rng, s, "int64") for s in [(6, 5), shape])
    check(method, x, rng.integers(0, 6, (4, 9)), updates)
