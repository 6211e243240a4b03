"""The softmax family, the variance, and every segment op's `axis` and `fill_value`."""

import math
from functools import partial

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_scatter64 as s64
from reference import assert_same, to_mlx, to_numpy
from segment_data import SEEDS
from views import VIEWS

pytestmark = pytest.mark.usefixtures("stream")

INF, NAN = math.inf, math.nan
PER_ROW = ["softmax", "log_softmax"]
STATISTICS = [*PER_ROW, "logsumexp", "var", "std"]
IF_EMPTY = {"sum": 0, "prod": 1, "max": -INF, "min": INF, "mean": 0, "var": 0, "std": 0}
IF_EMPTY |= {"argmax": -1, "argmin": -1, "logsumexp": -INF}
IF_EMPTY |= {"softmax": 0, "log_softmax": -INF}


def op(name):
    return getattr(s64, f"segment_{name}")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def in_pytorch(torch, name, data, ids, count, axis, fill, keywords):
    """Runs PyTorch's dense op on each segment's rows."""
    rows = data.flatten(axis, axis + ids.ndim - 1).movedim(axis, 0)
    shape = rows.shape if name in PER_ROW else (count, *rows.shape[1:])
    result = torch.full(shape, fill, dtype=torch.int64 if "arg" in name else data.dtype)
    for segment in range(count):
        places = torch.tensor(np.flatnonzero(ids == segment))
        if len(places):
            function = getattr(torch, {"max": "amax", "min": "amin"}.get(name, name))
            value = function(rows[places], dim=0, **keywords)
            value = places[value] if "arg" in name else value
            result[places if name in PER_ROW else segment] = value
    result = result.movedim(0, axis)
    return result.reshape(data.shape) if name in PER_ROW else result


@pytest.mark.parametrize("name", IF_EMPTY)
@settings(max_examples=30)
@given(
    before=st.lists(st.integers(1, 3), max_size=1),
    id_shape=st.lists(st.integers(0, 5), min_size=1, max_size=2),
    after=st.lists(st.sampled_from([1, 2, 3, 4, 8]), max_size=2),
    count=st.integers(0, 4),
    fill=st.sampled_from([None, 0, 7]),
    scale=st.sampled_from([1, 50]),
    seed=SEEDS,
)
def test_values_and_gradients_match_pytorch(
    torch, name, before, id_shape, after, count, fill, scale, seed
):
    rng = np.random.default_rng(seed)
    shape, axis = (*before, *id_shape, *after), len(before)
    data = (rng.normal(size=shape) * (1 if name == "prod" else scale)).astype("f4")
    ids = rng.integers(-1, count + 1, id_shape)
    layouts = list(VIEWS.values())
    x = layouts[rng.integers(len(layouts))](mx.array(data))
    theirs = torch.tensor(to_numpy(x), dtype=torch.float64, requires_grad=True)
    keywords = {"correction": 0} if name in ("var", "std") else {}
    if_empty = IF_EMPTY[name] if fill is None else fill
    wanted = in_pytorch(torch, name, theirs, ids, count, axis, if_empty, keywords)

    def ours(x):
        signed_axis = axis - len(shape) * (seed % 2)
        return op(name)(x, ids, count, axis=signed_axis, fill_value=fill)

    found = ours(x)
    assert found.shape == wanted.shape
    np.testing.assert_allclose(to_numpy(found), wanted.detach(), 1e-5, 1e-6 * scale)
    if "arg" in name or not wanted.requires_grad:
        return
    weights, change = (rng.normal(size=s).astype("f4") for s in (found.shape, shape))
    wanted.backward(torch.tensor(weights, dtype=torch.float64))
    _, (gradient,) = mx.vjp(ours, [x], [mx.array(weights)])
    np.testing.assert_allclose(to_numpy(gradient), theirs.grad, 1e-4, 2e-5 * scale)
    _, (tangent,) = mx.jvp(ours, [x], [mx.array(change)])
    along = (theirs.grad.numpy() * change).sum()
    np.testing.assert_allclose(
        (to_numpy(tangent) * weights).sum(), along, 1e-3, 1e-3 * scale
    )


@pytest.mark.quick(
    "segment_softmax",
    "segment_log_softmax",
    "segment_logsumexp",
    "segment_var",
    "segment_std",
    dtype="float32",
)
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int8", "bool"])
@pytest.mark.parametrize("name", STATISTICS)
def test_a_long_segment_is_rounded_once(torch, name, dtype):
    data = np.random.default_rng(0).integers(0, 3, 3000).astype(dtype)
    ids = np.arange(3000) % 2
    keywords = {"correction": 0} if name in ("var", "std") else {}
    exact = torch.tensor(data.astype(float))
    wanted = in_pytorch(torch, name, exact, ids, 2, 0, 0, keywords).numpy()
    found = op(name)(to_mlx(data), ids)
    assert found.dtype == getattr(mx, dtype if "float" in dtype else "float32")
    tolerance = max(mx.finfo(found.dtype).eps / 2, 2e-6)
    np.testing.assert_allclose(to_numpy(found).astype(float), wanted, tolerance)


