"""`Segments`: what it holds, and that every segment op takes one."""

import itertools

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from entry_cases import ids_of_offsets
from mlx_scatter64.torch_scatter import segment_max_csr
from public_calls import by_name
from reference import (
    FLOATS,
    INDEX_DTYPES,
    assert_same,
    assert_same_bits,
    to_mlx,
    to_numpy,
)

pytestmark = pytest.mark.usefixtures("stream")

OPS = by_name(s64, "segment_")
INF, NAN = float("inf"), float("nan")
from_ids, from_offsets = s64.Segments.from_ids, s64.Segments.from_offsets


def grouped_by_numpy(ids, count):
    kept = np.where((ids >= 0) & (ids < count), ids, count).astype(np.int32)
    order = np.argsort(kept.ravel(), kind="stable").astype(np.int32)
    offsets = np.searchsorted(kept.ravel()[order], np.arange(count + 1))
    return offsets.astype(np.int32), order, kept


def check_grouped(found, ids, count):
    assert found.num_segments == count
    for ours, wanted in zip(found, grouped_by_numpy(ids, count), strict=True):
        assert_same(ours, wanted)


@pytest.mark.quick("Segments", dtype="int64")
@pytest.mark.parametrize("dtype", INDEX_DTYPES)
def test_from_ids_is_a_stable_sort(rng, dtype):
    for shape, count in [((0,), 3), ((9,), 0), ((4, 25), 7), ((2500,), 100)]:
        ids = rng.integers(-2, count + 2, shape)
        ids = (ids + (rng.random(shape) < 0.1) * 2**32).astype(dtype)
        check_grouped(from_ids(ids, count), ids, count)


@pytest.mark.parametrize(("size", "count"), [(3000, 255), (3000, 256), (1100, 70_000)])
def test_from_ids_with_many_segments(rng, size, count):
    ids = rng.integers(count - 300, count + 5, size)
    check_grouped(from_ids(ids, count), ids, count)


@pytest.mark.long
def test_from_ids_on_several_threads(rng):
    ids = rng.integers(-1, 50, 300_000)
    check_grouped(from_ids(ids, 50), ids, 50)


def test_from_ids_counts_the_segments():
    assert from_ids([4, -1]).offsets.tolist() == [0, 0, 0, 0, 0, 1]


