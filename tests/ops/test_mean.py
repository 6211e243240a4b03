"""The mean, through `segment_mean`, `scatter_elements` and `scatter_nd`."""

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlx_scatter64 as s64
from mlx_scatter64._core.options import Options
from mlx_scatter64._ext import scatter_mean
from mlx_scatter64._indexing.parser import ParsedIndex
from reference import (
    INDEX_DTYPES,
    INEXACT,
    assert_same,
    assert_same_bits,
    full_range,
    to_mlx,
    values_for,
)
from segment_data import SEEDS, SHAPES, by_segment
from views import VIEWS


@given(
    shape=SHAPES,
    dtype=st.sampled_from([*INDEX_DTYPES, "float32", "float64"]),
    seed=SEEDS,
)
def test_segment_means(stream, shape, dtype, seed):
    rng = np.random.default_rng(seed)
    data, ids = values_for("add", rng, shape, dtype), rng.integers(-1, 7, shape[0])

    def mean(rows, _):
        if dtype in INEXACT:
            return rows.sum(0) / len(rows)
        return rows.astype(object).sum(0) // len(rows)

    assert_same(
        s64.segment_mean(data, ids, 6), by_segment(mean, data, ids, 6, 0, dtype)
    )


@pytest.mark.parametrize("count", [2**16 - 2, 2**16 + 2])
def test_a_mean_whose_sum_is_near_32_bits(stream, count):
    for value in (np.int16(-(2**15)), np.uint16(2**16 - 1)):
        found = s64.segment_mean(np.full(count, value), np.zeros(count, np.int32), 1)
        assert_same(found, np.array([value]))


@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize("dtype", INDEX_DTYPES)
def test_an_integer_mean_never_overflows(stream, dtype, include_self):
    rng = np.random.default_rng(0)
    data, updates = (full_range(rng, n, "uint64").astype(dtype) for n in (40, 300))
    indices = rng.integers(2, 39, 300)
    for slot, extreme in enumerate([np.iinfo(dtype).min, np.iinfo(dtype).max]):
        data[slot], updates[slot:20:2], indices[slot:20:2] = extreme, extreme, slot
    groups = [updates[indices == slot].tolist() for slot in range(40)]
    groups = [
        group + [own] * (include_self or not group)
        for group, own in zip(groups, data.tolist(), strict=True)
    ]
    wanted = np.array([sum(group) // len(group) for group in groups], dtype)
    assert_same(
        s64.scatter_elements(data, indices, updates, 0, "mean", include_self), wanted
    )


@pytest.mark.parametrize(
    "dtype", ["float16", "bfloat16", "float32", "float64", "complex64"]
)
def test_a_float_mean_sums_in_32_bits_or_more_and_keeps_other_slots(stream, dtype):
    data = np.array([49152, -0.0, np.inf, 1]).astype(dtype)
    updates = np.array([49152] * 1023 + [2]).astype(dtype)
    found = s64.scatter_nd(data, [[0]] * 1023 + [[3]], updates, "mean")
    assert_same_bits(found, np.array([49152, -0.0, np.inf, 1.5]).astype(dtype))


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["int64", "uint64"])
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        *(((41, width), 5) for width in (1, 2, 3, 4, 5, 6, 7, 8, 9, 10)),
        # Threads get copies of the totals, ranges of them, or parts of each row.
        ((2**18 + 3,), 1000),
        ((2**14 + 1, 17), 9000),
        ((7, 2**15 + 1), 5),
    ],
)
def test_means_of_64_bits_in_each_of_the_cpus_loops(dtype, shape, size):
    rng = np.random.default_rng(0)
    data, ids = full_range(rng, shape, dtype), rng.integers(0, size + 1, shape[0])
    ids[: len(ids) // 2] //= 2
    sums = np.zeros((size + 1, *shape[1:]), object)
    np.add.at(sums, ids, data.astype(object))
    counts = np.bincount(ids, minlength=size + 1).clip(1).astype(object)
    with mx.stream(mx.cpu):
        found = s64.segment_mean(VIEWS["unaligned"](to_mlx(data)), ids, size)
    assert_same(found, (sums.T // counts).T[:size].astype(dtype))


@pytest.mark.cpu_only
@pytest.mark.parametrize("masks", [[], [True]], ids=["fused", "by its definition"])
def test_a_mean_of_more_than_2_to_the_31_terms(masks):
    # The definition estimates the quotient from the terms' high 32 bits, and these are
    # its worst values. The simulator is too slow, but with a mask the CPU runs it too.
    count, value = (2**15 + 1, 2**16), 2**32 - 1
    index = mx.broadcast_to(mx.array(0), count, stream=mx.cpu)
    parsed = ParsedIndex([index], conditions=list(map(mx.array, masks)))
    start, update = (mx.array(a, mx.int64) for a in ([-1], 2**32 + value))
    result = scatter_mean(start, parsed, Options("mean", mx.cpu), update)
    terms = count[0] * count[1]
    assert result.item() == ((2**32 + value) * terms - 1) // (terms + 1)
