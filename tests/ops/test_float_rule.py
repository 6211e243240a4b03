"""The rule of docs/reference/dtypes.md#accuracy, against exact arithmetic."""

import math
from fractions import Fraction
from functools import partial

import ml_dtypes
import mlx.core as mx
import numpy as np
import pytest

import exact_statistics as exact
import mlx_scatter64 as s64
from exact_statistics import assert_close
from exact_sums import assert_accurate, correctly_rounded_sum, rounded
from reference import call, to_mlx, to_numpy

pytestmark = pytest.mark.usefixtures("stream")

INF = math.inf
HALVES = ["float16", "bfloat16"]
REALS = [*HALVES, "float32", "float64"]
BOTH_OPTIONS = pytest.mark.parametrize("deterministic", [False, True])


def in_one_segment(name, data, **options):
    ids = mx.zeros(len(data), mx.int32)
    return getattr(s64, f"segment_{name}")(data, ids, 1, **options)


def gradient_of(function, *values):
    return mx.grad(function)(mx.array(values, mx.float32)).tolist()


def tolerance_for_tenths(stream):
    return 1e-6 if stream == mx.cpu else 1e-4


def test_a_million_tenths(stream):
    index = mx.zeros(10**6, mx.int32)
    found = s64.scatter_add(mx.zeros(1), index, 0.1)
    assert found.item() == pytest.approx(1e5, tolerance_for_tenths(stream))


def test_ones_onto_a_large_value():
    found = s64.scatter_add(mx.array([2.0**24]), [0] * 20_000, 1)
    assert found.item() == 16_797_216


def test_the_gradient_of_a_mean_of_many_reads():
    index = mx.zeros(3 * 10**6, mx.int32)
    found = gradient_of(lambda x: s64.at(x)[index].get().mean(), 0)
    assert found == [pytest.approx(1, 1e-6)]


def test_the_gradient_of_a_long_log_softmax():
    zeros = mx.zeros(10**6)
    _, [found] = mx.vjp(partial(in_one_segment, "log_softmax"), [zeros], [zeros + 0.1])
    assert np.abs(to_numpy(found)).max() < 1e-7


def test_the_gradient_of_an_update_that_is_broadcast_far(stream):
    x = mx.zeros(10**6)
    _, [found] = mx.vjp(lambda u: s64.at(x)[...].add(u), [x[0]], [x + 0.1])
    assert found.item() == pytest.approx(1e5, tolerance_for_tenths(stream))


@BOTH_OPTIONS
def test_half_precision_rounds_once(deterministic):
    for name, dtype, data, wanted in [
        ("sum", mx.bfloat16, [256] + [1] * 31, 288),
        ("sum", mx.float16, [6e4, 6e4, -6e4], 60_000),
        ("prod", mx.bfloat16, [1.0078125] * 500, 49),
        ("prod", mx.float16, [300, 300, 1 / 300], 300),
    ]:
        found = in_one_segment(name, mx.array(data, dtype), deterministic=deterministic)
        assert found.item() == wanted


def test_results_that_fit_are_not_lost_on_the_way():
    least = float(np.finfo(np.float32).min)
    for name, data, wanted in [
        ("std", [0, 17 * 10**17] * 236, [8.5e17]),
        ("std", [3e19, -3e19], [3e19]),
        ("std", [1e-24, 3e-24], [1e-24]),
        ("var", [1e18, -1e18] * 500, [1e36]),
        ("mean", [3e38, 3e38], [3e38]),
        ("mean", [least, least], [least]),
        ("softmax", np.int32([2**24, 2**24 + 1]), [0.26894142, 0.73105858]),
        ("log_softmax", [20.0, 0.0], [-2.0611536e-9, -20]),
    ]:
        np.testing.assert_allclose(to_numpy(in_one_segment(name, data)), wanted, 1e-5)


def test_gradients_that_fit_are_not_lost_on_the_way():
    found = gradient_of(lambda x: in_one_segment("std", x)[0], 1e-24, 3e-24)
    np.testing.assert_allclose(found, [-0.5, 0.5], 1e-6)
    found = gradient_of(lambda x: in_one_segment("softmax", x)[0], 20, 0)
    np.testing.assert_allclose(found, [2.0611536e-9, -2.0611536e-9], 1e-5)


