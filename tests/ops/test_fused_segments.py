"""The sum, mean, maximum and minimum with `Segments`, `indices` and `weights`."""

import ml_dtypes
import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from entry_cases import REDUCTIONS, Case, draw_case, draw_values
from reference import FLOATS, INDEX_DTYPES, assert_same, to_mlx, to_numpy
from views import VIEWS

pytestmark = pytest.mark.usefixtures("stream")

INF, NAN = float("inf"), float("nan")


def check(case, **options):
    data = to_mlx(case.data)
    if case.reduction == "sum":
        options["dtype"] = data.dtype
    found, wanted = case.call(data, **options), case.wanted()
    if case.data.dtype.kind == "c" and case.reduction == "mean":
        np.testing.assert_allclose(to_numpy(found), wanted, rtol=1e-6)
    else:
        assert_same(found, wanted)


@pytest.mark.quick(dtype="int64")
@pytest.mark.parametrize("dtype", [*INDEX_DTYPES, *FLOATS, "float64", "complex64"])
def test_drawn_cases(rng, dtype):
    for reduction in REDUCTIONS[:2] * 8 + REDUCTIONS[2:] * 8 * (dtype != "complex64"):
        check(draw_case(rng, dtype, reduction))


def test_deterministic_calls(rng):
    for _ in range(20):
        check(draw_case(rng, "float32"), deterministic=True)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int64"])
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_segments_with_two_levels_of_pieces(rng, reduction, dtype):
    lengths = [3, 2**16 + 2 * 256 + 5, 0, 256, 255, 4097, 513]
    ids = np.repeat(np.arange(len(lengths)), lengths)
    offsets = np.cumsum([0, *lengths])
    data, weights = draw_values(rng, (9, 1), dtype), draw_values(rng, len(ids), dtype)
    indices = rng.integers(-1, 9, len(ids))
    check(Case(reduction, data, 0, 7, ids, offsets, indices, False, weights))


@pytest.mark.parametrize(
    "width", [*range(1, 18), 24, 31, 33, 48, 63, 64, 65, 100, 2100]
)
def test_rows_of_any_width(rng, width):
    ids = rng.permutation(np.repeat([0, 1, 3], [2, 9, 30]))
    for dtype, reduction in [("float32", "sum"), ("float16", "mean"), ("int8", "max")]:
        data = draw_values(rng, (len(ids), width), dtype)
        check(Case(reduction, data, 0, 4, ids, "grouped", None, False, None))


@pytest.mark.parametrize("view", VIEWS)
def test_arrays_in_any_layout(rng, view):
    for _ in range(6):
        case = draw_case(rng, "float32", entry_counts=[40])
        given = case.ids if isinstance(case.ids_as, str) else case.ids_as
        arrays = [
            None if a is None else VIEWS[view](to_mlx(a)) if a.size else to_mlx(a)
            for a in (case.data, case.weights, given, case.indices)
        ]
        clean = map(to_mlx, to_numpy(tuple(arrays)))
        assert_same(case.call(*arrays), to_numpy(case.call(*clean)))


def test_lists_and_numpy_arrays():
    table = [[1, 2], [10, 2**40]]
    found = s64.segment_sum(
        table, np.array([1, 1, 0]), indices=[0, 1, 1], weights=[2, 3, 1]
    )
    assert found.tolist() == [[10, 2**40], [32, 3 * 2**40 + 4]]


def test_ids_with_several_axes():
    bags = [[0, 0], [1, -1]]
    table, indices = mx.array([[1.0, 2.0], [10.0, 20.0]]), [[0, 1], [1, 0]]
    for ids in (bags, s64.Segments.from_ids(bags, 2)):
        found = s64.segment_sum(
            table, ids, 2, indices=indices, weights=[[1, 2], [3, 4]]
        )
        assert found.tolist() == [[21, 42], [30, 60]]


def test_offsets_as_indices():
    repeats = s64.Segments.from_offsets([0, 2, 3])
    found = s64.segment_sum([1, 10], [0, 1, 1, 1], 2, indices=repeats)
    assert found.tolist() == [1, 11]


def test_weights_may_end_in_axes_of_length_one():
    found = s64.segment_sum(
        mx.ones((2, 3)), [0, 0], 1, weights=mx.array([[2.0], [3.0]])
    )
    assert found.tolist() == [[5, 5, 5]]


@pytest.mark.parametrize(
    ("data", "weights", "dtype", "wanted"),
    [
        (mx.int8, mx.int8, None, mx.int32),
        (mx.bool_, mx.bool_, None, mx.int32),
        (mx.int32, mx.int32, mx.int64, mx.int64),
        (mx.int32, mx.float16, None, mx.float16),
        (mx.float16, mx.float32, None, mx.float32),
    ],
)
def test_the_dtype_of_a_weighted_sum(data, weights, dtype, wanted):
    value = 1 if data == mx.bool_ else 2**30 if dtype else 100
    found = s64.segment_sum(
        mx.full(2, value, data),
        [0, 0],
        1,
        weights=mx.full(2, value, weights),
        dtype=dtype,
    )
    assert (found.dtype, found.tolist()) == (wanted, [2 * value**2])


