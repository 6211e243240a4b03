"""A product's gradient is the product of the other factors, if that is in range."""

import math
from fractions import Fraction

import ml_dtypes
import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_scatter64 as s64
from reference import to_mlx, to_numpy

pytestmark = pytest.mark.usefixtures("stream")

INF, NAN = math.inf, math.nan


def gradient_of_product(factors, dtype="float32"):
    def product(u):
        return s64.segment_prod(u, [0] * len(factors), 1)

    def gradient(u):
        return mx.vjp(product, [u], [mx.ones(1, u.dtype)])[1][0]

    return to_numpy(gradient(to_mlx(np.array(factors, dtype))))


@pytest.mark.parametrize(
    ("factors", "wanted"),
    [
        ([1e-30, 1e-20], [1e-20, 1e-30]),
        ([1e30, 1e20], [1e20, 1e30]),
        ([3e38, 3e38, 2e-38], [6, 6, INF]),
        ([1e30, 1e30, 1e-30, 1e-30, 3], [3e-30, 3e-30, 3e30, 3e30, 1]),
        ([INF, -2, 3], [-6, INF, -INF]),
        ([-INF, INF, 2], [INF, -INF, -INF]),
        ([NAN, 2, 3], [6, NAN, NAN]),
        ([0, INF, 3], [INF, 0, NAN]),
        ([0, 1e30, 1e30], [INF, 0, 0]),
        ([1e-30, 1e-30, INF], [INF, INF, 0]),
    ],
    ids=str,
)
def test_a_product_that_is_out_of_range(factors, wanted):
    np.testing.assert_allclose(gradient_of_product(factors), wanted, rtol=1e-6)


def test_under_compile():
    def total(u):
        return s64.segment_prod(u, [0, 0, 0, 1, 1], 2).sum()

    found = mx.compile(mx.grad(total))(mx.array([1e30, 1e20, 1e-30, -INF, 3]))
    np.testing.assert_allclose(to_numpy(found), [1e-10, 1, INF, 3, -INF], rtol=1e-6)


def test_small_whole_numbers_are_exact():
    factors = [3, 5, 7, 11, *[1] * 999]
    assert gradient_of_product(factors).tolist() == [1155 // n for n in factors]


def test_complex_factors_whose_squares_overflow():
    found = gradient_of_product([3e30 + 4e30j, 1e20j], "complex64")
    np.testing.assert_allclose(found, [-1e20j, 3e30 - 4e30j], rtol=1e-6)
    found = gradient_of_product([1e-30 + 1e30j, 1e20j], "complex64")
    np.testing.assert_allclose(found, [-1e20j, -1e30j], rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_thousands_of_factors_that_drift_out_of_range_and_back(stream, dtype):
    base = np.array(1.375 if dtype != "complex64" else 0.96 + 0.99j, dtype)
    factors = np.repeat(np.array([base, 1 / base], dtype), 3000)
    exact = factors.astype(np.clongdouble)
    wanted = np.conj((exact[0] * exact[-1]) ** 3000 / exact)
    with mx.stream(mx.cpu if dtype == "float64" else stream):
        found = gradient_of_product(factors, dtype)
    np.testing.assert_allclose(found, wanted, rtol=6000 * np.finfo(dtype).eps)


def rounded(fraction, dtype):
    if abs(fraction) > Fraction(float(ml_dtypes.finfo(dtype).max)):
        return INF if fraction > 0 else -INF
    return float(fraction)


@settings(max_examples=60)
@given(data=st.data())
def test_factors_of_any_magnitude_in_any_dtype(stream, data):
    dtypes = ["float32", "float16", "bfloat16", *["float64"] * (stream == mx.cpu)]
    dtype = data.draw(st.sampled_from(dtypes))
    method = data.draw(st.sampled_from(["multiply", "divide"]))
    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    limits = ml_dtypes.finfo(dtype)

    def draw(count):
        exponents = rng.integers(limits.minexp, limits.maxexp - 1, count)
        return np.ldexp(rng.choice([-1.5, 1, 1.25], count), exponents).astype(dtype)

    x, updates, weights = draw(3), draw(7), draw(3)
    index = rng.integers(0, 3, 7)
    power = 1 if method == "multiply" else -1
    exact_x, exact_u, exact_w = (
        [Fraction(float(v)) for v in a] for a in (x, updates, weights)
    )
    of_x = [
        exact_w[slot]
        * math.prod(u**power for u, i in zip(exact_u, index, strict=True) if i == slot)
        for slot in range(3)
    ]
    of_u = [
        power * of_x[i] * exact_x[i] / u for u, i in zip(exact_u, index, strict=True)
    ]

    def update(x, updates):
        return getattr(s64.at(x)[index], method)(updates)

    _, found = mx.vjp(update, list(to_mlx((x, updates))), [to_mlx(weights)])
    for ours, wanted in zip(found, (of_x, of_u), strict=True):
        np.testing.assert_allclose(
            to_numpy(ours).astype(float),
            [rounded(value, dtype) for value in wanted],
            rtol=8 * float(limits.eps),
            # A GPU may flush subnormals.
            atol=float(limits.tiny),
        )


def test_a_zero_tangent_is_not_multiplied_by_an_overflow():
    def product(u):
        return s64.segment_prod(u, [0, 0, 0], 1)

    _, (change,) = mx.jvp(
        product, [mx.array([1e30, 1e20, 1e-30])], [mx.array([1.0, 0, 0])]
    )
    assert change.item() == pytest.approx(1e-10)


def test_a_second_derivative_of_a_product_that_overflows():
    first = mx.grad(lambda u: s64.segment_prod(u, [0, 0, 0], 1).sum())
    row = mx.grad(lambda u: first(u)[0])(mx.array([1e30, 1e20, 3.0]))
    np.testing.assert_allclose(to_numpy(row), [0, 3, 1e20], rtol=1e-5, atol=1e-6)
