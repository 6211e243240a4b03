"""Under `mx.vmap`, the patch's own ops give what a loop gives."""

import itertools

import mlx.core as mx
import numpy as np
import pytest
from keras import ops

from reference import assert_same, to_numpy

pytestmark = pytest.mark.usefixtures("stream")

WIDE = np.array([[-(2**63), 2**40 + 15, 25], [-(2**63), -(2**63), 35], [7, 8, -9]])
DIVISORS = np.array([[-1, 7, 3], [2, -1, -1], [-1, 5, -1]])
CALLS = {
    "floor_divide": (ops.floor_divide, WIDE, DIVISORS),
    "mod": (ops.mod, WIDE, DIVISORS),
    "round": (lambda x: ops.round(x, -1), WIDE // 4),
    "cast": (lambda x: ops.cast(x, "int64"), np.float32([[1e30, np.nan, 2]] * 3).T),
    "einsum": (lambda a, b: ops.einsum("i,jk->kji", a, b[:, None]), WIDE, DIVISORS),
}


@pytest.mark.parametrize("name", CALLS)
def test_any_mix_of_batched_arguments(name):
    function, *batches = CALLS[name]
    for axes in list(itertools.product([None, 0, 1], repeat=len(batches)))[1:]:
        pairs = list(zip(batches, axes, strict=True))
        arrays = [mx.array(a[0] if axis is None else a) for a, axis in pairs]
        items = [
            [mx.array(a[0] if axis is None else a.take(n, axis)) for a, axis in pairs]
            for n in range(3)
        ]
        wanted = np.stack([to_numpy(function(*item)) for item in items])
        assert_same(mx.vmap(function, axes)(*arrays), wanted)