@pytest.mark.parametrize("dtype", INDEX_DTYPES)
def test_bad_offsets_become_the_greatest_so_far(dtype):
    limits = np.iinfo(dtype)
    given = [limits.min, limits.min // 2, 2, 1, 5, limits.max // 2 + 1, 0, limits.max]
    wanted = np.maximum.accumulate([min(max(n, 0), 2**31 - 1) for n in given])
    segments = from_offsets(np.array(given, dtype))
    assert_same(segments.offsets, wanted.astype(np.int32))
    assert (
        s64.segment_sum([1] * 7, segments).tolist()
        == np.diff(wanted.clip(0, 7)).tolist()
    )


@pytest.mark.races
@pytest.mark.parametrize("length", [1, 17, 513, 4096, 4097, 9000, 17 * 4096 + 1])
def test_offsets_of_any_length(rng, length):
    offsets = np.arange(length) + rng.integers(-9, 9, (2, length))
    offsets += (rng.random((2, length)) < 3e-4) * rng.integers(9000, size=(2, length))
    found = mx.vmap(from_offsets)(mx.array(offsets)).offsets
    assert_same(found, np.maximum.accumulate(offsets.clip(0), 1).astype(np.int32))


def test_no_offsets_make_no_segments():
    assert s64.segment_sum([1], from_offsets(mx.zeros(0, mx.int32))).shape == (0,)


def draw_segments(rng, size, is_sorted):
    """Returns a Segments of 6, and the same as plain ids."""
    if is_sorted:
        offsets = np.sort(rng.integers(size + 1, size=7))
        return from_offsets(offsets), ids_of_offsets(offsets, size)
    ids = (rng.random(size) ** 3 * 7).astype(int) - 1
    return from_ids(ids, 6), ids


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("name", OPS)
def test_every_op_gives_the_values_and_derivatives_of_plain_ids(rng, name, is_sorted):
    for shape, axis in [((30,), 0), ((2, 9, 3), 1), ((1500, 1), 0), ((300, 9), 0)]:
        segments, ids = draw_segments(rng, shape[axis], is_sorted)
        x, tangent = mx.array(1 + rng.standard_normal((2, *shape), np.float32) / 50)

        def results(ids, x=x, tangent=tangent, axis=axis):
            def function(x):
                return OPS[name](x, ids, 6, axis=axis, fill_value=2)

            if "arg" in name:
                return [function(x)]
            [value], [change] = mx.jvp(function, [x], [tangent])
            cotangent = mx.cos(mx.arange(value.size)).reshape(value.shape)
            return [value, change, *mx.vjp(function, [x], [cotangent])[1]]

        with mx.stream(mx.cpu):
            wanted = list(map(to_numpy, results(ids)))
        for ours, right in zip(results(segments), wanted, strict=True):
            np.testing.assert_allclose(ours, right, 0, 1e-4 * np.abs(right).max())


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float64", "complex64"])
@pytest.mark.parametrize("name", ["sum", "prod", "max", "argmin"])
def test_other_dtypes_give_what_plain_ids_give(rng, name, dtype):
    segments, ids = draw_segments(rng, 40, False)
    data, op = (
        to_mlx(rng.integers(3, size=(40, 2)).astype(dtype)),
        OPS[f"segment_{name}"],
    )
    assert_same(op(data, segments), to_numpy(op(data, ids, 6)))


@pytest.mark.parametrize("dtype", [*INDEX_DTYPES, *FLOATS, "float64"])
@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_the_first_best_row_is_that_of_numpy(rng, name, dtype):
    if np.dtype(dtype).kind in "iu":
        values = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1], dtype)
    else:
        values = np.array([-0.0, 0.0, -INF, INF, 2.0**-20, -1, NAN, -NAN]).astype(dtype)
    ids = rng.permutation(np.repeat([-1, 0, 1, 3, 4, 5], [9, 1, 2, 3, 300, 600]))
    # Each column draws from its own few values.
    data = np.stack([rng.choice(rng.choice(values, 2), len(ids)) for _ in range(13)], 1)
    wanted = np.full((6, 13), -1)
    for segment in set(ids) - {-1}:
        own = np.flatnonzero(ids == segment)
        exact = data[own] if data.dtype.kind in "iu" else data[own].astype(float)
        wanted[segment] = own[getattr(exact, name)(0)]
    assert_same(OPS[f"segment_{name}"](to_mlx(data), from_ids(ids, 6)), wanted)


@pytest.mark.parametrize("rows", [2100, pytest.param(9000, marks=pytest.mark.long)])
def test_the_first_best_of_long_rows_by_plain_ids(rng, rows):
    ids, data = rng.integers(-1, 40, rows), rng.integers(9, size=(rows, 65)).astype("f")
    members = (np.flatnonzero(ids == segment) for segment in range(40))
    wanted = [own[data[own].argmin(0)] for own in members] + [np.full(65, -1)]
    assert_same(s64.segment_argmin(data, ids, 41), np.stack(wanted))


def test_a_csr_maximum_leaves_out_nans():
    found = segment_max_csr(mx.array([NAN, -INF, NAN, NAN, 1]), mx.array([0, 3, 4, 5]))
    assert [a.tolist() for a in found] == [[-INF, 0, 1], [1, 5, 4]]


def softmax_by_numpy(x, offsets):
    result = np.zeros(x.shape)
    for first, end in itertools.pairwise(offsets):
        terms = np.exp(x[first:end] - x[first:end].max(0, initial=-INF))
        result[first:end] = terms / terms.sum(0)
    return result


@pytest.mark.parametrize(
    ("lengths", "width"),
    [([256], 1), ([1, 255, 256, 257, 0, 600], 5), ([4097, 9], 11), ([2**16 + 300], 1)],
)
def test_a_softmax_and_its_gradient_on_long_segments(rng, lengths, width):
    # The first rows and the last are in no segment.
    margin = 300 * (len(lengths) > 1)
    offsets = np.cumsum([margin, *lengths])
    shape = offsets[-1] + margin, width
    x = (
        rng.standard_normal(shape) * 3 + np.arange(shape[0])[:, None] // 200 % 9
    ).astype("f")
    change = (rng.standard_normal(shape) + 100).astype("f")
    [shares], [gradient] = mx.vjp(
        lambda x: s64.segment_softmax(x, from_offsets(offsets)),
        [mx.array(x)],
        [mx.array(change)],
    )
    wanted = softmax_by_numpy(x.astype(float), offsets)
    np.testing.assert_allclose(shares, wanted, 1e-5)
    for first, end in itertools.pairwise(offsets):
        own = slice(first, end)
        distances = change[own] - (wanted[own] * change[own]).sum(0)
        error = np.abs(np.array(gradient)[own] - wanted[own] * distances)
        assert (error <= 2e-4 * wanted[own]).all()
    assert not np.array(gradient)[wanted == 0].any()


