"""`mx.vmap` gives what a loop gives."""

import itertools

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from reference import ENGINES, assert_same, call, expected, to_mlx, values_for

pytestmark = pytest.mark.usefixtures("stream")

BATCH = 3
# The operand's shape, the index made of two arrays, their shapes, and the updates'.
LAYOUTS = {
    "flat": ((5,), lambda i, j: i, (7,), (), (7,)),
    "rows": ((5, 2), lambda i, j: i, (2, 4), (), (4, 1)),
    "inner": ((2, 5, 4), lambda i, j: np.s_[::-1, i, j], (6, 1), (2,), (2, 6, 2)),
    "apart": ((5, 3, 4), lambda i, j: np.s_[i, None, 1:, j], (), (6,), (6, 1, 2)),
    "slices": ((5, 4), lambda i, j: np.s_[1, ::2], (), (), (2,)),
    "whole": ((5, 4), lambda i, j: ..., (), (), (5, 1)),
}


def looped(function, arrays, axes, count):
    return np.stack(
        [
            function(
                *(
                    array if axis is None else np.asarray(array.take(item, axis))
                    for array, axis in zip(arrays, axes, strict=True)
                )
            )
            for item in range(count)
        ]
    )


@pytest.mark.parametrize("method", [*ENGINES, "get"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_mix_of_batched_arguments_on_any_axis(layout, method):
    rng = np.random.default_rng(0)
    shape, index, *other_shapes = LAYOUTS[layout]
    shapes = [shape, *other_shapes, other_shapes[-1]]

    def ours(x, i, j, updates, where):
        return call(method, x, index(i, j), updates, where=where)

    def numpys(x, i, j, updates, where):
        return expected(method, x, index(i, j), updates, where=where)

    for batched in list(itertools.product([False, True], repeat=5))[1:]:
        axes = [
            int(rng.integers(len(shape) + 1)) if is_batched else None
            for shape, is_batched in zip(shapes, batched, strict=True)
        ]
        x, i, j, u, w = (
            shape if axis is None else (*shape[:axis], BATCH, *shape[axis:])
            for shape, axis in zip(shapes, axes, strict=True)
        )
        arrays = (
            values_for(method, rng, x, "int64"),
            np.asarray(rng.integers(-6, 6, i, np.int8)),
            np.asarray(rng.integers(0, 5, j, np.uint64)),
            values_for(method, rng, u, "int64"),
            rng.random(w) < 0.8,
        )
        result = mx.vmap(ours, tuple(axes))(*to_mlx(arrays))
        assert_same(result, looped(numpys, arrays, axes, BATCH))


@pytest.mark.parametrize("method", ["set", "get"])
def test_nested(method):
    rng = np.random.default_rng(1)
    mixes = list(itertools.product([None, 0], repeat=3))[1:]
    for outer, inner in itertools.product(mixes, mixes):
        shapes = (
            (2,) * (a == 0) + (3,) * (b == 0) + shape
            for a, b, shape in zip(outer, inner, [(2, 5), (4,), (4,)], strict=True)
        )
        arrays = tuple(rng.integers(-6, 6, shape) for shape in shapes)

        def over_inner(*arrays, axes=inner):
            return looped(
                lambda x, i, u: expected(method, x, np.s_[:, i], u), arrays, axes, 3
            )

        ours = mx.vmap(lambda x, i, u: call(method, x, np.s_[:, i], u), inner)
        result = mx.vmap(ours, outer)(*to_mlx(arrays))
        assert_same(result, looped(over_inner, arrays, outer, 2))


def test_a_batch_of_masks():
    masks = mx.array([[True, False], [True, True], [False, False]])
    x = mx.zeros((2, 3), mx.int64)
    result = mx.vmap(lambda mask: s64.at(x)[mask, 1:].add(2**40), out_axes=1)(masks)
    assert (result.sum(axis=2) >> 41).tolist() == [[1, 1, 0], [0, 1, 0]]


def test_updates_with_extra_leading_ones():
    add = mx.vmap(s64.at(mx.zeros(2, mx.int64))[[1, 1]].add, in_axes=1)
    assert add(mx.array([[[[1, 2]], [[3, 4]]]])).tolist() == [[0, 3], [0, 7]]


def test_an_empty_batch():
    add = mx.vmap(lambda i: s64.at(mx.zeros(2, mx.int64))[i].add(1))
    assert_same(add(mx.zeros((0, 3), mx.int32)), np.zeros((0, 2), np.int64))


def test_an_argument_that_turns_out_not_to_be_batched():
    @mx.custom_function
    def constant(item):
        return mx.array([1, 1])

    constant.vmap(lambda item, axis: (mx.array([1, 1]), None))

    def function(item):
        return s64.at(mx.zeros(2, mx.int64))[constant(item)].add(1) + item

    assert mx.vmap(function)(mx.array([0, 10])).tolist() == [[0, 2], [10, 12]]
