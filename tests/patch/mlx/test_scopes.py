"""`patch(scope="all")` and `patch(deterministic=True)`."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from bad_input import check_error
from graphs import pending_nodes
from reference import assert_same, expected, to_mlx, to_numpy

METHODS = ["add", "subtract", "multiply", "maximum", "minimum", "set"]
# One by one in float32, they add up to 1. With deterministic=True, to more.
TERMS = np.float32([1] + [2**-24] * 511)


def update(method, x, index, value):
    if method != "set":
        return getattr(x.at[index], method)(value)
    x = mx.array(x)
    x[index] = value
    return x


def level():
    """What the patch does at present, as the options that would ask for it."""
    with mx.stream(mx.cpu):
        total = mx.zeros(1).at[mx.zeros(TERMS.size, mx.int32)].add(mx.array(TERMS))
        if not any("64" in node for node in pending_nodes(total)):
            return "unsupported"
        return "deterministic" if total.item() > 1 else "all"


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
@pytest.mark.parametrize("method", METHODS)
def test_an_index_array_has_its_bounds_checked(stream, method, dtype):
    x, value = np.arange(12).reshape(3, 4).astype(dtype), np.array([2, 3]).astype(dtype)
    rows = [1, 2**30, -1, -4, 1]
    wanted = expected(method, x, np.s_[[1, -1, 1], 1:3], value)
    with s64.patch(scope="all"):
        for index in (rows, mx.array(rows), np.array(rows)):
            found = update(method, to_mlx(x), (index, slice(1, 3)), to_mlx(value))
            assert_same(found, wanted)


def test_put_along_axis_has_its_bounds_checked(stream):
    index, values = mx.array([[1, 2**30], [-3, -1]]), mx.array([[5.0, 6.0]])
    with s64.patch(scope="all"):
        assert mx.put_along_axis(mx.zeros((2, 2)), index, values, 1).tolist() == [
            [0, 5],
            [0, 6],
        ]
        assert mx.put_along_axis(mx.zeros((0, 2)), index, values, 1).shape == (0, 2)


def test_an_update_with_no_index_array_is_left_to_mlx(stream):
    def outcomes():
        x = mx.zeros(3)
        results = [x.at[1:].add(1), x.at[0].multiply(2), update("set", x, 1, 4)]
        # MLX allows more values than the mask takes, and does not count it.
        results.append(update("set", x, mx.array([True, False, True]), mx.arange(5.0)))
        return [(pending_nodes(result), result.tolist()) for result in results]

    unpatched = outcomes()
    with s64.patch(deterministic=True):
        assert outcomes() == unpatched


def test_an_unchanged_program_trains_alike(stream):
    def loss(weights, index):
        pooled = mx.zeros(3).at[index].add(weights)
        pooled[index[:1]] *= 2
        return mx.square(pooled).sum()

    arguments = mx.array([[1.0, 2, 3], [4, 5, 6]]), mx.array([[0, 2, 0], [1, 1, 2]])
    wanted = [mx.grad(loss)(*item).tolist() for item in zip(*arguments, strict=True)]
    with s64.patch(scope="all"):
        assert mx.vmap(mx.grad(loss))(*arguments).tolist() == wanted


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_deterministic_gives_the_bits_of_the_option(stream, dtype):
    rng = np.random.default_rng(0)
    x, index = mx.ones(3, getattr(mx, dtype)), mx.array(rng.integers(0, 3, 500))
    values = to_mlx(rng.normal(1, 0.01, 500).astype(dtype))
    for method in ("add", "multiply"):
        fixed = getattr(s64.at(x)[index], method)(
            values, deterministic=True, stream=mx.cpu
        )
        with s64.patch(deterministic=True):
            assert_same(update(method, x, index, values), to_numpy(fixed))
            assert_same(
                getattr(x.at[index], method)(values, mode="clip"), to_numpy(fixed)
            )


def test_deterministic_covers_the_gradient_of_get_unless_the_call_says_otherwise():
    def gradient(**options):
        def loss(x):
            return (x.at[[0] * TERMS.size].get(**options) * mx.array(TERMS)).sum()

        return mx.grad(loss)(mx.ones(1)).item()

    with mx.stream(mx.cpu), s64.patch(deterministic=True):
        assert gradient() > gradient(deterministic=False) == 1


def test_the_widest_option_in_force_applies():
    with s64.patch():
        assert level() == "unsupported"
        with s64.patch(deterministic=True):
            with s64.patch(scope="all"), s64.patch():
                assert level() == "deterministic"
            assert level() == "deterministic"
        assert level() == "unsupported"
        try:
            s64.patch(scope="all")
            s64.patch()
            assert level() == "all"
        finally:
            s64.unpatch()
    with s64.patch():
        assert level() == "unsupported"


def test_another_threads_options_last_as_long_as_its_block():
    with ThreadPoolExecutor(1) as other, s64.patch():
        block = contextlib.ExitStack()
        other.submit(lambda: block.enter_context(s64.patch(scope="all"))).result()
        assert level() == "all"
        other.submit(block.close).result()
        assert level() == "unsupported"


def test_a_bad_option_patches_nothing():
    check_error(
        lambda: s64.patch(scope="every"), ValueError, "patch", "'every'", "'all'"
    )
    check_error(
        lambda: s64.patch(deterministic=1), TypeError, "patch", "1 as deterministic"
    )
    assert not hasattr(mx.zeros(1).at[0], "set")