@pytest.mark.races
def test_a_softmax_by_plain_ids_repeats_and_keeps_its_smallest_terms(rng):
    x = np.concatenate([[0], np.full(30_000, -22.3), rng.standard_normal(999) * 4])
    ids = np.repeat([0, 1], [30_001, 999])
    first, second = (s64.segment_softmax(x.astype("f"), ids, 2) for _ in range(2))
    assert_same_bits(first, to_numpy(second))
    wanted = softmax_by_numpy(x.astype("f").astype(float), [0, 30_001, len(x)])
    np.testing.assert_allclose(first, wanted, 2e-6)


@pytest.mark.parametrize("is_grouped", [False, True])
def test_a_softmax_of_special_values(is_grouped):
    x = [NAN, -INF, -INF, -INF, 3e38, 3e38, INF, 1, NAN, 1, -3e38, -3e38]
    offsets = np.array([1, 3, 6, 8, 10, 12])
    ids = from_offsets(offsets) if is_grouped else ids_of_offsets(offsets, len(x))
    [shares], [gradient] = mx.vjp(
        lambda x: s64.segment_softmax(x, ids, 5),
        [mx.array(x)],
        [mx.array([NAN, INF, NAN, NAN, 1, 3, 0, 0, 0, 0, 4, 0])],
    )
    nans = [NAN] * 4
    assert_same(shares, np.array([0, 0, 0, 0, 0.5, 0.5, *nans, 0.5, 0.5], np.float32))
    assert_same(gradient, np.array([0, 0, 0, 0, -0.5, 0.5, *nans, 1, -1], np.float32))


def test_the_gradient_of_a_share_near_one_does_not_cancel():
    def first(x):
        return s64.segment_softmax(x, from_offsets([0, 2]))[0]

    found = mx.grad(first)(mx.array([30.0, 0.0]))
    np.testing.assert_allclose(found, np.array([1, -1]) * np.exp(-30.0), 1e-5)


def test_second_derivatives_of_a_softmax(rng):
    segments, ids = draw_segments(rng, 30, False)
    x, change = mx.array(rng.standard_normal((2, 30, 2), np.float32))

    def second(ids):
        gradient = mx.grad(lambda x: mx.sin(5 * s64.segment_softmax(x, ids, 6)).sum())
        return [f(gradient, [x], [change])[1][0] for f in (mx.jvp, mx.vjp)]

    np.testing.assert_allclose(second(segments), second(ids), atol=1e-5)


@pytest.mark.races
@pytest.mark.parametrize("name", [name for name in OPS if "arg" not in name])
def test_the_bits_of_a_segment_depend_on_it_alone(rng, name):
    own = 1 + rng.standard_normal((700, 2), np.float32) / 20

    def result(before, scale):
        others = rng.standard_normal((before, 2), np.float32) * np.float32(scale)
        ids = np.repeat([0, 1], [before, 700])
        found = to_numpy(OPS[name](np.concatenate([others, own]), from_ids(ids, 2)))
        return found[before:] if "softmax" in name else found[1]

    assert_same_bits(result(100, 1000), result(100, 1))
    if name in ("segment_sum", "segment_mean", "segment_softmax"):
        assert_same_bits(result(3, 1), result(100, 1))


@pytest.mark.quick
@pytest.mark.parametrize("make", [lambda a: from_ids(a, 3), from_offsets])
def test_it_passes_through_eval_compile_and_vmap(make):
    batch, data = mx.array([[0, 1, 1, 3], [0, 0, 2, 2]]), mx.array([1, 2, 4, 8])
    wanted = [s64.segment_sum(data, make(row)).tolist() for row in batch]

    def total(segments):
        return s64.segment_sum(data, segments)

    mx.eval(segments := make(batch[0]))
    assert mx.compile(total)(segments).tolist() == wanted[0]
    assert total(mx.compile(make)(batch[1])).tolist() == wanted[1]
    assert mx.vmap(total)(mx.vmap(make)(batch)).tolist() == wanted


