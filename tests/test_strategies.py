"""Every way of sharing out a scatter gives the same result."""

import mlx.core as mx
import numpy as np
import pytest

from mlx_scatter64._ext import Strategy, strategy_of, with_strategy
from reference import (
    ALL,
    ALL_DTYPES,
    ENGINES,
    assert_same,
    assert_same_bits,
    call,
    check_random,
    expected,
    methods_of,
    to_mlx,
)

ON_CPU = [Strategy.SERIAL, Strategy.SLICED, Strategy.PRIVATIZED, Strategy.PARTITIONED]
ON_GPU = [
    Strategy.PLAIN,
    Strategy.COMBINED,
    Strategy.SAMPLED,
    Strategy.ROWS,
    Strategy.WALK,
    Strategy.PRIVATIZED,
    Strategy.CACHED,
]


def strategies(stream):
    return ON_CPU if stream == mx.cpu else ON_GPU


def skewed(rng, size, count):
    """A few hot places among many cold ones, some negative or out of range."""
    index = rng.permutation(size + 9)[rng.zipf(1.2, count) % (size + 9)]
    return index - size * (rng.random(count) < 0.1)


def test_each_strategy_can_be_forced(stream):
    result = call("add", mx.zeros((9, 16), mx.int64), mx.array([1, 2, 1] * 3), 1)
    used = {strategy_of(with_strategy(result, strategy)) for strategy in Strategy}
    assert used == set(strategies(stream))


@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_every_method_under_the_strategies_for_large_calls(stream, dtype):
    rng = np.random.default_rng(0)
    for method in methods_of(dtype):
        for strategy in strategies(stream)[-2:]:
            index = skewed(rng, 300, 400)
            check_random(method, rng, (300, 3), index, dtype, strategy=strategy)


@pytest.mark.parametrize("method", ENGINES)
@pytest.mark.parametrize("mode", ["drop", "clip"])
def test_layouts_under_each_strategy(stream, method, mode):
    rng = np.random.default_rng(1)
    # The other two are paths, which test_paths.py has.
    for strategy in (
        s for s in strategies(stream) if s not in (Strategy.ROWS, Strategy.WALK)
    ):
        index, other = skewed(rng, 900, 1500), skewed(rng, 4, 1500)
        options = {"strategy": strategy, "mode": mode}
        check_random(method, rng, (900,), index, **options)
        check_random(method, rng, (900,), np.sort(index), **options)
        check_random(method, rng, (900,), index, where=other > 1, **options)
        check_random(method, rng, (4, 900), (other, index), **options)
        check_random(method, rng, (4, 900), (ALL, index), **options)
        check_random(method, rng, (900, 7), (index, slice(None, None, -2)), **options)
        check_random(method, rng, (5,), index + 9999, **options)


@pytest.mark.parametrize("dtype", ALL_DTYPES)
@pytest.mark.parametrize("method", ["maximum", "minimum"])
def test_a_private_copy_leaves_the_worst_value_alone(stream, method, dtype):
    if dtype == "bool":
        ends = [False, True]
    elif "int" in dtype:
        ends = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    else:
        ends = [-np.inf, np.inf]
    x = np.full(5, ends[method == "minimum"], dtype)
    # On the CPU, long enough for a helper to wake and take part.
    index = mx.broadcast_to(mx.array(1), (2**22 if stream == mx.cpu else 300,))
    result = call(method, to_mlx(x), index, to_mlx(x[:1]), strategy=Strategy.PRIVATIZED)
    assert_same_bits(result, x)


@pytest.mark.parametrize("method", ENGINES)
def test_a_private_copy_whose_size_is_no_multiple_of_16_bytes(stream, method):
    rng, index = np.random.default_rng(0), np.arange(2000) % 801
    check_random(method, rng, (801,), index, strategy=Strategy.PRIVATIZED)


@pytest.mark.parametrize("method", ["set", "multiply", "maximum"])
@pytest.mark.parametrize("count", [1, 2, 64, 1024])
@pytest.mark.parametrize("stride", [1, 64, 89])
def test_few_updates_to_a_large_array(stream, method, count, stride):
    """On the GPU, these fill a hash table as far as it ever is."""
    rng = np.random.default_rng(count)
    dtype = "float64" if method == "maximum" else "int64"
    index = rng.permutation(count) * stride
    for repeats in (1, 2):
        check_random(
            method,
            rng,
            (9 * count * repeats + index.max(),),
            np.tile(index, repeats),
            dtype,
        )


@pytest.mark.parametrize("strategy", [None, Strategy.CACHED])
def test_slots_that_differ_only_past_31_bits(gpu, strategy):
    mx.clear_cache()
    rows, columns = 2**16 + 8, 2**15
    # Nothing else holds these 2 GiB, so they are updated in place.
    x = mx.zeros((rows // 8, columns), mx.int64).view(mx.int8).reshape(rows, columns)
    index = ([2**16, 0, 2**16], [5, 5, 5])
    x = call("set", x, index, [1, 2, 3], stream=gpu, strategy=strategy)
    mx.eval(x)
    values = np.array(x, copy=False)
    assert (values[0, 5], values[2**16, 5], np.count_nonzero(values)) == (2, 3, 2)


@pytest.mark.parametrize("method", ENGINES)
def test_a_chain_needs_memory_for_its_updates_alone(stream, method):
    wanted = np.arange(2**20)
    x, index = mx.array(wanted), np.array([3, 2**19, 3])
    mx.synchronize()
    mx.reset_peak_memory()
    before = mx.get_active_memory()
    for step in range(20):
        x = call(method, x, mx.array(index), step + 1)
        wanted = expected(method, wanted, index, step + 1)
    mx.eval(x)
    # A Mac rounds some small buffers up to a page.
    assert mx.get_peak_memory() - before < x.nbytes / 4
    assert_same(x, wanted)
