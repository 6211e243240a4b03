"""The CPU's vector loops, at every remainder of their width and on unaligned views."""

import itertools

import ml_dtypes
import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from mlx_scatter64._core.options import Options
from mlx_scatter64._ext import find_ties
from mlx_scatter64._indexing.parser import ParsedIndex
from reference import (
    ALL_DTYPES,
    INDEX_DTYPES,
    assert_same,
    bits_of,
    check,
    methods_of,
    to_mlx,
    to_numpy,
    values_for,
)
from segment_data import by_segment
from views import VIEWS

pytestmark = [pytest.mark.cpu_only, pytest.mark.usefixtures("cpu")]

HALVES = ["float16", "bfloat16"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def unaligned(values):
    return VIEWS["unaligned"](to_mlx(values))


def widths(dtype):
    """Every remainder of a 32-byte vector, in short rows and in rows of 128 bytes."""
    lanes = 32 // np.dtype(dtype).itemsize
    return [*range(1, lanes + 2), *range(4 * lanes, 5 * lanes), 17 * lanes + 1]


def indices(rng, size, count, dtype="int64"):
    """In half of the calls, a late index is out of range, and another is negative."""
    index = rng.integers(0, size, count)
    if rng.random() < 0.5:
        index[rng.integers(count // 2, count, 2)] = size, -1
    return index.astype(dtype)


@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_rows_of_every_width(rng, dtype):
    """Short rows have loops of their own, which only a line of 16 steps reaches."""
    others = itertools.cycle(methods_of(dtype))
    for width, other in zip(widths(dtype), others, strict=False):
        for method in ("add", other, "get"):
            count = rng.integers(15, 24)
            index = unaligned(indices(rng, 5, count, rng.choice(["int64", "int32"])))
            kind = "set" if method == "get" else method
            x = unaligned(values_for(kind, rng, (5, width), dtype, count))
            updates = unaligned(values_for(kind, rng, (count, width), dtype, count))
            check(method, x, index, updates, mode=rng.choice(["drop", "clip"]))


@pytest.mark.parametrize("index_dtype", ["int16", "int32", "int64"])
def test_short_rows_keep_their_order(rng, index_dtype):
    """Also where one loop leaves the last rows, or a bad index, to another."""
    x = values_for("set", rng, (3, 7), "int32")
    for count in [*range(16, 33), *range(512, 517), 1027]:
        index = indices(rng, len(x), count, index_dtype)
        check("set", x, index, values_for("set", rng, (count, 7), "int32"))
        check("get", x, index, 5)


@pytest.mark.parametrize("dtype", ["uint8", "bfloat16", "float32", "int64"])
def test_masks_along_rows_of_every_width(rng, dtype):
    for width in [*range(1, 34), 4097]:
        index, where = indices(rng, 5, 9), unaligned(rng.random((9, width)) < 0.5)
        for method in ("add", "minimum", "get"):
            kind = "set" if method == "get" else method
            x = values_for(kind, rng, (5, width), dtype, 9)
            shape = () if method == "get" else (9, width)
            updates = unaligned(values_for(kind, rng, shape, dtype, 9))
            check(method, x, index, updates, where=where)


@pytest.mark.parametrize("index_dtype", INDEX_DTYPES)
def test_lines_of_every_length(rng, index_dtype):
    """A block is 512 steps, and a loop takes up to 32 indices at a time."""
    x = values_for("add", rng, (7, 11), "int64")
    for count in [*range(2, 34), 512, 513, 1100]:
        i, j = (unaligned(indices(rng, n, count, index_dtype)) for n in x.shape)
        updates = unaligned(values_for("add", rng, count, "int64"))
        check("add", x, (i, j), updates)
        check("add", x[0], j, updates.astype(mx.int16))
        check("get", x[0], j, 5)
        check("get", VIEWS["backwards"](to_mlx(x)), (i, j), 5)
        check("maximum", x[0], mx.broadcast_to(j[-1], (count,)), updates)


@pytest.mark.parametrize("index_dtype", ["uint8", "int8"])
@pytest.mark.parametrize("mode", ["drop", "clip"])
def test_a_histogram_of_bytes(rng, index_dtype, mode):
    for extra, size in zip(range(9), itertools.cycle([1, 100, 300]), strict=False):
        index = unaligned(rng.integers(0, 256, 4096 + extra).astype(index_dtype))
        x = values_for("add", rng, (2, size), "int64")
        check("add", x[0], index, 2**62 + 3, mode=mode)
        check("add", x, (slice(None), index), np.array([[-1], [5]]), mode=mode)


@pytest.mark.parametrize("dtype", ["float32", *HALVES])
def test_totals_of_rows_of_every_width(rng, dtype):
    for width in widths(dtype):
        data = rng.standard_normal((1300, width)).astype(dtype)
        ids = rng.integers(0, 2, len(data))
        wanted = np.zeros((2, width))
        np.add.at(wanted, ids, data.astype(np.float64))
        result = s64.segment_sum(unaligned(data), ids, 2)
        assert_same(result, wanted.astype(np.float32).astype(dtype))


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize(("width", "step"), [(16, 1), (97, 1), (8191, 1), (97, 16)])
def test_half_precision_sums_by_bands(rng, dtype, width, step):
    """A few updates for each row of a result that has several bands."""
    size = 2**17 // width
    x = rng.standard_normal((size, width)).astype(dtype)
    index = np.append(rng.integers(0, size, 2 * size), [size - 1, size])
    updates = rng.standard_normal((len(index), width)).astype(dtype)[:, ::step]
    totals = np.zeros(x.shape)
    np.add.at(totals[:, ::step], index[:-1], updates[:-1].astype(np.float64))
    result = s64.at(to_mlx(x))[index, ::step].subtract(unaligned(updates))
    assert_same(result, (x.astype(float) - totals).astype(np.float32).astype(dtype))


@pytest.mark.parametrize("dtype", HALVES)
def test_every_half_is_converted_exactly(dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype).reshape(-1, 32)
    rows = np.arange(len(x))
    with np.errstate(all="ignore"):
        wanted = (x.astype(np.float32) * np.roll(x, 7).astype(np.float32)).astype(dtype)
    assert_same(s64.at(to_mlx(x))[rows].multiply(to_mlx(np.roll(x, 7))), wanted)
    # A slot that gets no update keeps its bits, even those of a signalling NaN.
    dropped = np.full(3 * len(x), len(x))
    result = to_numpy(s64.at(to_mlx(x))[dropped].add(mx.ones((len(dropped), 32))))
    assert_same(bits_of(result), bits_of(x))


def hard_to_order(rng, shape, dtype):
    """Few values, so that most tie. Floats have NaNs and zeros of both signs."""
    if np.dtype(dtype).kind in "biu":
        return rng.integers(-2, 2, shape).astype(dtype)
    tiny = ml_dtypes.finfo(dtype).smallest_subnormal
    values = [0.0, -0.0, tiny, -tiny, 1, -1, np.inf, -np.inf, np.nan, -np.nan]
    return rng.choice(np.array(values).astype(dtype), shape)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "float64", *HALVES, "f4"])
@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_arg_extrema_of_rows_of_every_width(rng, dtype, name):
    for width in [*range(1, 34), 4097]:
        data, ids = hard_to_order(rng, (12, width), dtype), indices(rng, 5, 12)
        wide = data.astype(np.float64)
        wanted = by_segment(
            lambda x, rows: rows[getattr(x, name)(0)], wide, ids, 5, -1, np.int64
        )
        assert_same(getattr(s64, f"segment_{name}")(unaligned(data), ids, 5), wanted)


@pytest.mark.parametrize("shape", [(2**18 + 5,), (2**13 + 1, 67), (9, 2**16 + 3)])
def test_arg_extrema_and_ties_on_several_threads(rng, shape):
    data = rng.integers(0, 50, shape).astype(np.float32)
    count = min(len(data) // 2, 700)
    ids = rng.integers(0, count + 1, len(data))
    maxima = np.full((count + 1, *shape[1:]), -np.inf, np.float32)
    np.maximum.at(maxima, ids, data)
    is_best = ((data == maxima[ids]).T & (ids < count)).T
    ties, first = np.zeros_like(maxima), np.full(maxima.shape, len(data))
    np.add.at(ties, ids, is_best)
    np.minimum.at(first, ids, np.where(is_best.T, np.arange(len(data)), len(data)).T)
    first[first == len(data)] = -1

    for values in (unaligned(data), to_mlx(data.astype(np.int64))):
        assert_same(s64.segment_argmax(values, ids, count), first[:count])
    gradient = mx.grad(lambda x: s64.segment_max(x, ids, count).sum())
    assert_same(gradient(to_mlx(data)), is_best / np.maximum(ties[ids], 1))


def test_a_dropped_update_never_ties(rng):
    """No public function shows this, as each drops the update again later."""
    for width in range(1, 18):
        x, updates = (rng.integers(0, 2, (rows, width), np.int32) for rows in (4, 40))
        ids = rng.integers(0, 6, 40)
        index, options = ParsedIndex([to_mlx(ids)]), Options("ties", stream=mx.cpu)
        ties = find_ties(to_mlx(x), index, options, to_mlx(updates))
        assert_same(ties, (updates == x[ids % 4]) & (ids < 4)[:, None])


def test_softmax_of_rows_of_every_width(rng):
    for width, scale in itertools.product(range(1, 18), [1, 100]):
        data = (scale * rng.standard_normal((9, width))).astype(np.float32)
        result = s64.segment_softmax(unaligned(data), np.ones(9, np.int64), 2)
        terms = np.exp(data.astype(np.float64) - data.max(0))
        np.testing.assert_allclose(result, terms / terms.sum(0), rtol=1e-4, atol=1e-30)