@pytest.mark.parametrize(
    "name", ["segment_softmax", "segment_std", "segment_logsumexp"]
)
def test_gradients_under_a_vmap_of_the_ids(rng, name):
    x = mx.array(rng.standard_normal((2, 1200), np.float32))
    ids = mx.array(rng.integers(-1, 4, (2, 1200)))

    def loss(x, ids):
        return mx.sin(OPS[name](x, ids, 4)).sum()

    found = mx.grad(
        lambda x: mx.vmap(lambda x, i: loss(x, from_ids(i, 4)))(x, ids).sum()
    )(x)
    wanted = np.stack([mx.grad(loss)(*pair) for pair in zip(x, ids, strict=True)])
    np.testing.assert_allclose(found, wanted, atol=1e-6)


def test_arrays_that_were_put_together_by_hand_stay_in_bounds():
    offsets, order = mx.array([-5, 2, 1, 99]), mx.array([7, -1, 0])
    segments = s64.Segments(offsets, order, order)
    between = mx.array([9.0] * 9 + [1] * 3 + [9] * 9)[9:12]
    assert set(s64.segment_sum(between, segments).tolist()) <= {0, 1, 2, 3}


ONES, PAIR = np.ones((2, 3), np.float32), [0, 1]
ERRORS = {
    "ids has no axes": lambda: from_ids(1),
    "ids must hold integers": lambda: from_ids([0.5]),
    "Cannot use int -1 as num_segments": lambda: from_ids(PAIR, -1),
    "among 2147483647 rows": lambda: from_ids(PAIR, 2**31 - 1),
    "Cannot group 1073741825 entries": lambda: from_ids(
        mx.broadcast_to(0, [2**30 + 1]), 2
    ),
    "offsets must hold integers": lambda: from_offsets([0.5]),
    r"offsets of shape \(1, 2\)": lambda: from_offsets([PAIR]),
    "only inside mx.vmap": lambda: s64.segment_sum(
        ONES, mx.vmap(from_offsets)(mx.array([PAIR]))
    ),
    "Make it with Segments.from_ids": lambda: s64.segment_sum(
        ONES, s64.Segments(PAIR, None, None)
    ),
    "Cannot use a Segments of": lambda: s64.segment_sum(
        ONES, from_ids(PAIR)._replace(order=mx.array([0]))
    ),
    "mode='clip' with a Segments": lambda: s64.segment_max(
        ONES, from_ids(PAIR), mode="clip"
    ),
    "num_segments is 3, but the Segments has 2": lambda: s64.segment_sum(
        ONES, from_ids(PAIR), 3
    ),
    r"segment_ids of shape \(1,\) do not suit": lambda: s64.segment_sum(
        ONES, from_ids([0])
    ),
    r"indices of shape \(2,\) and \(1,\)": lambda: s64.segment_sum(
        ONES, PAIR, indices=[0]
    ),
    "indices must hold integers": lambda: s64.segment_sum(ONES, [0], indices=[0.5]),
    "Make it with num_segments=2": lambda: s64.segment_sum(
        ONES, PAIR, indices=from_ids([0, 0])
    ),
    "number of entries is unknown": lambda: s64.segment_sum(
        ONES, from_offsets(PAIR), indices=from_offsets([0, 1, 2])
    ),
    "Flatten them": lambda: s64.segment_sum(ONES, from_offsets(PAIR), indices=[PAIR]),
    r"weights of shape \(3,\) do not suit": lambda: s64.segment_sum(
        ONES, PAIR, weights=[1, 2, 3]
    ),
    r"weights of shape \(2, 3, 2\)": lambda: s64.segment_sum(
        ONES, PAIR, weights=np.ones((2, 3, 2), np.float32)
    ),
    "No integer dtype holds both": lambda: s64.segment_sum(
        np.ones(2, np.uint64), PAIR, weights=[1, 2]
    ),
}


@pytest.mark.parametrize("message", ERRORS)
def test_bad_input(message):
    errors = ValueError, TypeError, IndexError
    with pytest.raises(errors, match=rf"^\[[sS]egment[\w.]+\] .*{message}"):
        ERRORS[message]()


def test_only_four_ops_take_weights():
    with pytest.raises(
        TypeError, match=r"segment_prod\(\) got an unexpected .* 'weights'"
    ):
        s64.segment_prod(ONES, PAIR, weights=PAIR)
