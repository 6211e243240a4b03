"""Which slots integer arrays select, and what `mode` does with those out of range."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from reference import (
    ALL,
    ENGINES,
    INDEX_DTYPES,
    assert_same,
    check,
    check_random,
    full_range,
    to_mlx,
)

pytestmark = pytest.mark.usefixtures("stream")


@pytest.mark.parametrize(
    "index_shapes",
    [
        [()],
        [(6,)],
        [(2, 1, 3)],
        [(3, 1), (4,)],
        [(), (5,), ()],
        [ALL, (6,)],
        [ALL, (2, 3), (3,)],
        [(6,), ALL, (6,)],
        [ALL, (2, 1), ALL, (3,)],
        [ALL, ALL, ALL, (7,)],
        [(7,), (7,), (7,), (7,)],
        [ALL],
        [],
    ],
    ids=str,
)
def test_dimensions_are_placed_as_numpy_places_them(index_shapes):
    rng = np.random.default_rng(0)
    x = full_range(rng, (3, 4, 2, 5), "int64")
    index = tuple(
        ALL if shape is ALL else np.asarray(rng.integers(-size, size, shape))
        for shape, size in zip(index_shapes, x.shape, strict=False)
    )
    updates = full_range(rng, x[index].shape, "int64")
    result = s64.at(mx.array(x))[to_mlx(index)].add(mx.array(updates))
    np.add.at(x, index, updates)
    assert_same(result, x)
    for method in ENGINES:
        check_random(method, rng, x.shape, index)


@pytest.mark.parametrize("method", ENGINES)
def test_an_operand_with_no_dimensions(method):
    check(method, np.array(2**40), (), 3)


@pytest.mark.parametrize("mode", ["drop", "clip"])
@pytest.mark.parametrize("dtype", INDEX_DTYPES)
def test_indices_are_checked_in_their_own_width(dtype, mode):
    rng = np.random.default_rng(1)
    limits = np.iinfo(dtype)
    near = [0, 5, 127, 128, 200, 255, 256, 300, 2**16, 2**31, 2**32, 2**63, 2**64]
    wanted = {sign * n + step for n in near for sign in (1, -1) for step in (-1, 0, 1)}
    index = np.array(sorted(n for n in wanted if limits.min <= n <= limits.max), dtype)
    for size in (5, 200, 300):
        for method in ("add", "set"):
            check_random(method, rng, (size,), index, mode=mode)
            check_random(method, rng, (size, 2), index, mode=mode)


@pytest.mark.parametrize("mode", ["drop", "clip"])
@pytest.mark.parametrize("method", ENGINES)
@pytest.mark.parametrize("arrays", [2, 4, 5, 8, 33])
def test_many_index_arrays_of_mixed_dtypes(arrays, method, mode):
    rng = np.random.default_rng(arrays)
    sizes = [3, 2, 1, 2, 3, *[1] * 27, 2][:arrays]
    index = []
    for k, size in enumerate(sizes):
        shape = (40, 1) if k % 3 else (1, 30)
        stray = rng.random(shape) < 0.5 / arrays
        values = np.where(
            stray, rng.choice([-9, 9], shape), rng.integers(0, size, shape)
        )
        index.append(values.astype(INDEX_DTYPES[-k % 8]))
    # An unindexed axis after the first array, and another at the end.
    index.insert(1, ALL)
    shape = (sizes[0], 2, *sizes[1:], 2)
    check_random(method, rng, shape, tuple(index), mode=mode)


@pytest.mark.parametrize("mode", ["drop", "clip", "raise"])
@pytest.mark.parametrize(
    ("shape", "count"), [((3,), 0), ((0,), 0), ((3, 0), 2)], ids=str
)
def test_nothing_to_do(shape, count, mode):
    check("set", np.ones(shape, np.int64), np.zeros(count, np.int32), 5, mode=mode)


def test_raise_accepts_the_whole_range():
    check("add", np.arange(3), np.array([-3, 2, 0, -1]), 2**40, mode="raise")


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(3, "int8"), (-4, "int32"), (2**32, "int64"), (2**64 - 1, "uint64")],
)
def test_raise_names_the_value_axis_and_size(value, dtype):
    index = (mx.array([0, 4]), mx.array(np.array([1, value], dtype)))
    with pytest.raises(IndexError, match=rf"^\[at.add\] Index {value} .* 1 of size 3"):
        s64.at(mx.zeros((5, 3), mx.int64))[index].add(1, mode="raise")


def test_raise_on_an_empty_axis():
    with pytest.raises(IndexError, match="size 0"):
        s64.scatter_add(mx.zeros(0, mx.int64), mx.array([0]), 1, mode="raise")
