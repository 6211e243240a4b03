"""The stream alone decides where a scatter runs."""

import re

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from programs import python
from reference import INEXACT, assert_same, call, methods_of, to_mlx
from sample_calls import SAMPLE_CALLS, inputs, outputs

WANTED = [0, 9, 0, 10, 11, 0, 0, 12]


def arguments():
    return mx.zeros(8, mx.int64), mx.array([1, 3, 4, 7]), mx.array([9, 10, 11, 12])


def dispatches(**options):
    import metalsim

    with metalsim.counters() as c:
        assert s64.scatter_add(*arguments(), **options).tolist() == WANTED
    return c.dispatches


def test_mlx_itself_rejects_what_we_run(gpu):
    x, index, updates = arguments()
    with mx.stream(gpu):
        with pytest.raises(ValueError, match="GPU scatter does not yet support int64"):
            x.at[index].add(updates)
        with pytest.raises(ValueError, match="Does not support int64"):
            mx.eval(mx.put_along_axis(x, index, updates, 0))
        assert s64.at(x)[index].add(updates).tolist() == WANTED


def test_results_cross_between_devices(gpu):
    x, index, updates = arguments()
    for device in (gpu, mx.cpu, gpu, mx.cpu):
        x = s64.scatter_add(x, index, updates, stream=device)
    assert x.tolist() == [4 * value for value in WANTED]


@pytest.mark.parametrize("mode", ["drop", "raise"])
@pytest.mark.parametrize("dtype", [mx.uint64, mx.float32, mx.complex64], ids=str)
def test_no_node_is_on_the_other_device(only_usable_device, dtype, mode):
    x = mx.array([[1, 2], [3, 4], [5, 6]], dtype)
    row, mask = mx.array([1, 1], mx.int8), mx.array([True, False, True])
    indices = [row, [0, 0], range(2), np.s_[1:], ..., mask, np.s_[mask, row], True]
    indices += [np.s_[row, None], np.s_[..., [True] * 2], [mx.array(0), np.array(1)]]
    updates = [row, [1, 2], range(1, 3), [mx.array(1), mx.array(2.0)], 1]
    results = [
        call(m, x, index, u, where=where, mode=mode, stream=only_usable_device)
        for m in ("add", "set", "maximum", "get")
        for index in indices
        for u, where in zip(updates, [None, [True], None, True, None], strict=True)
    ]
    results.append(s64.scatter_add(x, [0], 1, axis=1, stream=only_usable_device))
    mx.eval(results)
    assert results[0].tolist() == [[1, 2], [5, 6], [5, 6]]


@pytest.mark.parametrize("method", [*methods_of("float32"), "get"])
def test_no_node_of_a_transform_is_on_the_other_device(only_usable_device, method):
    def function(x, u, index):
        return call(method, x, index, u, stream=only_usable_device)

    def results(device):
        # A transform adds nodes of its own, on the stream of each argument.
        x, u = mx.ones(2, stream=device), mx.full(2, 2.0, stream=device)
        index = mx.array([1, 1])
        (y,), cotangents = mx.vjp(lambda *p: function(*p, index), [x, u], [x])
        _, tangents = mx.jvp(lambda *p: function(*p, index), [x, u], [x, x])
        batch = mx.vmap(function, (None, None, 1))(x, u, mx.array([[1], [1]]))
        return y.tolist(), batch.tolist(), [a.tolist() for a in cotangents + tangents]

    y, batch, derivatives = results(only_usable_device)
    assert batch == [y]
    assert np.isfinite(derivatives).all()


def test_no_node_of_a_search_is_on_the_other_device(only_usable_device):
    on = {"stream": only_usable_device}
    signed, unsigned = mx.array([5, -1, 5], mx.int8), mx.array([5, 5, 5], mx.uint64)

    def search(column, size=2):
        groups = s64.group((column, unsigned), size, True, **on)
        rows = s64.lookup((column, [0, 0, 0]), (unsigned, range(3)), **on)
        return [groups.keys[0], groups.first, rows, *s64.nonzero(column, size, **on)]

    wanted = [[-1, 5], [1, 0], [0, -1, -1]]
    assert [a.tolist() for a in search(signed, None)] == [*wanted, [0, 1, 2]]
    batch = mx.vmap(search)(mx.expand_dims(signed, 0, **on))
    assert [a.tolist()[0] for a in batch] == [*wanted, [0, 1]]


def test_no_node_of_a_sort_or_a_repeat_is_on_the_other_device(only_usable_device):
    on = {"stream": only_usable_device}
    keys, unsigned = mx.array([[1, 0], [0, 2], [1, 2]]), mx.array([1, 2], mx.uint64)

    def steps(matrix, size=4):
        order = s64.argsort(matrix, (False, True), **on)
        rows = s64.lookup(matrix, unsigned, **on), s64.lookup(matrix, (0, 2), **on)
        return [order, s64.repeat(order, order, size, **on), *rows]

    assert [a.tolist() for a in steps(keys, None)] == [[1, 2, 0], [1, 2, 2], 2, 1]
    batch = mx.vmap(steps)(mx.expand_dims(keys, 0, **on))
    assert [a.tolist()[0] for a in batch] == [[1, 2, 0], [1, 2, 2, 0], 2, 1]

    def repeat(x):
        return s64.repeat(x, unsigned, 4, **on)

    x, ones = mx.array([1.0, 2.0]), mx.array([1.0] * 4)
    assert mx.vjp(repeat, [x], [ones])[1][0].tolist() == [1, 2]
    assert mx.jvp(repeat, [x], [x])[1][0].tolist() == [1, 2, 2, 0]


