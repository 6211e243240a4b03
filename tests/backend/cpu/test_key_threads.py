"""The ops on keys and `nonzero`, at sizes that the CPU shares among threads."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from keys import check_nonzero
from reference import assert_same

pytestmark = pytest.mark.cpu_only

# Enough that the small table is tried first.
ROWS = 2**20 + 77


@pytest.fixture(params=[1, 2, 3, 8])
def threads(request, cpu):
    s64.set_thread_limit(request.param)
    return request.param


def drawn_from(distinct):
    rng = np.random.default_rng(0)
    return rng.choice(rng.integers(-(2**63), 2**63, distinct), ROWS)


KEYS = {
    "few": lambda: drawn_from(100),
    "too many for the cache": lambda: drawn_from(2**16),
    "too many for the small table": lambda: drawn_from(2**21),
    "too many only at the end": lambda: np.maximum(np.arange(ROWS), ROWS - 2**18 - 9),
    # A thread meets first those keys that the one before it meets last.
    "back and forth": lambda: (
        abs(np.arange(ROWS) % 2**14 - 2**13) + (np.arange(ROWS) >> 17 << 32)
    ),
}


@pytest.fixture(scope="module", params=KEYS)
def case(request):
    keys = KEYS[request.param]()
    distinct, first, ids = np.unique(keys, return_index=True, return_inverse=True)
    return mx.array(keys), distinct, first.astype(np.int32), ids.astype(np.int32)


@pytest.mark.usefixtures("threads")
def test_groups_and_lookups_on_any_number_of_threads(case):
    keys, distinct, first, ids = case
    groups = s64.group(keys, sort=True)
    for ours, wanted in zip(groups, (distinct, ids, first), strict=False):
        assert_same(ours, wanted)
    groups = s64.group(keys)
    assert_same(groups.first, np.sort(first))
    assert_same(groups.first[groups.ids], first[ids])
    assert_same(s64.lookup(keys, keys), first[ids])
    # So many that some have the tag of another key.
    assert s64.lookup(keys, mx.arange(2**17, dtype=mx.int64) - 2**50).max().item() == -1
    # So few that the table holds them, unless the keys are few too.
    for step in (3, 1001):
        assert_same(s64.lookup(keys, keys[::step]), first[ids][::step])
    assert s64.lookup(keys, mx.arange(2**17 + 9) - 2**30).max().item() == -1


@pytest.mark.usefixtures("threads")
def test_a_key_table_on_any_number_of_threads(case):
    keys, distinct, first, ids = case
    wanted = np.argsort(np.argsort(first)).astype(np.int32)
    table = s64.KeyTable.empty()
    for batch in np.split(np.arange(ROWS), [9, 5000, 70_000, 400_000]):
        table, found = table.insert(keys[int(batch[0]) : int(batch[-1]) + 1])
        assert_same(found, wanted[ids[batch]])
    assert_same(table.find(distinct), wanted)
    assert_same(table.keys, distinct[np.argsort(first)])
    assert table.find(mx.arange(2**17, dtype=mx.int64) - 2**50).max().item() == -1


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("dtypes", ["i4", "i4 i4", "i4 i4 i4", "i8 i8", "i8 i8 i8"])
def test_keys_of_each_width_that_differ_in_one_column(dtypes):
    values = np.random.default_rng(0).permutation(2**17) // 2
    types = dtypes.split()
    for varied in range(len(types)):
        columns = [(values * (n == varied)).astype(t) for n, t in enumerate(types)]
        assert_same(s64.group(tuple(columns), sort=True).ids, values.astype(np.int32))


@pytest.mark.usefixtures("threads")
def test_nonzero_on_any_number_of_threads():
    draws = np.random.default_rng(0).random((3, 1001, 1000), np.float32)
    check_nonzero(mx.array(draws < 0.1))
    check_nonzero(mx.array(draws.ravel() * (draws.ravel() < 0.01)), 20_000)
    batched = mx.vmap(lambda x: s64.nonzero(x, 150_000, -1)[1])(mx.array(draws < 0.1))
    for ours, item in zip(np.array(batched), draws < 0.1, strict=True):
        assert_same(ours[ours >= 0], np.nonzero(item)[1].astype(np.int32))