@pytest.mark.parametrize(("last", "last_id"), [(3, -1), (-INF, 0)])
@pytest.mark.parametrize("wrap", [lambda f: f, mx.compile], ids=["plain", "compiled"])
def test_a_dropped_or_masked_row_makes_no_nan(last, last_id, wrap):
    ids, wanted = [0, 0, last_id], [0.46211716, -0.46211716, 0]
    for logs in (
        lambda x: mx.log(s64.segment_softmax(x, ids, 1)),
        lambda x: -mx.sqrt(mx.square(s64.segment_log_softmax(x, ids, 1))),
    ):
        gradient = wrap(mx.grad(lambda x, logs=logs: logs(x)[:2].sum()))
        np.testing.assert_allclose(gradient(mx.array([1.0, 2, last])), wanted, 1e-5)


def test_an_infinity_that_arrives_at_a_masked_segment():
    function = partial(in_one_segment, "logsumexp")
    _, [found] = mx.vjp(function, [mx.full(2, -INF)], [mx.array([INF])])
    assert found.tolist() == [0, 0]


@pytest.mark.parametrize("junk", [math.nan, INF])
@pytest.mark.parametrize(
    "name",
    ["sum", "prod", "max", "mean", "var", "std", "logsumexp", "softmax", "log_softmax"],
)
def test_a_dropped_row_affects_no_derivative(name, junk):
    def derivatives(value):
        function = partial(
            getattr(s64, f"segment_{name}"), segment_ids=[0, 0, -1], num_segments=1
        )
        x = change = mx.array([1, 2, value])
        [result], [tangent] = mx.jvp(function, [x], [change])
        _, [gradient] = mx.vjp(function, [x], [change[: result.size]])
        return tangent.tolist() + gradient.tolist()

    assert derivatives(junk) == pytest.approx(derivatives(3.0), 1e-5)
    assert derivatives(junk)[-1] == 0


def segments_over_the_range(rng, dtype, count=60, most=6):
    """Each has its own magnitude, and its own spread around that."""
    info = ml_dtypes.finfo(dtype)
    low, high = (
        info.minexp - info.nmant * (info.bits == 16 and info.nmant > 7),
        info.maxexp - 1,
    )
    for n in range(count):
        size = int(rng.integers(1, most + 1))
        scale = math.ldexp(
            1,
            [low + 1, high, int(rng.integers(low, high)), int(rng.integers(8))][n % 4],
        )
        spread = 2.0 ** -int(rng.integers(info.nmant + 1))
        kinds = [
            1 + spread * rng.random(size) * 0.9,
            rng.uniform(-1.9, 1.9, size),
            rng.random(size) ** 9,
        ]
        values = kinds[rng.integers(3)] * scale * rng.choice([-1, 1])
        is_tiny = (abs(values) < float(info.smallest_normal)) & (dtype != "float16")
        yield np.where(is_tiny, 0, values).astype(dtype)


def joined(segments):
    ids = np.repeat(np.arange(len(segments)), [len(segment) for segment in segments])
    return to_mlx(np.concatenate(segments)), ids


def split_like(array, parts):
    return np.split(to_numpy(array), np.cumsum([len(part) for part in parts])[:-1])


@BOTH_OPTIONS
@pytest.mark.parametrize("dtype", HALVES)
def test_half_sums_over_the_whole_range(dtype, deterministic):
    segments = list(segments_over_the_range(np.random.default_rng(0), dtype, most=40))
    found = s64.segment_sum(*joined(segments), deterministic=deterministic)
    for total, terms in zip(to_numpy(found), segments, strict=True):
        magnitude = abs(terms.astype(float)).sum()
        assert_close(
            total[None], [sum(map(Fraction, terms.astype(float)))], 20, magnitude
        )
        if deterministic:
            assert total == correctly_rounded_sum(terms, dtype)


@BOTH_OPTIONS
@pytest.mark.parametrize("method", ["multiply", "divide"])
@pytest.mark.parametrize("dtype", HALVES)
def test_half_products_over_the_whole_range(dtype, method, deterministic):
    rng, info = np.random.default_rng(1), ml_dtypes.finfo(dtype)
    exponents = rng.integers(info.minexp + 1, -info.minexp, (40, 25))
    exponents = rng.permuted(np.hstack([exponents, -exponents]), axis=1)
    factors = (2.0 ** (exponents + rng.uniform(-0.5, 0.5, exponents.shape))).astype(
        dtype
    )
    x, index = rng.normal(size=40).astype(dtype), np.arange(40)[:, None].repeat(50, 1)
    found = call(method, to_mlx(x), index, factors, deterministic=deterministic)
    products = (math.prod(map(Fraction, row)) for row in factors.astype(float))
    wanted = [
        rounded(
            Fraction(float(own)) * product ** (1 if method == "multiply" else -1), dtype
        )
        for own, product in zip(x, products, strict=True)
    ]
    assert found.tolist() == wanted


