"""The scatter is an ordinary, lazy node of MLX's graph."""

from concurrent.futures import ThreadPoolExecutor

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from graphs import pending_nodes
from mlx_versions import MLX, needs_mlx
from reference import ENGINES, assert_same, expected

pytestmark = pytest.mark.usefixtures("stream")


def address(array):
    return np.array(array, copy=False).ctypes.data


def test_a_call_evaluates_nothing_and_adds_one_node():
    x, index = mx.arange(3, dtype=mx.int64), mx.arange(2)
    result = s64.at(x)[index].add(2**40)
    assert [len(pending_nodes(a)) for a in (x, index, result)] == [1, 1, 3]
    assert result.tolist() == [2**40, 2**40 + 1, 2]


@pytest.mark.parametrize("method", ENGINES)
@pytest.mark.parametrize("held", [False, True])
def test_the_buffer_is_reused_only_when_nothing_else_holds_it(held, method):
    x = mx.arange(10_000, dtype=mx.int64)
    original = address(x)
    result = getattr(s64.at(x)[mx.array([5])], method)(77)
    if not held:
        del x
    assert_same(result, expected(method, np.arange(10_000), np.array([5]), 77))
    assert (address(result) == original) != held
    if held:
        assert_same(x, np.arange(10_000))


def test_a_view_of_the_operand_keeps_its_values():
    x = mx.arange(6, dtype=mx.int64)
    view = x[2:]
    mx.eval(x, view)
    x = s64.at(x)[mx.array([3])].set(-1)
    assert x.tolist() == [0, 1, 2, -1, 4, 5]
    assert view.tolist() == [2, 3, 4, 5]


def test_async_eval():
    first = s64.scatter_add(mx.zeros(2, mx.int64), mx.array([1] * 500), 2**33)
    mx.async_eval(first)
    assert s64.scatter_add(first, mx.array([0]), 1).tolist() == [1, 500 * 2**33]


def test_every_kind_of_stream_argument(stream):
    device = mx.Device(stream)
    kinds = [stream, device, mx.new_stream(device)]
    kinds += [mx.new_thread_local_stream(device)] if MLX >= (0, 31, 2) else []
    x = mx.zeros(1, mx.int64)
    for kind in kinds:
        x = s64.scatter_add(x, mx.array([0, 0]), 2**40, stream=kind)
    assert x.tolist() == [len(kinds) * 2**41]


def test_a_newer_stream_feeds_an_older_one(stream):
    older, newer = mx.new_stream(stream), mx.new_stream(stream)
    x = s64.at(mx.array([0, 0], mx.int64))[mx.array([1, 1])].add(2**40, stream=newer)
    assert s64.at(x)[mx.array([1])].get(stream=older).tolist() == [2**41]


def test_python_threads(stream):
    def total(value):
        zeros = mx.zeros(2, mx.int64, stream=stream)
        return s64.scatter_add(
            zeros, mx.array([1] * 999), value, stream=stream
        ).tolist()

    values = [2**40 + n for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, values)) == [[0, 999 * v] for v in values]


def test_a_selection_keeps_the_values_that_it_was_made_from():
    x = mx.zeros(2, mx.int64)
    with s64.patch():
        selections = [s64.at(x)[[0]], x.at[[0]]]
    x[0] = 5
    assert [selection.add(1).tolist() for selection in selections] == [[1, 0]] * 2


@needs_mlx("0.32.0", "traces on several threads")
def test_threads_that_transform_on_streams_of_their_own(stream):
    def run(scale):
        first, second = mx.new_stream(stream), mx.new_stream(stream)

        def loss(u):
            x = s64.at(mx.ones(2))[[1] * 300].add(u, stream=first)
            return s64.at(x)[x > 1].get(stream=second).sum() * scale

        with mx.stream(stream):
            value, gradient = mx.value_and_grad(loss)(mx.array(2.0))
            mx.async_eval(gradient)
            return value.item(), gradient.item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(8))) == [(601 * n, 300 * n) for n in range(8)]
