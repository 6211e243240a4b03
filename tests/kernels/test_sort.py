"""The sort behind groups, atomics and products, against NumPy's stable one."""

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_scatter64 as s64
from mlx_scatter64._ext import sort_keys
from reference import assert_same, full_range, to_mlx

pytestmark = pytest.mark.usefixtures("stream")


def check_sort(keys):
    stream = mx.default_stream(mx.default_device())
    order, places = sort_keys("sort", to_mlx(keys), stream)
    wanted = np.lexsort(keys.T[::-1]).astype(np.int32)
    assert_same(order, wanted)
    assert_same(places, np.argsort(wanted).astype(np.int32))


@pytest.mark.races
@settings(max_examples=8)
@given(
    rows=st.sampled_from([1, 33, 300, 1025, 2048, 4097]),
    dtype=st.sampled_from(["int32", "uint32", "int64", "uint64"]),
    seed=st.integers(0, 2**32),
)
def test_drawn_keys(rows, dtype, seed):
    """Each byte is the same in all keys, or has two values, or has any."""
    rng = np.random.default_rng(seed)
    width = rng.choice([np.dtype(dtype).itemsize, 8])
    masks = rng.choice(np.uint8([0, 0, 0x80, 0xFF]), width)
    bytes_ = rng.integers(0, 256, (rows, width), np.uint8) & masks
    check_sort((bytes_ ^ rng.integers(0, 256, width, np.uint8)).view(dtype))


@pytest.mark.parametrize("varying", range(16))
def test_any_choice_of_digits_may_be_skipped(varying):
    masks = np.uint8([0xFF * (varying >> digit & 1) for digit in range(4)])
    bytes_ = np.random.default_rng(varying).integers(0, 256, (1100, 4), np.uint8)
    check_sort((bytes_ & masks).view(np.uint32))


@pytest.mark.parametrize("place", [0, 1, 2047, 2048, 70_000])
def test_one_key_that_differs_from_the_rest(place):
    keys = np.full((max(place + 1, 2050), 1), 2**32 - 1, np.uint32)
    keys[place] -= 2**20
    check_sort(keys)


def test_keys_that_differ_only_between_tiles():
    check_sort(np.repeat(np.uint32([[2**20], [0]]), 2048, axis=0))


def test_few_keys_of_several_columns():
    rng = np.random.default_rng(0)
    check_sort(rng.choice(full_range(rng, 3, "int64"), (200, 3)))


@pytest.mark.parametrize("kept", [100, 600])
@pytest.mark.parametrize("slots", [255, 256, 257])
def test_dropped_updates_sort_after_the_last_slot(slots, kept):
    index = np.tile(np.int32([slots, slots - 1]), kept)
    counts, old = s64.atomic_add(mx.zeros(slots, mx.int64), index, 1)
    assert counts[-1].item() == kept
    assert_same(old, np.arange(2 * kept) // 2 * (index < slots))


@pytest.mark.simulator
def test_few_groups_among_many_rows_take_one_dispatch_to_sort():
    import metalsim

    keys = mx.array(np.arange(5000) % 6 * -(2**40))

    def dispatches(sort):
        with metalsim.counters() as c:
            mx.eval(s64.group(keys, sort=sort))
        return c.dispatches + c.mlx_ops

    # The others gather the keys to sort, and then renumber the groups.
    assert dispatches(True) - dispatches(False) <= 4
