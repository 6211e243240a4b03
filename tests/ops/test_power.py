"""`at(x)[index].power`."""

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_scatter64 as s64
from bad_input import check_error
from reference import assert_same, to_mlx, to_numpy
from segment_data import SEEDS

pytestmark = pytest.mark.usefixtures("stream")


@pytest.mark.quick("at.power")
@settings(max_examples=60)
@given(dtype=st.sampled_from(["int64", "uint64", "int32", "int8"]), seed=SEEDS)
def test_integers_match_numpy_however_large_the_exponents_grow(dtype, seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(-6, 7, 8).astype(dtype)
    index = rng.integers(-8, 8, rng.choice([4, 200]))
    updates = rng.choice([0, 1, 2, 3, 16, 64], index.size, p=[0.02, *[0.196] * 5])
    wanted = x.copy()
    np.power.at(wanted, index, updates.astype(dtype))
    assert_same(s64.at(to_mlx(x))[index].power(updates), wanted)


def test_a_negative_power_of_an_integer_rounds_toward_zero():
    x = mx.array([1, -1, -1, 3, -2, 0], mx.int64)
    assert s64.at(x)[:].power([-2, -3, -2, -1, -1, -1]).tolist() == [1, -1, 1, 0, 0, 0]


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_floats_match_numpy(dtype):
    x, index = np.array([2, 3, -2, 0.5]).astype(dtype), [0, 0, 2, 3]
    updates, wanted = np.array([2, 1.5, 3, -1]).astype(dtype), x.copy()
    np.power.at(wanted, index, updates)
    found = s64.at(to_mlx(x))[index].power(updates)
    np.testing.assert_allclose(to_numpy(found), wanted, 1e-5)


def test_a_slot_with_no_update_keeps_its_bits_and_its_gradient():
    x, updates = (
        mx.array([2, -0.0, -3, float("inf"), 5]),
        mx.array([3.0, 1.0, 2.0, 9.0]),
    )

    def power(x, updates):
        return s64.at(x)[[0, 0, 4, 7]].power(updates, where=[True, True, False, True])

    (result,), gradients = mx.vjp(power, [x, updates], [mx.ones(5)])
    assert_same(result[1:], to_numpy(x[1:]))
    np.testing.assert_allclose(gradients[0], [12, 1, 1, 1, 1], 1e-6)
    np.testing.assert_allclose(gradients[1], np.log(2) * np.array([8, 24, 0, 0]), 1e-6)


@pytest.mark.parametrize("moving", [(0,), (1,), (0, 1)])
def test_the_jvp_of_the_array_and_of_the_updates(moving):
    primals, tangents = mx.array([[2.0], [3.0]]), mx.array([[5.0], [7.0]])

    def power(*arguments):
        x, updates = (
            dict(enumerate(primals)) | dict(zip(moving, arguments, strict=True))
        ).values()
        return s64.at(x)[[0]].power(updates)

    _, (found,) = mx.jvp(power, *([a[n] for n in moving] for a in (primals, tangents)))
    terms = [3 * 2**2 * 5, np.log(2) * 2**3 * 7]
    assert found.item() == pytest.approx(sum(terms[n] for n in moving))


def test_a_complex_gradient():
    power = mx.vmap(lambda x: s64.at(x)[[0]].power(3))
    _, [gradient] = mx.vjp(power, [mx.array([[1 + 2j]])], [mx.array([[1 + 0j]])])
    assert gradient.item() == pytest.approx(3 * (1 - 2j) ** 2, 1e-5)


def test_second_derivatives():
    def power(both):
        x, factors = mx.split(both, [1])
        return s64.at(x)[[0, 0]].power(factors).sum()

    point, direction = np.float32([2, 3, 0.5]), np.float32([1, -2, 3])
    gradient, step = mx.grad(power), 2.0**-8
    ends = (gradient(mx.array(point + sign * step * direction)) for sign in (1, -1))
    wanted = np.subtract(*ends) / (2 * step)
    for transform in (mx.jvp, mx.vjp):
        _, [found] = transform(gradient, [mx.array(point)], [mx.array(direction)])
        np.testing.assert_allclose(found, wanted, 1e-2)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "complex64"])
def test_an_exponent_that_is_too_long_for_the_dtype(dtype):
    x, index = to_mlx(np.array([-1, -1, 1, 0]).astype(dtype)), np.repeat(range(4), 100)
    factors = np.where(np.arange(400) == 150, 2, 3)
    assert s64.at(x)[index].power(factors).tolist() == [-1, 1, 1, 0]
    assert s64.at(x)[[0] * 16].power(3.0).tolist()[0] == -1


def test_gradients_at_zero():
    def gradients(x, exponent):
        both = mx.grad(lambda x, u: s64.at(x)[[0]].power(u).sum(), (0, 1))
        return [a.item() for a in both(mx.array([x]), mx.array(exponent))]

    found = [gradients(0.0, exponent) for exponent in (0.0, 1.0, 2.0)]
    assert found == [[0, 0], [1, 0], [0, 0]]


def test_a_negative_base_has_a_derivative():
    _, [found] = mx.jvp(
        lambda x: s64.at(x)[[0]].power(3), [mx.array([-2.0])], [mx.ones(1)]
    )
    assert found.item() == pytest.approx(12)


def test_a_mask_stays_lazy_under_vmap_and_compile():
    square_odd = mx.compile(mx.vmap(lambda x: s64.at(x)[x % 2 == 1].power(2)))
    x = mx.array([[2, 3], [2**31 + 1, 4]], mx.int64)
    assert square_odd(x).tolist() == [[2, 9], [(2**31 + 1) ** 2, 4]]


def test_bad_input(stream):
    flags, x = mx.array([True]), mx.ones(2, mx.int64)
    check_error(lambda: s64.at(flags)[0].power(2), TypeError, "at.power", "bool")
    selection = s64.at(x)[[0, 5]]
    check_error(lambda: selection.power([1] * 3), ValueError, "at.power", "(3)")
    check_error(lambda: selection.power(2, mode="raise"), IndexError, "at.power", "5")
    wide = s64.at(mx.array([0.1], mx.float64))[[0]]
    assert wide.power(2, stream=mx.cpu).item() == 0.1**2
    if stream == mx.gpu:
        check_error(lambda: wide.power(2), ValueError, "at.power", "stream=mx.cpu")
