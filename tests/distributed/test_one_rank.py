"""Outside `mlx.launch`, the process is a group of one."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from reference import ALL, assert_same, expected

pytestmark = pytest.mark.usefixtures("stream")


@pytest.mark.quick("distributed.scatter")
@pytest.mark.parametrize("max_updates", [None, 3])
def test_scatter(max_updates):
    x, index, updates = np.array([[1, 2]]), [1, 1], [2**40, 3]
    found = s64.distributed.scatter(x, index, updates, axis=1, max_updates=max_updates)
    assert_same(found, expected("add", x, (ALL, index), updates))
    assert_same(s64.distributed.scatter(x, [], [], "set", max_updates=max_updates), x)


@pytest.mark.quick("distributed.sharded_scatter", "distributed.sharded_get")
def test_a_table_of_one_shard():
    shard = s64.distributed.sharded_scatter(mx.ones(3, mx.int64), [2, -1, 3], 2**40)
    assert shard.tolist() == [1, 1, 2**41 + 1]
    assert s64.distributed.sharded_get(shard, [[2, 3]]).tolist() == [[2**41 + 1, 0]]
