"""Every strategy, or way to divide a scatter among threads, gives one result."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from mlx_scatter64._ext import Strategy, possible_strategies, strategy_of, with_strategy
from reference import (
    ALL,
    ALL_DTYPES,
    ARITHMETIC,
    ENGINES,
    INEXACT,
    WIDE_FLOATS,
    assert_same,
    assert_same_bits,
    call,
    check_random,
    expected,
    methods_of,
    to_mlx,
)

SERIAL, SLICED = Strategy.SERIAL, Strategy.SLICED
PRIVATIZED, PARTITIONED = Strategy.PRIVATIZED, Strategy.PARTITIONED
PRODUCTS = ("multiply", "divide")
# The GPU's loops. Its other strategies, ROWS and WALK, are in kernels/test_paths.py.
LOOPS = [Strategy.PLAIN, Strategy.COMBINED, Strategy.SAMPLED, Strategy.CACHED]


def can_be_privatized(stream, method, dtype):
    is_rounded = dtype in INEXACT and method in ARITHMETIC
    if stream == mx.cpu:
        # A copy would change the order.
        return not (is_rounded or method == "set" or dtype == "complex64")
    # These sort their updates, and so have no strategy at all.
    return not (
        is_ordered(method, dtype) or (dtype in WIDE_FLOATS and method in PRODUCTS)
    )


def is_ordered(method, dtype):
    return method in PRODUCTS and dtype in ("float16", "bfloat16")


def skewed(rng, size, count):
    """A few hot places among many cold ones, some negative or out of range."""
    index = rng.permutation(size + 9)[rng.zipf(1.2, count) % (size + 9)]
    return index - size * (rng.random(count) < 0.1)


def test_a_forced_strategy_is_the_one_that_runs(stream):
    result = call("add", mx.zeros((9, 16), mx.int64), mx.array([1, 2, 7] * 3), 1)
    on_gpu = [*LOOPS, PRIVATIZED, Strategy.ROWS, Strategy.WALK]
    own = [SERIAL, SLICED, PRIVATIZED, PARTITIONED] if stream == mx.cpu else on_gpu
    assert set(possible_strategies(result)) == set(own)
    for strategy in Strategy:
        if strategy in own:
            assert strategy_of(with_strategy(result, strategy)) == strategy
        else:
            with pytest.raises(ValueError, match="cannot run this call"):
                with_strategy(result, strategy)


def test_a_call_with_no_choice_cannot_be_forced(stream):
    x = mx.zeros(9, mx.int64)
    for result in [
        call("add", x, ..., 1),
        call("add", x, [], 1),
        call("get", x, [0], 0),
    ]:
        assert strategy_of(result) is None
        with pytest.raises(ValueError, match="cannot run this call"):
            with_strategy(result, PRIVATIZED)


@pytest.mark.cpu_only
def test_a_forced_strategy_that_can_no_longer_run_raises(cpu):
    x = mx.zeros(9, mx.int64)
    result = call("add", x, range(9), 1, strategy=PRIVATIZED)
    s64.set_thread_limit(1)
    with pytest.raises(ValueError, match="forced strategy cannot run"):
        mx.eval(result)


@pytest.mark.parametrize("dtype", ALL_DTYPES)
@pytest.mark.races
def test_every_method_under_the_strategies_for_large_calls(stream, dtype):
    rng = np.random.default_rng(0)
    for method in methods_of(dtype):
        index = skewed(rng, 300, 400)
        strategies = [PRIVATIZED, PARTITIONED if stream == mx.cpu else Strategy.CACHED]
        if not can_be_privatized(stream, method, dtype):
            with pytest.raises(ValueError, match="cannot run this call"):
                check_random(method, rng, (300, 3), index, dtype, strategy=PRIVATIZED)
            strategies = [PARTITIONED] * (
                stream == mx.cpu and not is_ordered(method, dtype)
            )
        for strategy in strategies:
            check_random(method, rng, (300, 3), index, dtype, strategy=strategy)


@pytest.mark.parametrize("method", ENGINES)
@pytest.mark.parametrize("mode", ["drop", "clip"])
def test_layouts_under_each_strategy(stream, method, mode):
    rng = np.random.default_rng(1)
    index, other = skewed(rng, 500, 1100), skewed(rng, 4, 1100)
    # The last column has the CPU strategies to try besides SERIAL and PRIVATIZED.
    for shape, selected, where, further in [
        ((500,), index, None, [PARTITIONED]),
        ((500,), np.sort(index), None, [PARTITIONED]),
        ((500,), index, other > 1, [PARTITIONED]),
        ((4, 500), (other, index), None, [PARTITIONED]),
        ((3, 500), (ALL, index), None, [PARTITIONED, SLICED]),
        ((500, 5), (index, slice(None, None, -2)), None, [PARTITIONED, SLICED]),
        ((5,), index + 9999, None, []),
    ]:
        strategies = [SERIAL, *further] if stream == mx.cpu else list(LOOPS)
        strategies += [PRIVATIZED] * can_be_privatized(stream, method, "int64")
        options = {"mode": mode} | ({} if where is None else {"where": where})
        for strategy in strategies:
            check_random(method, rng, shape, selected, strategy=strategy, **options)


@pytest.mark.parametrize("dtype", ALL_DTYPES)
@pytest.mark.parametrize("method", ["maximum", "minimum"])
def test_a_private_copy_keeps_a_slot_that_holds_the_identity(stream, method, dtype):
    if dtype == "bool":
        ends = [False, True]
    elif "int" in dtype:
        ends = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    else:
        ends = [-np.inf, np.inf]
    x = np.full(5, ends[method == "minimum"], dtype)
    # On the CPU, long enough for a second thread to wake and take part.
    index = mx.broadcast_to(mx.array(1), (2**22 if stream == mx.cpu else 300,))
    strategy = PRIVATIZED if can_be_privatized(stream, method, dtype) else None
    result = call(method, to_mlx(x), index, to_mlx(x[:1]), strategy=strategy)
    assert_same_bits(result, x)


@pytest.mark.gpu_only
@pytest.mark.parametrize("method", ENGINES)
def test_a_private_copy_whose_size_is_no_multiple_of_16_bytes(stream, method):
    rng, index = np.random.default_rng(0), np.arange(2000) % 801
    check_random(method, rng, (801,), index, strategy=PRIVATIZED)


@pytest.mark.parametrize("method", ["set", "multiply", "maximum"])
@pytest.mark.parametrize("count", [1, 2, 64, 1024])
@pytest.mark.parametrize("stride", [1, 64, 89])
@pytest.mark.races
def test_few_updates_to_a_large_array(stream, method, count, stride):
    """On the GPU, these bring the hash table to its highest load."""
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
