"""The GPU's float32 atomics give back what they round away."""

import numpy as np
import pytest

from exact_sums import assert_accurate
from mlx_scatter64._ext import Strategy, possible_strategies
from reference import assert_same_bits, call, to_mlx

pytestmark = [pytest.mark.usefixtures("stream"), pytest.mark.gpu_only]


def by_every_strategy(method, x, index, updates):
    arguments = to_mlx((x, index, updates))
    for strategy in (None, *possible_strategies(call(method, *arguments))):
        yield call(method, *arguments, strategy)


@pytest.mark.parametrize("shape", [(3,), (10**5,), (3, 2), (2000, 40)], ids=str)
@pytest.mark.parametrize("method", ["add", "subtract"])
def test_ones_that_each_round_away_are_all_counted(method, shape):
    x = np.full(shape, 2**25, np.float32)
    index = np.arange(1800, dtype=np.int32) % 3
    wanted = x.copy()
    wanted[:3] += 600 if method == "add" else -600
    for found in by_every_strategy(method, x, index, np.float32(1)):
        assert_same_bits(found, wanted)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("small", [2.0**-14, 1.4 * 2.0**-13, 1.2345])
@pytest.mark.races
def test_small_terms_after_a_large_one(small, dtype):
    """In float16 a second large term cancels the first, so the loss would show."""
    index = np.tile(np.int32([0, 1]), 3000)
    updates = np.full(index.size, small, dtype)
    updates[:2], updates[-2:] = 2**11, -(2**11) * (dtype == "float16")
    x = np.zeros(2, dtype)
    for found in by_every_strategy("add", x, index, updates):
        assert_accurate(found, x, index, updates, 2.0**-15)


@pytest.mark.parametrize(
    ("own", "term", "wanted"),
    [
        (3.4e38, 1e33, np.inf),
        (-3.4e38, -1e33, -np.inf),
        (np.inf, 1, np.inf),
        (1, -np.inf, -np.inf),
        (np.inf, -np.inf, np.nan),
        (np.nan, 1, np.nan),
        (-0.0, -0.0, -0.0),
        (-0.0, 0.0, 0.0),
    ],
)
@pytest.mark.races
def test_special_values(own, term, wanted):
    x, index = np.float32([own, 7]), np.zeros(600, np.int32)
    found = call("add", to_mlx(x), index, np.float32(term), Strategy.PLAIN)
    assert_same_bits(found, np.float32([wanted, 7]))
