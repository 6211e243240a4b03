"""float64 and complex64 under `vmap`, `compile`, `vjp` and `jvp`."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from reference import (
    assert_same,
    call,
    complex_of,
    expected,
    methods_of,
    to_mlx,
    to_numpy,
)

pytestmark = pytest.mark.usefixtures("stream")


@pytest.mark.parametrize("method", ["add", "maximum", "get"])
def test_float64_under_vmap_and_compile(method):
    rng = np.random.default_rng(6)

    def function(x, index, updates):
        return call(method, x, np.s_[:, index], updates)

    shapeless = mx.compile(function, shapeless=True)
    for size in (3, 5):
        x, updates = rng.normal(size=(2, size, 4)), rng.normal(size=(2, 6)).astype("f")
        # So that no sum rounds, as the devices round differently.
        x = np.round(x * 2**40) / 2**40
        index = rng.integers(0, 4, (2, 6))
        items = list(zip(x, index, updates, strict=True))
        wanted = np.stack([expected(method, x, np.s_[:, i], u) for x, i, u in items])
        assert_same(shapeless(*to_mlx(items[0])), wanted[0])
        assert_same(mx.vmap(function)(*to_mlx((x, index, updates))), wanted)


@pytest.mark.parametrize("transform", [mx.vjp, mx.jvp], ids=["vjp", "jvp"])
@pytest.mark.parametrize("dtype", [mx.float64, mx.float32], ids=str)
def test_gradients_of_float64_need_a_cpu_stream(stream, dtype, transform):
    def derivative():
        def function(updates):
            return s64.at(mx.array([0.1], mx.float64))[[0]].multiply(
                updates, stream=stream
            )

        one = mx.array([1.0], dtype)
        with mx.stream(mx.cpu):
            return transform(function, [one], [one])[1][0].item()

    if stream == mx.cpu:
        assert derivative() in (0.1, np.float32(0.1).item())
    else:
        with pytest.raises(
            ValueError, match=r"^\[at.multiply\] .*float64.*stream=mx.cpu"
        ):
            derivative()


@pytest.mark.parametrize("method", [*methods_of("complex64"), "get"])
def test_complex_derivatives_are_those_of_the_same_steps_in_mlx(method):
    rng = np.random.default_rng(7)
    index = [0, 1, 0, 9, 0]
    combine = (
        (lambda _, update: update) if method == "set" else getattr(mx, method, None)
    )

    def steps(x, updates):
        if method == "get":
            return mx.stack(
                [x[i] if i < 3 else updates[n] for n, i in enumerate(index)]
            )
        slots = list(x)
        for i, update in zip(index, updates, strict=True):
            if i < 3:
                slots[i] = combine(slots[i], update)
        return mx.stack(slots)

    def ours(x, updates):
        return call(method, x, index, updates)

    def drawn(*sizes):
        return [mx.array(complex_of(*rng.uniform(0.5, 2, (2, n)))) for n in sizes]

    point = drawn(3, 5)
    weights = drawn(5 if method == "get" else 3)
    for transform, changes in [(mx.vjp, weights), (mx.jvp, drawn(3, 5))]:
        found, wanted = (transform(f, point, changes)[1] for f in (ours, steps))
        for pair in zip(found, wanted, strict=True):
            np.testing.assert_allclose(*map(to_numpy, pair), rtol=1e-5, atol=1e-6)
