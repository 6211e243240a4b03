"""A large index array has its range checked by a shortcut."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from reference import assert_same

pytestmark = pytest.mark.usefixtures("stream")

COUNT = 2**16 + 5


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64"])
def test_the_last_index_is_checked(dtype):
    def with_last(value, **options):
        index = np.append(np.arange(COUNT) % 3, value).astype(dtype)
        return s64.at(mx.arange(4))[index].get(mode="raise", **options)

    assert with_last(3)[-1] == 3
    with pytest.raises(IndexError, match="Index 4 is out of range"):
        with_last(4)
    assert with_last(4, where=mx.arange(COUNT + 1) < COUNT)[-1] == 0
    if dtype != "uint16":
        assert with_last(-3)[-1] == 1
        with pytest.raises(IndexError, match="Index -5 is out of range"):
            with_last(-5)
        with pytest.raises(IndexError, match="Index -1 is out of range"):
            with_last(-1, wrap_negative_indices=False)


def test_each_array_is_checked_against_its_own_axis():
    rows, columns = np.full(COUNT, 4), np.array([2])
    with pytest.raises(IndexError, match="Index 2 is out of range for axis 1"):
        s64.at(mx.zeros((5, 2)))[rows, columns].add(1, mode="raise")


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64"])
def test_the_last_id_sets_the_size(dtype):
    ids = np.append(np.arange(COUNT) % 3, 9).astype(dtype)
    assert_same(s64.bincount(ids), np.bincount(ids))
    assert s64.segment_sum(ids, ids).shape == (10,)


def test_ids_that_are_all_negative_give_no_segments():
    ids = np.full(COUNT, -2)
    assert s64.segment_sum(ids, ids).shape == (0,)
    with pytest.raises(ValueError, match="negative value -2"):
        s64.bincount(ids)
