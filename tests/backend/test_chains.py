"""Each call in one evaluation sees all that the calls before it wrote."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from reference import METHODS, assert_same, expected, values_for

pytestmark = pytest.mark.usefixtures("stream")


@pytest.mark.races
def test_a_chain_in_one_evaluation():
    rng = np.random.default_rng(0)
    wanted = values_for("add", rng, 50, "int64")
    x = mx.array(wanted)
    for method in METHODS * 3:
        index = rng.integers(0, 50, 40)
        updates = values_for(method, rng, 40, "int64")
        x = getattr(s64.at(x)[mx.array(index)], method)(mx.array(updates))
        wanted = expected(method, wanted, index, updates)
    assert_same(x, wanted)


@pytest.mark.races
def test_a_result_can_index_or_update_the_next_scatter():
    zeros = mx.zeros(4, mx.int64)
    counts = s64.scatter_add(zeros, mx.array([0, 0, 0, 1, 2]), 1)
    assert s64.scatter_add(zeros, counts, counts).tolist() == [0, 2, 0, 3]