def test_bools():
    found = s64.segment_max([True, False], [0, 1, 1], 3, indices=[1, 1, 0])
    assert found.tolist() == [False, True, False]


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_a_segment_whose_entries_are_all_dropped_is_empty(reduction, dtype):
    data = to_mlx(np.array([[NAN, NAN], [2, 3]], dtype))
    found = getattr(s64, f"segment_{reduction}")(
        *(data, [0, 1, 1, -1], 3),
        indices=[2, 1, -1, 0],
        weights=to_mlx(np.array([NAN, 2, INF, NAN], dtype)),
        fill_value=7,
    )
    assert found.tolist() == [[7, 7], [4, 6], [7, 7]]


def test_the_mode_applies_to_plain_ids_and_indices():
    data, options = [1, 10], {"indices": mx.array([-3, 100], mx.int8), "mode": "clip"}
    assert s64.segment_sum(data, [-1, 2**40], 200, **options).tolist()[::199] == [1, 10]
    with pytest.raises(IndexError, match=r"\[segment_sum\] Index 2 is out of range"):
        s64.segment_sum(data, [0, 0], 1, indices=[0, 2], mode="raise")
    with pytest.raises(IndexError, match=r"\[segment_sum\] Index -1 is out of range"):
        s64.segment_sum(data, [0, -1], 1, indices=[0, 1], mode="raise")


@pytest.mark.parametrize("dtype", [*FLOATS, "float64"])
def test_special_floats(dtype):
    values = [1, NAN, -NAN, 1, -0.0, 0.0, INF, -INF, INF, 1]
    data = to_mlx(np.array(values).astype(dtype))
    pairs = s64.Segments.from_offsets([0, 2, 4, 6, 8, 10])
    wanted = {
        "sum": [NAN, NAN, 0, NAN, INF],
        "mean": [NAN, NAN, 0, NAN, INF],
        "max": [NAN, NAN, 0, INF, INF],
        "min": [NAN, NAN, -0.0, -INF, 1],
    }
    for reduction, results in wanted.items():
        found = to_numpy(getattr(s64, f"segment_{reduction}")(data, pairs))
        assert_same(found, np.array(results).astype(dtype))
        assert np.signbit(found[2]) == (reduction == "min")


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
def test_a_mean_neither_overflows_nor_underflows_nor_cancels(dtype):
    limits = ml_dtypes.finfo(dtype)
    most, least = float(limits.max), float(limits.smallest_subnormal)
    segments = [[most] * 600, [least * -3, least * 11], [2.0**30, 3, -(2.0**30)]]
    segments += [[1] * 512 + [2.0**100] * 512, [2.0**100] * 512 + [1] * 512]
    data = to_mlx(np.concatenate(segments).astype(dtype))
    offsets = s64.Segments.from_offsets(np.cumsum([0, *map(len, segments)]))
    wanted = np.array([most, least * 4, 1, 2.0**99, 2.0**99]).astype(dtype)
    assert_same(s64.segment_mean(data, offsets), wanted)


@pytest.mark.parametrize("width", [1, 8, 64])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("name", "best"), [("max", 2), ("min", 1)])
def test_subnormals_are_told_apart(name, best, dtype, width):
    least = float(ml_dtypes.finfo(dtype).smallest_subnormal)
    column = np.array([0, -3, 11, 5, -0.0]) * least
    data = np.repeat(column[:, None], width, axis=1).astype(dtype)
    rows = s64.Segments.from_offsets([0, len(data)])
    reduce = getattr(s64, f"segment_{name}")
    [found], [gradient] = mx.vjp(
        lambda x: reduce(x, rows), [to_mlx(data)], [to_mlx(np.ones_like(data[:1]))]
    )
    assert_same(found, data[best][None])
    assert_same(gradient, (data == data[best]).astype(dtype))
    positions = getattr(s64, f"segment_arg{name}")(to_mlx(data), rows)
    assert positions.tolist() == [[best] * width]


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_long_sum_does_not_stall(dtype):
    count, term = 2**17, 2.0**-4 * (1 + 2**-7)
    rows = s64.Segments.from_offsets([0, count])
    found = s64.segment_sum(to_mlx(np.full(count, term).astype(dtype)), rows)
    assert found.tolist() == [count * term]


def test_the_mean_of_equal_floats_is_that_float(rng):
    values = rng.standard_normal((1, 64), np.float32)
    found = s64.segment_mean(values, [0] * 7, 1, indices=[0] * 7)
    assert_same(found, values)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64"])
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_plain_ids_with_long_rows(rng, reduction, dtype):
    ids = rng.integers(-1, 51, 1400) ** 2 // 49
    data = draw_values(rng, (len(ids), 97), dtype)
    check(Case(reduction, data, 0, 50, ids, "plain", None, False, None))
