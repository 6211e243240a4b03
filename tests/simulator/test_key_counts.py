"""The work that the GPU's table of keys does, in the simulator's counts."""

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
