"""The work that the GPU's table of keys does, in the simulator's counts."""

from functools import partial

import mlx.core as mx
import numpy as np
import pytest

import metalsim
import mlx_scatter64 as s64
from keys import check_groups, regular_keys

pytestmark = [pytest.mark.gpu_only, pytest.mark.usefixtures("stream")]


def count(keys, **options):
    with metalsim.counters() as counters:
        groups = s64.group(mx.array(keys), **options)
        mx.eval(groups)
    check_groups(groups, keys, **options)
    return counters


ROWS = np.arange(2**13)
IS_COMMON = {
    "all": ROWS >= 0,
    "odd rows": ROWS % 2 == 1,
    "the second half": len(ROWS) // 2 <= ROWS,
}


@pytest.mark.parametrize("case", IS_COMMON)
@pytest.mark.races
def test_a_common_key_makes_no_word_hot(case):
    keys = np.where(IS_COMMON[case], -1, ROWS)
    assert count(keys).hottest_address <= 6 * len(ROWS) ** 0.5


def counted(call):
    with metalsim.counters() as counters:
        mx.eval(call())
    return counters


@pytest.mark.parametrize("case", IS_COMMON)
@pytest.mark.races
def test_a_common_key_makes_no_word_hot_in_a_key_table_or_a_lookup(case):
    keys = mx.array(np.where(IS_COMMON[case], -1, ROWS))
    table = s64.KeyTable.empty(capacity=len(ROWS))
    for call in (lambda: table.insert(keys), lambda: s64.lookup(keys, [-1, 1])):
        assert counted(call).hottest_address <= 6 * len(ROWS) ** 0.5


def test_a_lookup_inserts_only_its_smaller_side():
    many, few = mx.array(ROWS), mx.array(ROWS[:50])
    for sides in ((many, few), (few, many)):
        assert counted(partial(s64.lookup, *sides)).device_atomics <= 4 * len(few)


def test_a_step_costs_the_same_in_a_larger_table():
    def step(size):
        held = [s64.KeyTable.empty(capacity=size + 99).insert(np.arange(size))[0]]
        mx.eval(held)
        return counted(lambda: held.pop().insert(np.arange(-50, 49)))

    small, large = step(2**7), step(2**14)
    assert large.dispatches == small.dispatches
    assert large.device_bytes <= 1.2 * small.device_bytes


def test_regular_keys_cost_what_random_ones_do():
    random = count(np.random.default_rng(0).integers(2**63, size=2**11))
    for keys in regular_keys(2**11).values():
        assert count(keys).device_bytes <= 1.05 * random.device_bytes


def test_a_sort_moves_only_the_distinct_keys():
    keys = ROWS % 9
    extra = (
        count(keys, size=9, sort=True).device_bytes - count(keys, size=9).device_bytes
    )
    # One round of the sort moves 24 bytes for each of its entries, and there are 8.
    assert extra <= 4 * 24 * len(keys)