@BOTH_OPTIONS
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_long_sums_over_the_whole_range(dtype, deterministic):
    rng = np.random.default_rng(2)
    index = rng.choice(8, 40_000, p=[0.48, 0.48, *[0.04 / 6] * 6])
    scales = 2.0 ** np.array([-100, 80, *rng.integers(-100, 100, 6)])
    x = (scales * 2**24).astype(dtype)
    updates = scales[index] * rng.uniform(0.5, 1, index.size) ** rng.choice(
        [1, 20], index.size
    )
    updates = (updates * (1 - 2j if dtype == "complex64" else 1)).astype(dtype)
    found = call("add", to_mlx(x), index, updates, deterministic=deterministic)
    assert_accurate(found, x, index, updates, 2.0**-40 if deterministic else 1e-4)


@pytest.mark.parametrize("dtype", [*REALS, "int64"])
@pytest.mark.parametrize(
    "name", ["mean", "var", "std", "softmax", "log_softmax", "logsumexp"]
)
def test_statistics_over_the_whole_range(stream, name, dtype):
    rng, op = np.random.default_rng(3), getattr(s64, f"segment_{name}")
    if dtype == "int64":
        offsets = rng.integers(-(2**62), 2**62, 30) >> rng.integers(63, size=30)
        segments = [
            n + rng.integers(2 ** int(rng.choice([4, 61])), size=4) for n in offsets
        ]
    else:
        segments = list(segments_over_the_range(rng, dtype))
    if (name, dtype) == ("mean", "int64"):
        pytest.skip("It is an integer.")
    # Only a mean runs float64 on the GPU, and no derivative does.
    with mx.stream(mx.cpu if dtype == "float64" and name != "mean" else stream):
        data, ids = joined(segments)
        found = op(data, ids)
    parts = segments if "softmax" in name else [[0]] * len(segments)
    weights = rng.choice([0, 1, -0.5, 2], found.size).astype(to_numpy(found).dtype)
    with mx.stream(mx.cpu if dtype == "float64" else stream):
        _, [gradient] = mx.vjp(partial(op, segment_ids=ids), [data], [to_mlx(weights)])
        gradients = split_like(gradient, segments)
    for x, values, own, gradient in zip(
        segments,
        split_like(found, parts),
        split_like(weights, parts),
        gradients,
        strict=True,
    ):
        wanted, slopes = getattr(exact, name)(x, own)
        # Terms of both signs can cancel, in a mean, in a logsumexp and in a gradient.
        scale = {
            "mean": abs(x.astype(float)).max() * 2**-20,
            "logsumexp": abs(float(x.max())),
        }
        assert_close(values, wanted, 100, scale.get(name, 0))
        size = min(float(max(map(abs, slopes))), 1e308) / 8
        if name == "log_softmax":
            size += -math.expm1(max(wanted)) / 8
        if dtype != "int64":
            assert_close(gradient, slopes, 100, size)


@pytest.mark.parametrize("dtype", REALS)
def test_powers_over_the_whole_range(stream, dtype):
    rng, info, count = np.random.default_rng(4), ml_dtypes.finfo(dtype), 40
    reach = -info.minexp - 2
    x = (
        2.0 ** (rng.uniform(-reach, reach, count) * rng.choice([1, 0.01], count))
    ).astype(dtype)
    x[x == 1] = 2
    # The factors' product leaves the range on the way, and the power spans the range.
    large = 2.0 ** rng.uniform(reach / 2, reach, (count, 2))
    last = rng.uniform(-reach, reach, count) / np.log2(x.astype(float))
    factors = np.column_stack([large, 1 / large, last]).astype(dtype)
    index = np.arange(count)[:, None].repeat(5, 1)
    with mx.stream(mx.cpu if dtype == "float64" else stream):
        arguments = to_mlx(x), to_mlx(factors)
        ones = mx.ones_like(arguments[0])
        results = mx.vjp(lambda x, u: s64.at(x)[index].power(u), arguments, [ones])
        found, by_x, by_factors = map(to_numpy, (*results[0], *results[1]))
    for n in range(count):
        wanted, slopes = exact.power(np.append(x[n], factors[n]), np.ones(1))
        # An error in the exponent is magnified by the logarithm of the result.
        assert_close(found[n : n + 1], wanted, 3 * reach)
        assert_close(np.append(by_x[n], by_factors[n]), slopes, 3 * reach)
