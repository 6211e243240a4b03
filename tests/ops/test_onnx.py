"""`scatter_elements` and `scatter_nd`, against ONNX's cases and PyTorch."""

import importlib

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import mlx_scatter64 as s64
from graphs import pending_nodes
from peak_memory import peak_bytes
from reference import (
    ALL_DTYPES,
    INDEX_DTYPES,
    assert_same,
    expected,
    full_range,
    to_mlx,
    to_numpy,
    values_for,
)
from views import VIEWS

onnx = pytest.importorskip("onnx")
torch = pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("stream")

FUNCTIONS = {"ScatterElements": s64.scatter_elements, "ScatterND": s64.scatter_nd}
METHODS = {
    "none": "set",
    "add": "add",
    "mul": "multiply",
    "max": "maximum",
    "min": "minimum",
}
IN_TORCH = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin", "mean": "mean"}


def conformance_cases():
    """Importing a module of cases registers them. ONNX's own collector imports all."""
    registry = importlib.import_module("onnx.backend.test.case.node")
    for name in FUNCTIONS:
        importlib.import_module(f"{registry.__name__}.{name.lower()}")
    return [
        case
        for case in registry._NodeTestCases
        if case.model.graph.node[0].op_type in FUNCTIONS
    ]


CASES = conformance_cases()


def as_call(case):
    (node,) = case.model.graph.node
    options = {a.name: a.s.decode() if a.s else a.i for a in node.attribute}
    return lambda *inputs: FUNCTIONS[node.op_type](*to_mlx(inputs), **options), node


def test_the_cases_cover_both_ops_and_every_reduction():
    seen = {
        (node.op_type, next((a.s.decode() for a in node.attribute if a.s), "none"))
        for case in CASES
        for node in case.model.graph.node
    }
    assert seen == {(op, name) for op in FUNCTIONS for name in (*METHODS, "mean")}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_conformance(case):
    call, node = as_call(case)
    ((inputs, (wanted,)),) = case.data_sets
    found = to_numpy(call(*inputs))
    np.testing.assert_allclose(found, wanted, rtol=2e-7, strict=True)

    # Again as int64, past what 32 bits or a float64 hold. Products wrap.
    data, indices, updates = inputs
    data, updates = (np.int64(a * 10) * (2**50 + 1) + 2**33 for a in (data, updates))
    evaluator = importlib.import_module("onnx.reference").ReferenceEvaluator(node)
    with np.errstate(over="ignore"):
        feeds = dict(zip(node.input, (data, indices, updates), strict=True))
        (wanted,) = evaluator.run(None, feeds)
    assert np.abs(data).min() > 2**32
    assert_same(call(data, indices, updates), wanted)


@st.composite
def layouts(draw):
    """The shape of the data, an axis, and the shape of the indices."""
    shape = draw(hnp.array_shapes(max_dims=6, max_side=3))
    axis = draw(st.integers(-len(shape), len(shape) - 1))
    sides = [draw(st.integers(max(side - 1, 1), side)) for side in shape]
    sides[axis] = draw(st.sampled_from([0, 1, 2, 5, 40]))
    return shape, axis, tuple(sides)


@given(
    layout=layouts(),
    reduction=st.sampled_from(list(IN_TORCH)),
    include_self=st.booleans(),
    dtype=st.sampled_from(["int64", "int32", "float32", "float64"]),
    seed=st.integers(0, 2**32),
)
def test_elements_match_pytorch(layout, reduction, include_self, dtype, seed):
    shape, axis, sides = layout
    rng = np.random.default_rng(seed)
    indices = rng.integers(0, shape[axis], sides)
    method = METHODS.get(reduction, "add")
    data, updates = (values_for(method, rng, s, dtype, 8) for s in (shape, sides))
    if reduction == "mean" and "int" in dtype:
        # PyTorch's sum would wrap.
        data, updates = data >> 6, updates >> 6
    tensors = [torch.from_numpy(a) for a in (data, indices, updates)]
    wanted = tensors[0].scatter_reduce(
        axis, *tensors[1:], IN_TORCH[reduction], include_self=include_self
    )
    arrays = to_mlx((data, indices, updates))
    found = s64.scatter_elements(*arrays, axis, reduction, include_self)
    assert_same(found, wanted.numpy())


@given(
    layout=layouts(),
    reduction=st.sampled_from(list(METHODS)),
    dtype=st.sampled_from(ALL_DTYPES),
    index_dtype=st.sampled_from(INDEX_DTYPES),
    view=st.sampled_from(list(VIEWS.values())),
    mode=st.sampled_from(["drop", "clip"]),
    deterministic=st.booleans(),
)
def test_elements_match_numpy(
    layout, reduction, dtype, index_dtype, view, mode, deterministic
):
    shape, axis, sides = layout
    rng = np.random.default_rng(sides)
    method = METHODS[reduction]
    data, updates = (values_for(method, rng, s, dtype, 16) for s in (shape, sides))
    indices = view(to_mlx(rng.integers(-4, 4, sides).astype(index_dtype)))
    mx.eval(indices)
    coordinates = list(np.indices(sides))
    coordinates[axis] = to_numpy(indices)
    found = s64.scatter_elements(
        to_mlx(data), indices, to_mlx(updates), axis, reduction,
        mode=mode, deterministic=deterministic,
    )  # fmt: skip
    assert_same(found, expected(method, data, tuple(coordinates), updates, mode))