@pytest.mark.parametrize("name", STATISTICS)
def test_float64_keeps_its_precision_on_the_cpu(torch, stream, name):
    data, ids = np.random.default_rng(0).normal(size=20), np.arange(20) % 3
    if stream == mx.gpu:
        with pytest.raises(ValueError, match=rf"^\[segment_{name}\] .*stream=mx.cpu"):
            op(name)(data, ids)
    keywords = {"correction": 0} if name in ("var", "std") else {}
    wanted = in_pytorch(torch, name, torch.tensor(data), ids, 3, 0, 0, keywords)
    np.testing.assert_allclose(op(name)(data, ids, stream=mx.cpu), wanted, 1e-14)


@pytest.mark.parametrize("name", STATISTICS)
def test_second_derivatives_match_pytorch(torch, name):
    data, weights = np.random.default_rng(0).normal(size=(2, 6)).astype(np.float32)
    ids, keywords = (
        np.arange(6) % 2,
        {"correction": 0} if name in ("var", "std") else {},
    )

    def theirs(x):
        return (in_pytorch(torch, name, x, ids, 2, 0, 0, keywords) ** 2).sum()

    _, wanted = torch.autograd.functional.vhp(
        theirs, *map(torch.tensor, (data, weights))
    )
    gradient = mx.grad(lambda x: mx.square(op(name)(x, ids, 2)).sum())
    for transform in (mx.vjp, mx.jvp):
        _, (found,) = transform(gradient, [mx.array(data)], [mx.array(weights)])
        np.testing.assert_allclose(found, wanted, 1e-4, 1e-5)


def test_one_compiled_function_with_its_gradient():
    def loss(x, ids):
        results = [op(name)(x, ids, 3, fill_value=0) for name in ("softmax", "std")]
        return sum(mx.square(result).sum() for result in results)

    x, ids = mx.array([1.0, 3.0, 2.0, NAN]), mx.array([0, 0, 1, -1])
    step = mx.value_and_grad(loss)
    for found, wanted in zip(mx.compile(step)(x, ids), step(x, ids), strict=True):
        np.testing.assert_allclose(found, wanted, 1e-6, equal_nan=False)


def test_ids_with_several_axes():
    found = s64.segment_sum([[1, 2], [4, 8]], [[0, 1], [1, 1]], 2)
    assert found.tolist() == [1, 14]


@pytest.mark.parametrize("name", ["mean", "argmax"])
def test_mostly_empty_segments_along_an_inner_axis(name):
    rng = np.random.default_rng(0)
    data, ids = rng.integers(0, 99, (2, 3, 4, 2)), rng.integers(-1, 5, (3, 4))
    found = op(name)(data, ids, 2**15, axis=1, fill_value=-7)
    assert_same(found[:, :5], to_numpy(op(name)(data, ids, 5, axis=1, fill_value=-7)))
    assert mx.all(found[:, 5:] == -7)


def test_fill_value_is_only_for_segments_with_no_rows():
    found = s64.segment_max([-INF, 3.0], [0, 2], fill_value=0)
    assert found.tolist() == [-INF, 0, 3]
    found = s64.segment_min(
        np.array([[0.1, 0.2]]), [1], fill_value=np.array([0.3, 0.4])
    )
    assert found.tolist() == [[0.3, 0.4], [0.1, 0.2]]
    gradient = mx.grad(
        lambda fill: s64.segment_sum([1.0], [1], 4, fill_value=fill).sum()
    )
    assert gradient(mx.array(0.0)).item() == 3


@pytest.mark.parametrize("offset", [0, 60, -60, 70, -70, 1e4, -1e4])
def test_a_softmax_is_accurate_at_any_offset(offset):
    data = (np.linspace(-4, 4, 1001) + offset).astype(np.float32)
    terms = np.exp(data.astype(float) - offset)
    found = s64.segment_softmax(data, np.zeros(1001, int))
    np.testing.assert_allclose(found, terms / terms.sum(), 2e-6)


def test_small_shares_keep_their_precision():
    gaps = np.linspace(0, 80, 4001).astype(np.float32)
    data = np.stack([np.zeros_like(gaps), -gaps])
    wanted = 1 / (1 + np.exp(gaps.astype(float)))
    np.testing.assert_allclose(s64.segment_softmax(data, [0, 0])[1], wanted, 1e-5)
    logs = s64.segment_log_softmax([0.0, -1e3, 3e38, -3e38], [0, 0, 1, 2])
    assert logs.tolist() == [0, -1e3, 0, 0]


