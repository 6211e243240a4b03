"""`mx.vjp`, `mx.jvp` and `mx.grad`, against finite differences of NumPy."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from reference import (
    FLOATS,
    call,
    expected,
    methods_of,
    selected_slots,
    to_numpy,
)

pytestmark = pytest.mark.usefixtures("stream")

SHAPE = (3, 4)
METHODS = [*methods_of("float32"), "get"]
DUPLICATES = np.array([0, 2, 0, 9, -3])
MASK = np.array([True, False, True])
# The index, the shape of the updates, and options.
CALLS = {
    "rows": (DUPLICATES, (5, 4), {}),
    "clipped": (DUPLICATES, (5, 4), {"mode": "clip"}),
    "broadcast": (np.s_[::-1, DUPLICATES], (5,), {}),
    "scalar": (np.s_[[0, 1, 7], None, [1, 1, 1]], (), {}),
    "leading ones": (np.s_[1, 1:], (1, 1, 3), {}),
    "where": (DUPLICATES, (5, 4), {"where": np.arange(20).reshape(5, 4) % 3 > 0}),
    "unique": ([2, 0, 5], (3, 1), {"unique_indices": True}),
    "lazy mask": (MASK, (4,), {}),
    "counted mask": (MASK, (2, 4), {}),
    "whole": (..., (3, 1), {}),
    "nothing": ([], (4,), {}),
}


def float32s(*arrays):
    return [mx.array(array, mx.float32) for array in arrays]


def assert_close(found, wanted):
    assert found.shape == np.shape(wanted)
    np.testing.assert_allclose(to_numpy(found), wanted, rtol=1e-4, atol=1e-4)


def slope(function, point, direction, step=1e-6):
    ahead, behind = (
        function(*(p + sign * step * d for p, d in zip(point, direction, strict=True)))
        for sign in (1, -1)
    )
    return (ahead - behind) / (2 * step)


def numeric_gradient(function, point, arg):
    gradient = np.zeros(point[arg].shape)
    for place in np.ndindex(gradient.shape):
        direction = [np.zeros(p.shape) for p in point]
        direction[arg][place] = 1
        gradient[place] = slope(function, point, direction)
    return gradient


def problem(method, case):
    index, update_shape, options = CALLS[case]
    if method == "get":
        options = {k: v for k, v in options.items() if k != "unique_indices"}
    mode, where = options.get("mode", "drop"), options.get("where", True)
    ndim = selected_slots(SHAPE, index, mode).ndim

    def numpys(x, u):
        return expected(method, x, index, u.reshape(u.shape[-ndim:]), mode, where)

    rng = np.random.default_rng(0)
    point = [np.asarray(rng.uniform(0.5, 2, shape)) for shape in (SHAPE, update_shape)]
    return lambda x, u: call(method, x, index, u, **options), numpys, point


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("case", CALLS)
def test_first_derivatives(case, method):
    ours, numpys, point = problem(method, case)
    rng = np.random.default_rng(1)
    weights = rng.normal(size=numpys(*point).shape)
    _, cotangents = mx.vjp(ours, float32s(*point), float32s(weights))
    x, u = float32s(*point)
    alone = [lambda x: ours(x, u), lambda u: ours(x, u)]

    for arg, function in enumerate(alone):
        wanted = numeric_gradient(lambda *p: (numpys(*p) * weights).sum(), point, arg)
        assert_close(cotangents[arg], wanted)
        assert_close(mx.vjp(function, [(x, u)[arg]], float32s(weights))[1][0], wanted)

    direction = [np.asarray(rng.normal(size=p.shape)) for p in point]
    wanted = slope(numpys, point, direction)
    assert_close(mx.jvp(ours, [x, u], float32s(*direction))[1][0], wanted)
    parts = zip(alone, (x, u), float32s(*direction), strict=True)
    assert_close(sum(mx.jvp(f, [p], [d])[1][0] for f, p, d in parts), wanted)


@pytest.mark.parametrize("method", METHODS)
def test_second_derivatives(method):
    ours, numpys, point = problem(method, "where")
    direction = [np.random.default_rng(2).normal(size=p.shape) for p in point]

    def loss_slope(*at):
        return slope(lambda *p: (numpys(*p) ** 2).sum(), at, direction, step=1e-4)

    def along(function):
        return lambda *p: mx.jvp(function, list(p), float32s(*direction))[1][-1]

    def loss(x, u):
        return ours(x, u).square().sum()

    wanted = numeric_gradient(loss_slope, point, 1)
    for mixed in (along(mx.grad(loss, 1)), mx.grad(along(loss), 1)):
        found = to_numpy(mixed(*float32s(*point)))
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-2)


def gradients(method, x, index, updates, dtype=mx.float32, **options):
    def total(x, u):
        return call(method, x, index, u, **options).sum()

    found = mx.grad(total, (0, 1))(mx.array(x, dtype), mx.array(updates, dtype))
    assert [gradient.dtype for gradient in found] == [dtype, dtype]
    return [gradient.tolist() for gradient in found]


@pytest.mark.parametrize("dtype", [getattr(mx, name) for name in FLOATS], ids=str)
def test_zero_factors(dtype):
    found = gradients("multiply", [2, 2, 0], [0, 0, 1, 1, 2], [0, 3, 0, 0, 5], dtype)
    assert found == [[0, 0, 5], [6, 0, 0, 0, 0]]


def test_the_second_derivative_at_zero_factors():
    product = s64.at(mx.array([2.0]))[[0, 0, 0]].multiply
    first = mx.grad(lambda u: product(u).sum())
    row = mx.grad(lambda u: first(u)[0])
    assert row(mx.array([0.0, 0, 3])).tolist() == [0, 6, 0]
    assert row(mx.array([5.0, 0, 3])).tolist() == [0, 6, 0]


@pytest.mark.parametrize("dtype", [getattr(mx, name) for name in FLOATS], ids=str)
@pytest.mark.parametrize(("method", "loser"), [("maximum", 1), ("minimum", 9)])
def test_ties_share_the_gradient_with_the_operand(method, loser, dtype):
    found = gradients(method, [5, loser], [0, 0, 0, 1, 1], [5, 5, 5, 5, loser], dtype)
    assert found == [[0.25, 0], [0.25, 0.25, 0.25, 1, 0]]
    assert gradients(method, [5], ..., [5], dtype) == [[0.5], [0.5]]


def test_a_nan_that_wins_gets_the_gradient():
    assert gradients("maximum", [0], [0, 0], [np.nan, 1]) == [[0], [1, 0]]


@pytest.mark.parametrize("bad", [np.nan, np.inf, 0])
@pytest.mark.parametrize("index", [[0, 1], ...], ids=str)
@pytest.mark.parametrize("method", methods_of("float32"))
def test_a_skipped_update_does_not_affect_the_gradient(method, index, bad):
    found = gradients(method, [1, 1], index, [2, bad], where=[True, False])
    assert [gradient[1] for gradient in found] == [1, 0]


def test_indices_masks_and_integers_may_depend_on_what_is_differentiated():
    def loss(x):
        counts = s64.at(mx.zeros(3, mx.int64))[mx.argsort(x)[:2]].add(
            x.astype(mx.int32)[2]
        )
        x = s64.at(x)[x < 2].set(0)
        x = s64.at(x)[x > 0].multiply(mx.array([1.0, 2.0]))
        return (s64.at(x)[x.argmax()].add(x[1], where=x[1] > 0) * counts).sum()

    x = mx.array([1.0, 5.0, 3.0])
    assert mx.grad(loss)(x).tolist() == [0, 3, 6]
    assert mx.jvp(loss, [x], [mx.ones(3)])[1][0].item() == 9


@pytest.mark.parametrize("method", METHODS)
def test_derivatives_under_vmap_and_compile(method):
    rng = np.random.default_rng(3)
    x, u = float32s(rng.uniform(1, 2, (4, 3)), rng.uniform(1, 2, (4, 5)))
    index = mx.array(rng.integers(0, 4, (4, 5)))

    def loss(u, x, index):
        return call(method, x, index, u).square().sum()

    wanted = to_numpy(mx.stack([*map(mx.grad(loss), u, x, index)]))
    assert_close(mx.compile(mx.vmap(mx.grad(loss)))(u, x, index), wanted)
    assert_close(mx.grad(lambda u: mx.vmap(loss)(u, x, index).sum())(u), wanted)


@pytest.mark.parametrize(("name", "worst"), [("max", -np.inf), ("min", np.inf)])
def test_an_operand_that_is_not_included_takes_no_share_of_a_tie(name, worst):
    def elements(x, u):
        return s64.scatter_elements(x, [0, 0], u, 0, name, False)

    def segments(u):
        return getattr(s64, f"segment_{name}")(u, [0, 0], 2)

    x, u, ones = mx.array([0, worst]), mx.array([worst, worst]), mx.ones(2)
    of_x, of_u = mx.vjp(elements, [x, u], [ones])[1]
    assert (of_x.tolist(), of_u.tolist()) == ([0, 1], [0.5, 0.5])
    assert mx.vjp(segments, [u], [ones])[1][0].tolist() == [0.5, 0.5]
    assert mx.jvp(segments, [u], [ones])[1][0].tolist() == [1, 0]
    batched = mx.grad(lambda u: mx.vmap(segments)(u)[0, 0])(u[None])
    assert batched.tolist() == [[0.5, 0.5]]


def test_ties_through_an_index_that_depends_on_the_input():
    def loss(x):
        ids = mx.stack([x.argmin(), x.argmin(), x.argmax()])
        return mx.square(s64.at(mx.zeros(3))[ids].maximum(x)).sum()

    x, ones = mx.array([2.0, 2.0, 5.0]), mx.ones(3)
    assert mx.grad(loss)(x).tolist() == [2, 2, 10]
    assert mx.grad(lambda x: mx.grad(loss)(x).sum())(x).tolist() == [1, 1, 2]
    assert mx.jvp(mx.grad(loss), [x], [ones])[1][0].tolist() == [1, 1, 2]