@pytest.mark.quick("scatter_elements", axis=0, reduction="add")
@pytest.mark.parametrize("reduction", ["none", "add", "max", "mul"])
@pytest.mark.parametrize("axis", [0, 1])
def test_enough_elements_for_threads_and_tables(stream, axis, reduction):
    rng = np.random.default_rng(0)
    # The CPU needs more updates than the GPU before it divides them among threads.
    side = 400 if stream == mx.cpu else 200
    sides = (side, side)
    for rows in (3, side * 25 // 2):
        shape = np.roll([rows, side + 1], axis)
        data, updates = (
            values_for(METHODS[reduction], rng, s, "int64") for s in (shape, sides)
        )
        coordinates = list(np.indices(sides))
        indices = coordinates[axis] = rng.integers(0, rows, sides)
        found = s64.scatter_elements(data, indices, updates, axis, reduction)
        assert_same(
            found, expected(METHODS[reduction], data, tuple(coordinates), updates)
        )


def test_elements_build_no_index_arrays_for_the_other_axes():
    data, indices = mx.zeros((5,) * 7, mx.int64), mx.zeros((4,) * 7, mx.int32)
    peak, result = peak_bytes(s64.scatter_elements, data, indices, 1, 3, "add")
    assert peak - result < indices.nbytes
    # One node is the scatter, and one keeps gradients from the indices.
    assert len(pending_nodes(s64.scatter_elements(data, indices, 1, 3, "add"))) <= 2


@given(
    shape=hnp.array_shapes(min_dims=0, max_dims=6, max_side=3),
    positions=hnp.array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=6),
    reduction=st.sampled_from([*METHODS, "mean"]),
    data=st.data(),
)
def test_nd_matches_onnx(shape, positions, reduction, data):
    depth = data.draw(st.integers(0, len(shape)))
    rng = np.random.default_rng([*shape, *positions])
    sides = np.int64(shape[:depth])
    indices = rng.integers(-sides, sides, (*positions, depth))
    x, updates = (
        full_range(rng, s, "int64") for s in (shape, positions + shape[depth:])
    )
    node = onnx.helper.make_node("ScatterND", list("xiu"), ["y"], reduction=reduction)
    evaluator = importlib.import_module("onnx.reference").ReferenceEvaluator(node)
    # ONNX has no data of rank 0, so all gets a last axis.
    feeds = {"x": x[..., None], "i": indices, "u": updates[..., None]}
    with np.errstate(over="ignore"):
        (wanted,) = evaluator.run(None, feeds)
    assert_same(s64.scatter_nd(x, indices, updates, reduction), wanted[..., 0])


@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize("reduction", IN_TORCH)
def test_gradients_match_pytorch(reduction, include_self):
    rng = np.random.default_rng(0)
    indices = rng.integers(0, 4, (2, 9))
    data, updates, weights = (
        rng.uniform(1, 2, s).astype(np.float32) for s in [(3, 5), (2, 9), (3, 5)]
    )
    x, u = (torch.tensor(a, requires_grad=True) for a in (data, updates))
    x.scatter_reduce(
        1, torch.tensor(indices), u, IN_TORCH[reduction], include_self=include_self
    ).backward(torch.tensor(weights))
    _, found = mx.vjp(
        lambda x, u: s64.scatter_elements(x, indices, u, 1, reduction, include_self),
        to_mlx((data, updates)),
        [mx.array(weights)],
    )
    for ours, theirs in zip(found, (x, u), strict=True):
        np.testing.assert_allclose(to_numpy(ours), theirs.grad.numpy(), rtol=1e-5)


@pytest.mark.quick("scatter_nd")
@pytest.mark.parametrize("convert", [np.array, torch.tensor, lambda a: a.astype(">f8")])
def test_foreign_float64_data_keeps_its_bits(convert):
    data = np.array([0.1, 1e300])
    assert_same(
        s64.scatter_nd(convert(data), [[0]], 0.2, "add"), data + np.array([0.2, 0])
    )


@pytest.mark.parametrize("reduction", IN_TORCH.values())
@pytest.mark.parametrize("include_self", [True, False])
def test_pytorchs_names_and_0d_arrays(reduction, include_self):
    for shapes in [((), ()), ((), (3,)), ((2,), ()), ((2,), (3,))]:
        x, index = np.full(shapes[0], 5), np.zeros(shapes[1], int)
        updates = np.arange(2, 2 + index.size).reshape(index.shape)
        wanted = torch.scatter_reduce(
            *(torch.tensor(x), -1, torch.tensor(index), torch.tensor(updates)),
            reduction,
            include_self=include_self,
        )
        found = s64.scatter_elements(x, index, updates, -1, reduction, include_self)
        assert_same(found, wanted.numpy())


def test_the_name_that_pytorchs_scatter_has_for_a_product():
    found = s64.scatter_elements(np.float64(0.1), 0, 3, 0, "multiply")
    assert_same(found, np.array(0.1 * 3))