@pytest.mark.parametrize("junk", [0.0, NAN, INF, -INF, 1e30])
def test_dropped_rows_and_segments_of_minus_infinity(junk):
    data = mx.array([1, 1, -INF, -INF, -INF, junk, junk])
    ids, weights = [0, 0, 0, 1, 1, -1, 3], mx.arange(7.0)
    for name, wanted, wanted_gradient in [
        ("softmax", [0.5, 0.5, 0, 0, 0, 0, 0], [-0.25, 0.25, 0]),
        ("log_softmax", [-math.log(2)] * 2 + [-INF] * 5, [-1.5, -0.5, 2]),
        ("logsumexp", [1 + math.log(2), -INF, -INF], [0.5, 0.5, 0]),
    ]:
        cotangent = weights[1:4] if name == "logsumexp" else weights
        (found,), (gradient,) = mx.vjp(
            partial(op(name), segment_ids=ids, num_segments=3), [data], [cotangent]
        )
        np.testing.assert_allclose(found, wanted, 1e-6)
        np.testing.assert_allclose(gradient, wanted_gradient + [0] * 4, 1e-6)
    gradient = mx.grad(lambda x: s64.segment_std(x, [0, 0, -1], 1).sum())
    assert gradient(mx.array([1, 3, junk])).tolist() == [-0.5, 0.5, 0]


def test_a_nan_or_an_infinity_stays_in_its_segment():
    data, ids = [NAN, 1, INF, 1, 5], [0, 0, 1, 1, 2]
    assert_same(s64.segment_softmax(data, ids), np.float32([NAN, NAN, NAN, NAN, 1]))
    assert_same(s64.segment_logsumexp(data, ids), np.float32([NAN, INF, 5]))
    assert_same(s64.segment_var(data, ids), np.float32([NAN, NAN, 0]))


def test_a_variance_loses_nothing_to_an_offset():
    ids = [0, 0, 0]
    for data in (np.float32([1e6, 1e6 + 1, 1e6 + 2]), [2**62, 2**62 + 1, 2**62 + 2]):
        assert s64.segment_var(data, ids).item() == np.float32(2 / 3)
    assert s64.segment_std([-(2**62), 2**62], ids[:2]).item() == 2.0**62
    assert s64.segment_var(np.int8([-128, 127]), ids[:2]).item() == 127.5**2


@pytest.mark.parametrize("value", [0.1, 0, -3e38])
@pytest.mark.parametrize("ddof", [0, 1])
def test_equal_values_have_no_deviation_and_no_gradient(value, ddof):
    def std(x):
        return s64.segment_std(x, [0] * 7, 2, ddof=ddof).sum()

    found, gradient = mx.value_and_grad(std)(mx.full(7, value, mx.float32))
    assert (found.item(), gradient.tolist()) == (0, [0] * 7)


def test_ddof():
    data, ids = mx.array([1.0, 3.0, 5.0]), [0, 0, 1]
    assert_same(s64.segment_var(data, ids, 3, ddof=1), np.float32([2, NAN, 0]))
    gradient = mx.grad(lambda x: s64.segment_var(x, ids, 3, ddof=1).sum())
    assert gradient(data).tolist() == [-2, 2, 0]


@pytest.mark.cpu_only
@pytest.mark.parametrize("scale", [1, 40])
@pytest.mark.parametrize(
    ("shape", "axis", "count"),
    [
        *(((2**18 // width + 3, width), 0, 100) for width in (1, 2, 3, 4, 8, 17)),
        ((2**14, 64), 0, 2**13),
        ((5, 2**16), 1, 7),
        ((3, 2**17), 0, 2),
        ((2**17, 1), 1, 3),
    ],
    ids=str,
)
@pytest.mark.usefixtures("cpu")
def test_a_large_softmax_has_the_same_bits_on_any_threads(shape, axis, count, scale):
    rng = np.random.default_rng(0)
    data = (rng.normal(size=shape) * scale).astype(np.float32)
    ids = rng.integers(-1, count, shape[axis]) if shape[axis] > 1 else np.array([1])
    terms = np.exp(np.moveaxis(data, axis, 0).astype(float))
    totals = np.zeros((count + 1, *terms.shape[1:]))
    np.add.at(totals, ids, terms)
    totals[-1] = INF
    wanted = np.moveaxis(terms / totals[ids], 0, axis)

    def softmax(threads):
        s64.set_thread_limit(threads)
        x = VIEWS["unaligned"](mx.array(data))
        return to_numpy(s64.segment_softmax(x, ids, count, axis=axis))

    np.testing.assert_allclose(softmax(3), wanted, 1e-5, 1e-37)
    assert_same(softmax(3), softmax(1))
