"""`wrap_negative_indices=False`, under which a negative index is out of range."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from bad_input import check_error
from reference import assert_same, call, methods_of, to_numpy

pytestmark = pytest.mark.usefixtures("stream")

STRICT = {"wrap_negative_indices": False}


@pytest.mark.parametrize("mode", ["drop", "clip"])
@pytest.mark.parametrize("method", [*methods_of("int64"), "power", "get"])
def test_a_negative_index_acts_as_one_far_below_the_range(method, mode):
    rng = np.random.default_rng(0)
    x = mx.array(rng.integers(1, 9, (4, 300, 2)))
    for dtype in ("int8", "int32", "int64"):
        i, j = rng.integers(-3, 5, (2, 12))
        j[0] = np.iinfo(dtype).min
        updates = rng.integers(1, 4, (12, 1))
        far = tuple(np.where(a < 0, -(2**40), a) for a in (i, j))
        wanted = to_numpy(call(method, x, far, updates, mode=mode))
        index = i.astype(dtype), j.astype(dtype)
        assert_same(call(method, x, index, updates, mode=mode, **STRICT), wanted)


def test_padding_under_transforms():
    def loss(updates, index):
        return mx.square(s64.scatter_add(mx.zeros(2), index, updates, **STRICT)).sum()

    gradients = mx.compile(mx.vmap(mx.grad(loss)))
    found = gradients(mx.ones((2, 3)), mx.array([[1, 1, -1], [0, -1, -1]]))
    assert found.tolist() == [[4, 4, 0], [2, 0, 0]]


def test_an_index_that_comes_from_the_differentiated_value():
    def loss(x):
        return s64.at(x)[x.astype(mx.int32)].get(**STRICT).sum()

    assert mx.grad(loss)(mx.array([-1.0, 0.0])).tolist() == [1, 0]


def test_slices_and_masks_are_unaffected():
    x = mx.zeros((2, 2), mx.int64)
    found = s64.at(x)[[False, True], -1:].add(1, **STRICT)
    assert found.tolist() == [[0, 0], [0, 1]]


def test_errors_name_the_negative_index():
    x = s64.at(mx.zeros(3))
    check_error(lambda: x[-1].add(1, **STRICT), IndexError, "at.add", "Index -1")
    check_error(
        lambda: x[[0, -2]].get(mode="raise", **STRICT), IndexError, "at.get", "Index -2"
    )
    check_error(
        lambda: x[0].set(1, wrap_negative_indices=0),
        *(TypeError, "at.set", "0 as wrap_negative_indices"),
    )
    padded = x[[0, -1]].add(1, mode="raise", where=[True, False], **STRICT)
    assert padded.tolist() == [1, 0, 0]
