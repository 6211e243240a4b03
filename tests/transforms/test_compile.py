"""`mx.compile`. With `shapeless=True`, a call follows new shapes or raises."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from public_calls import NEED_VALUES, arguments, as_list, supported_calls
from reference import assert_same, call, expected, to_mlx

pytestmark = pytest.mark.usefixtures("stream")


def test_only_equal_calls_are_merged():
    calls = [
        ("add", lambda i: i, {}),
        ("add", lambda i: np.s_[:, i], {}),
        ("add", lambda i: np.s_[1:, i], {}),
        ("add", lambda i: np.s_[0, i], {}),
        ("add", lambda i: i, {"mode": "clip"}),
        ("set", lambda i: i, {}),
        ("get", lambda i: i, {}),
        ("get", lambda i: i, {"mode": "clip"}),
    ]

    def results(function, x, i, u):
        return [function(m, x, index(i), u, **options) for m, index, options in calls]

    arrays = np.ones((2, 2), np.int64), np.array([0, 9]), np.array(4)
    compiled = mx.compile(lambda *arrays: results(call, *arrays))
    pairs = zip(compiled(*to_mlx(arrays)), results(expected, *arrays), strict=True)
    for found, wanted in pairs:
        assert_same(found, wanted)


@pytest.mark.parametrize("scalar", [-0.0, mx.array(-0.0)], ids=["float", "array"])
@pytest.mark.parametrize("dtype", [mx.float16, mx.float32], ids=str)
def test_a_constant_keeps_the_sign_of_its_zero(dtype, scalar):
    fill = mx.compile(lambda x: s64.at(x)[x > 0].set(scalar))
    assert np.signbit(fill(mx.array([1, 0], dtype)).tolist()).tolist() == [True, False]


INDICES = {
    "array": lambda x, i: i,
    "last row": lambda x, i: -1,
    "open slices": lambda x, i: np.s_[1:, ::-2],
    "closed slice": lambda x, i: np.s_[:3, None, i],
    "whole": lambda x, i: ...,
    "mask": lambda x, i: x % 2 == 0,
    "mask and new axis": lambda x, i: np.s_[x % 2 == 0, None],
}
# Rows, columns and the count of indices. Each of the first three is traced in turn.
SIZES = [(1, 1, 1), (2, 0, 3), (4, 5, 0), (6, 3, 9), (3, 8, 2)]


@pytest.mark.parametrize("first", range(3))
@pytest.mark.parametrize(
    ("kind", "method"),
    [
        (kind, method)
        for kind in INDICES
        for method in ("add", "set", "get")
        if method != "get" or "mask" not in kind
    ],
)
def test_shapeless_follows_the_shapes(kind, method, first):
    rng = np.random.default_rng(0)
    traces = []

    def function(x, i):
        traces.append(x.shape)
        return call(method, x, INDICES[kind](x, i), 2**40)

    compiled = mx.compile(function, shapeless=True)
    for *shape, count in [SIZES[first], *SIZES]:
        x, i = rng.integers(0, 99, shape), rng.integers(-7, 7, count)
        found = compiled(mx.array(x), mx.array(i))
        assert_same(found, expected(method, x, INDICES[kind](x, i), 2**40))
    assert len(traces) == 1


def ones(*shape):
    return mx.ones(shape, mx.float32)


def gradient(x, i):
    return mx.grad(lambda x: s64.at(x)[i].multiply(2).sum())(x)


ROW = mx.array([0])
MASK = mx.array([True, False])


@pytest.mark.parametrize(
    ("function", "traced", "later", "exception"),
    [
        (lambda x, u: s64.at(x)[2].add(u), [ones(3), ones(1)], [ones(2), ones(1)],
         IndexError),
        (lambda x, u: s64.at(x)[1:].add(u), [ones(3), ones(2)], [ones(4), ones(2)],
         ValueError),
        (lambda x, u: s64.at(x)[MASK].add(u), [ones(2, 1), ones(1, 1)],
         [ones(2, 1), ones(2, 1)], ValueError),
        (lambda x, i: s64.at(x)[i, [0, 0]].get(),
         [ones(2, 2), ROW], [ones(2, 2), mx.array([0, 0, 0])], ValueError),
        (lambda x: s64.at(x)[MASK].get(), None, [ones(2)], ValueError),
        (lambda x: s64.at(x)[[0]].add(1, mode="raise"), None, [ones(2)], ValueError),
        (gradient, None, [ones(2), ROW], ValueError),
        (mx.vmap(lambda x, i: s64.at(x)[i].add(1)), None, [ones(1, 2), ROW],
         ValueError),
    ],
    ids=["int", "updates", "count", "indices", "counted mask", "raise", "grad", "vmap"],
)  # fmt: skip
def test_shapeless_raises_where_it_cannot_follow(function, traced, later, exception):
    compiled = mx.compile(function, shapeless=True)
    if traced:
        mx.eval(compiled(*traced))
    with pytest.raises(exception, match=r"^\[at\.\w+\] "):
        compiled(*later)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_any_call_can_be_repeated_in_one_function(dtype):
    """MLX merges equal nodes, and has failed to for those with several outputs."""
    arrays = arguments(dtype)
    for name, function in supported_calls(dtype).items():

        def repeated(*arrays, function=function):
            return [-a for _ in range(3) for a in as_list(function(*arrays))[::-1]]

        if name not in NEED_VALUES:
            # It fails while it builds the graph, so no kernel has to be compiled.
            found = mx.compile(repeated)(*arrays)
            assert [a.shape for a in found] == [a.shape for a in repeated(*arrays)]
