"""The GPU's kernels for common layouts, and each of their loops, against NumPy.

One kernel is for one index that names slots or short rows, and one for long rows. Any
other layout takes the general kernel, `Strategy.WALK`.
"""

import mlx.core as mx
import numpy as np
import pytest

from mlx_scatter64._ext import Strategy
from reference import ENGINES, check, check_random, full_range, to_mlx

pytestmark = [pytest.mark.usefixtures("stream"), pytest.mark.gpu_only]


@pytest.mark.parametrize("method", [*ENGINES, "get"])
@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("shape", [(50,), (5000,), (50, 40)], ids=str)
def test_indices_at_the_ends_of_the_axis_and_of_their_dtype(shape, dtype, method):
    size, limits = shape[0], np.iinfo(dtype)
    ends = [0, size, -size, limits.min, limits.max, 2**31, 2**32, -(2**32)]
    near = [end + step for end in ends for step in (-2, -1, 0, 1)]
    index = np.array([i for i in near if limits.min <= i <= limits.max] * 3, dtype)
    for mode in ("drop", "clip"):
        check_random(method, np.random.default_rng(0), shape, index, mode=mode)


def test_one_index_and_updates_of_any_stride():
    rng = np.random.default_rng(1)
    x, updates = full_range(rng, 5000, "int64"), to_mlx(full_range(rng, 3000, "int64"))
    index = rng.integers(0, 5000, 1000)
    for view in (updates[::3], updates[::-3], updates[5]):
        for method in ENGINES:
            check(method, x, index, view)
    check("add", x, to_mlx(index)[::2], updates[:500])


@pytest.mark.parametrize("strategy", [Strategy.PLAIN, Strategy.COMBINED])
def test_batches_of_strided_updates_and_into_part_of_the_output(strategy):
    rng = np.random.default_rng(1)
    x, updates = full_range(rng, 300, "int64"), to_mlx(full_range(rng, 40_000, "int64"))
    index = np.sort(rng.integers(0, 100, 20_000, np.int32))
    for view in (updates[::2], updates[::-2], updates[5]):
        check("add", x, index, view, strategy=strategy)
    check_random("add", rng, (3, 100), (2, index), strategy=strategy)
    check_random("add", rng, (100, 3), (index, 0), strategy=strategy)


@pytest.mark.parametrize("method", [*ENGINES, "get"])
@pytest.mark.parametrize("columns", [16, 31, 33, 48, 49, 64, 130])
def test_rows_that_fill_no_whole_tile(columns, method):
    rng = np.random.default_rng(columns)
    for count, rows in [(8, 3), (33, 400), (257, 40), (257, 400), (70, 9000)]:
        index = rng.integers(-rows - 2, rows + 2, count)
        check_random(method, rng, (rows, columns), index)


@pytest.mark.parametrize("method", [*ENGINES, "get"])
def test_rows_that_are_a_slice_of_the_output(method):
    rng = np.random.default_rng(2)
    index = rng.integers(-92, 92, 300)
    for columns in (np.s_[3:-2], np.s_[::-1], np.s_[1::2]):
        check_random(method, rng, (90, 71), (index, columns))
    check_random(method, rng, (90, 70), to_mlx(index)[::-2])


def test_runs_of_rows_that_are_wider_than_a_simd_group():
    rng = np.random.default_rng(2)
    index = np.sort(rng.integers(0, 20, 300))
    check_random("add", rng, (20, 40), index, strategy=Strategy.COMBINED)


@pytest.mark.parametrize("words", [1, 3, 4, 5, 6, 7, 1023, 1025, 2**19 + 2])
def test_every_word_of_the_operand_is_copied(words):
    x = mx.arange(1, words + 2, dtype=mx.uint32)
    for operand in (x[:-1], x[1:]):
        check("add", operand, np.array([0, 0]), 1)
    check("add", x.view(mx.uint8)[1:-3], np.array([0, 0]), 1)


def stretches(rng, slots, count):
    """A new pattern every 3,000 indices, so threadgroups choose different loops."""
    spread = rng.integers(0, slots, count)
    kinds = [
        spread,
        np.where(rng.random(count) < 0.6, 7, spread),
        rng.zipf(1.2, count) % slots,
        *(np.repeat(spread, length)[:count] for length in (2, 5, 20, 70, 900)),
        np.where(rng.random(count) < 0.2, slots, np.repeat(spread, 40)[:count]),
        np.full(count, slots),
    ]
    return np.choose(np.arange(count) // 3000 % len(kinds), kinds).astype(np.int32)


@pytest.mark.parametrize("strategy", [None, Strategy.WALK])
@pytest.mark.parametrize("slots", [20, 9000])
@pytest.mark.races
def test_every_loop_over_several_steps(slots, strategy):
    rng = np.random.default_rng(3)
    index = stretches(rng, slots, 200_003)
    check_random("add", rng, (slots,), index, strategy=strategy)


@pytest.mark.parametrize(
    "strategy", [Strategy.PLAIN, Strategy.COMBINED, Strategy.CACHED]
)
@pytest.mark.races
def test_each_forced_loop_over_several_steps(strategy):
    rng = np.random.default_rng(3)
    check_random("add", rng, (9000,), stretches(rng, 9000, 65_539), strategy=strategy)


@pytest.mark.parametrize("method", ["maximum", "multiply", "set"])
@pytest.mark.parametrize("dtype", ["int64", "int16", "float32"])
def test_the_sampled_loops_of_other_reductions(dtype, method):
    rng = np.random.default_rng(4)
    for slots in (20, 9000):
        check_random(method, rng, (slots,), stretches(rng, slots, 140_003), dtype)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "int64"])
@pytest.mark.parametrize("size", [1, 8, 9, 11, 1028, 70_002])
def test_every_word_of_the_result_is_filled(size, dtype):
    values = to_mlx(full_range(np.random.default_rng(size), 8, "uint64").view(dtype))
    unaligned = values.view(mx.uint8)[1:9].view(values.dtype)
    for element in (values[1:2], unaligned[:1]):
        check("add", mx.broadcast_to(element, (size,)), np.array([0, 0]), 1)


@pytest.mark.parametrize("method", [*ENGINES, "get"])
def test_short_rows_of_every_width(method):
    rng = np.random.default_rng(6)
    for columns in range(2, 16):
        index = rng.integers(-302, 302, 2000 // columns, np.int32)
        check_random(method, rng, (300, columns), index)
        check_random(method, rng, (300, columns + 2), (index, np.s_[:1:-1]))
