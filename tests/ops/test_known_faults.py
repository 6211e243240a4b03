"""Calls that other scatters, MLX's among them, have got wrong."""

from math import nan

import mlx.core as mx
import numpy as np
import pytest

from mlx_scatter64 import at, scatter_elements, segment_argmax
from reference import assert_same

pytestmark = pytest.mark.usefixtures("stream")


def zeros(*shape):
    return mx.zeros(shape, mx.int64)


def i64(*values):
    return mx.array(values, mx.int64)


def u64(*values):
    return mx.array(np.array(values, np.uint64))


def f32(*values):
    return mx.array(values, mx.float32)


def gradient(function, *values):
    return mx.grad(lambda u: function(u).sum())(f32(*values))


def tangent(function, *values):
    return mx.jvp(function, [f32(*values)], [mx.ones(len(values))])[1][0]


TWO_BY_THREE = mx.arange(6).reshape(2, 3)
CASES = {
    # Values.
    "narrowing": (lambda: at(zeros(2))[[1, 1]].add([2**40, 3]), [0, 1099511627779]),
    "a trip through float": (
        lambda: at(zeros(2))[[1, 0]].set([2**53 + 1, -1]), [-1, 2**53 + 1]),
    "carry and borrow": (
        lambda: at(i64(2**32 - 1, 0))[[0, 1]].add([1, -1]), [2**32, -1]),
    "the most negative value": (
        lambda: at(zeros(1))[[0, 0]].minimum([-(2**63), 7]), [-(2**63)]),
    "a product across the words": (
        lambda: at(i64(3))[[0, 0]].multiply([2**31, -4]), [-25769803776]),
    "an unsigned compare": (
        lambda: at(u64(1))[[0]].maximum([2**63]), np.uint64([2**63])),
    "a torn or arbitrary winner": (
        lambda: at(zeros(2))[[1, 1, 1]].set([2**32, 7, -(2**33)]), [0, -(2**33)]),
    "a NaN update": (lambda: at(f32(0))[[0, 0]].maximum([nan, 1]), np.float32([nan])),
    "a NaN operand": (lambda: at(f32(nan))[[0]].maximum(1), np.float32([nan])),
    "the update is cast first": (lambda: at(i64(-3))[[0]].add(1.5), [-2]),
    "a Python int past int64": (
        lambda: at(u64(1))[[0]].add(2**63), np.uint64([2**63 + 1])),
    "a bare ellipsis keeps the dtype": (
        lambda: at(i64(2**53 + 1))[...].add(f32(2)), [2**53 + 3]),
    # Shapes and indices.
    "a scalar update": (lambda: at(zeros(2))[[1, 1]].add(7), [0, 14]),
    "a broadcast update, 2-D index": (
        lambda: at(zeros(2, 2))[[[0, 1], [1, 1]]].add([3, 4]), [[3, 4], [9, 12]]),
    "extra leading ones": (lambda: at(zeros(2))[[1, 0]].add([[[3, 4]]]), [4, 3]),
    "slices alone": (
        lambda: at(zeros(2, 3))[:, 1:].add([[1, 2], [3, 4]]), [[0, 1, 2], [0, 3, 4]]),
    "negative on each axis": (
        lambda: at(zeros(2, 3))[[-1, 0], [-1, -3]].add([5, 6]), [[6, 0, 0], [0, 0, 5]]),
    "no spill into the next row": (
        lambda: at(zeros(2, 3))[[0], [3]].add(1), [[0, 0, 0], [0, 0, 0]]),
    "an index wider than 32 bits": (lambda: at(zeros(2))[[2**32 + 1]].add(1), [0, 0]),
    "an index out of range": (lambda: at(zeros(2))[[7, -7]].add([1, 2]), [0, 0]),
    "an index clipped": (
        lambda: at(zeros(2))[[7, -7]].add([1, 2], mode="clip"), [2, 1]),
    "a mask": (lambda: at(i64(1, 2, 3))[[True, False, True]].add(10), [11, 2, 13]),
    "a mask in a tuple": (
        lambda: at(zeros(2, 2))[mx.array([False, True]), 0].add(5), [[0, 0], [5, 0]]),
    "one update for a whole mask": (
        lambda: at(zeros(3))[mx.array([True, False, True])].set(i64(4)), [4, 0, 4]),
    "no updates": (lambda: at(i64(1, 2))[mx.zeros(0, mx.int32)].add(1), [1, 2]),
    "no slots": (lambda: at(zeros(0))[[0]].add(1), np.int64([])),
    "an int apart from an array": (
        lambda: at(zeros(1, 3, 2))[0, :, i64(0, 1)].add(TWO_BY_THREE),
        [[[0, 3], [1, 4], [2, 5]]]),
    "an empty ellipsis separates": (
        lambda: at(zeros(3, 1, 2))[:, i64(0, 0), ..., i64(0, 1)].add(TWO_BY_THREE),
        [[[0, 3]], [[1, 4]], [[2, 5]]]),
    "a NumPy index": (lambda: at(zeros(2))[np.array([1, 1])].add([2, 3]), [0, 5]),
    "a range": (lambda: at(zeros(3))[range(2, 0, -1)].add([2, 3]), [0, 3, 2]),
    "an empty list": (lambda: at(i64(1))[[]].add(1), [1]),
    "uint64 beside int64": (
        lambda: at(zeros(2, 2))[u64(1), i64(-1)].add(1), [[0, 0], [0, 1]]),
    "an array beside an empty slice": (
        lambda: at(zeros(1, 3))[i64(0), 2:1].add(1), [[0, 0, 0]]),
    "an empty indexed axis": (
        lambda: at(zeros(2, 0))[:, i64(0)].add(1), np.zeros((2, 0), np.int64)),
    # Transforms and options.
    "leaving the operand out": (
        lambda: scatter_elements(
            i64(9, 9), [0, 0], [1, 2], reduction="max", include_self=False),
        [2, 9]),
    "which update won": (lambda: segment_argmax(i64(4, 7, 7), [0, 0, 0], 2), [1, -1]),
    "vmap with a narrow index": (
        lambda: mx.vmap(lambda x, i: at(x)[i].add(1))(
            zeros(300, 2), mx.ones((300, 1), mx.uint8)),
        [[0, 1]] * 300),
    "the gradient at a tie": (
        lambda: gradient(at(f32(0))[[0, 0]].maximum, 5, 5), np.float32([0.5, 0.5])),
    "the gradient of an overwritten update": (
        lambda: gradient(at(f32(0))[[0, 0]].set, 5, 6), np.float32([0, 1])),
    "the gradient of a row": (
        lambda: gradient(at(mx.zeros((3, 2)))[i64(0, 2, 2), :].add, 1, 1),
        np.float32([3, 3])),
    "the gradient of multiply": (
        lambda: gradient(at(f32(2))[[0, 0]].multiply, 3, 5), np.float32([10, 6])),
    "the gradient of divide": (
        lambda: gradient(at(f32(8))[[0, 0]].divide, 2, 4), np.float32([-0.5, -0.25])),
    "a jvp": (lambda: tangent(at(f32(2))[[0, 0]].multiply, 3, 5), np.float32([16])),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_the_right_value(case):
    call, wanted = CASES[case]
    assert_same(call(), wanted)


ERRORS = {
    "an int too wide": (
        lambda: at(mx.zeros(1, mx.int32))[[0]].add(2**40),
        ValueError, "1099511627776 .*int32"),
    "integer division": (lambda: at(i64(100))[[0]].divide(5), TypeError, "float dtype"),
    "too many updates for a mask": (
        lambda: at(zeros(3))[mx.array([True, False, True])].set(i64(1, 2, 3)),
        ValueError, r"\(3\) to shape \(2\)"),
    "an index out of range": (
        lambda: at(zeros(3))[[5]].add(1, mode="raise"), IndexError, "5 .* size 3"),
    "an int past the end": (lambda: at(zeros(3))[5].add(1), IndexError, "5 .* size 3"),
    "an int before the start": (
        lambda: at(zeros(3))[-5].add(1), IndexError, "-5 .* size 3"),
}  # fmt: skip


@pytest.mark.parametrize("case", ERRORS)
def test_the_right_error(case):
    call, exception, words = ERRORS[case]
    with pytest.raises(exception, match=words):
        call()