def test_no_node_of_a_key_table_is_on_the_other_device(only_usable_device):
    on = {"stream": only_usable_device}
    table, _ = s64.KeyTable.empty((mx.int8, mx.int32), 1, **on).insert(([1], [2]), **on)
    table, ids = table.insert(([3, 1], [4, 2]), **on)
    assert ids.tolist() == [1, 0]

    def step(column):
        larger, _ = table.reserve(3, **on).insert((column, column), **on)
        return larger.find(([5, 300], [5, 5]), 9, **on)

    assert mx.vmap(step)(mx.array([[5], [6]], mx.int8)).tolist() == [[2, 9], [9, 9]]


def test_no_node_of_a_patched_function_is_on_the_other_device(only_usable_device):
    on = {"stream": only_usable_device}
    a, index = mx.array([[5, 6]], mx.int64), mx.array([[1]])
    with s64.patch():
        assert mx.identity(1, mx.int64, **on).tolist() == [[1]]
        assert mx.diag(mx.array([5], mx.int64), 1, **on).tolist() == [[0, 5], [0, 0]]
        assert mx.put_along_axis(a, index, index, 1, **on).tolist() == [[5, 1]]
        flat = mx.array([1])
        assert mx.put_along_axis(a, flat, flat, None, **on).tolist() == [[5, 1]]
        assert mx.topk(mx.array([[2j, 1j]]), 1, None, **on).tolist() == [2j]


@pytest.mark.simulator
def test_the_gpu_is_used_unless_the_cpu_is_asked_for():
    assert dispatches() > 0
    assert dispatches(stream=mx.cpu) == 0
    with mx.stream(mx.cpu):
        assert dispatches() == 0
        assert dispatches(stream=mx.gpu) > 0
    mx.set_default_device(mx.cpu)
    try:
        assert dispatches() == 0
    finally:
        mx.set_default_device(mx.gpu)


NO_METAL = """
import mlx.core as mx, mlx_scatter64 as s64
x = s64.at(mx.zeros(1, mx.int64))[mx.array([0])]
assert x.add(3, stream=mx.cpu).tolist() == [3]
x.add(3, stream={})
"""
# As with MLX's CUDA backend, there is a GPU, but the extension is built without Metal.
FOREIGN_GPU = "import sys, metalsim; metalsim.install(); sys.meta_path.pop(0)"


@pytest.mark.simulator
@pytest.mark.parametrize(
    "program",
    [NO_METAL.format("mx.gpu"), FOREIGN_GPU + NO_METAL.format(None)],
    ids=["no-gpu", "foreign-gpu"],
)
def test_a_gpu_stream_without_metal_raises(program):
    done = python("-c", program)
    last_line = done.stderr.splitlines()[-1]
    assert last_line.startswith("ValueError: [at.add] A GPU stream needs Metal")
    assert "stream=mx.cpu" in last_line


@pytest.mark.parametrize("mode", ["drop", "clip"])
@pytest.mark.parametrize("dtype", ["int64", "int32", "float16", "complex64"])
def test_no_node_of_a_segment_or_index_op_is_on_the_other_device(
    only_usable_device, dtype, mode
):
    arrays = to_mlx(inputs(dtype))
    for name, function in SAMPLE_CALLS.items():
        if dtype in INEXACT and "atomic" in name:
            continue
        found = outputs(function(*arrays, stream=only_usable_device))
        with mx.stream(only_usable_device):
            for ours, wanted in zip(found, outputs(function(*arrays)), strict=True):
                assert_same(ours, wanted)
    on = {"stream": only_usable_device}
    for size in (None, 2):
        assert s64.bincount([True, True], length=size, mode=mode, **on).tolist() == [
            0,
            2,
        ]
        assert s64.segment_sum([5], [1], size, mode="raise", **on).tolist() == [0, 5]
    assert s64.scatter_nd([1], [[]], [[2]], **on).tolist() == [2]


def graph_calls(x, i, **on):
    """Calls that are partly made of MLX's own ops, on data of shape (3, 2)."""
    for name in ("softmax", "log_softmax", "logsumexp", "std"):
        yield getattr(s64, f"segment_{name}")(x, i, fill_value=0, **on)
    yield s64.segment_var(x, i, ddof=1, **on)
    yield s64.at(x)[i].power(2, wrap_negative_indices=False, mode="clip", **on)
    yield s64.scatter_elements(1, 0, 2, 0, "sum", **on)
    for name in s64.torch_scatter.__all__:
        function = getattr(s64.torch_scatter, name)
        index = [0, 1, 1, 3] if name.endswith("csr") else i
        options = {"dim": 0, **on} if name.startswith("scatter") else on
        if x.dtype == mx.float32 or not re.search("softmax|logsumexp|std", name):
            yield function(x, index, **options)
            if "softmax" not in name:
                yield function(x, index, out=x[...], **options)


@pytest.mark.parametrize("dtype", [mx.float32, mx.int64], ids=str)
def test_the_graph_ops_run_wholly_on_their_stream(only_usable_device, dtype):
    x, i = mx.array([[1, 2], [3, -4], [5, 6]], dtype), mx.array([0, 2, 2])
    found = list(graph_calls(x, i, stream=only_usable_device))
    mx.eval(found)
    with mx.stream(only_usable_device):
        for pair in zip(found, graph_calls(x, i), strict=True):
            np.testing.assert_allclose(*map(np.array, pair), rtol=1e-6)
