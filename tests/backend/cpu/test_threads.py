"""The CPU's threads, and the shortcuts of its flat loop."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlx_scatter64 as s64
from mlx_scatter64._ext import Strategy, possible_strategies, strategy_of
from programs import python
from reference import (
    ALL,
    ALL_DTYPES,
    METHODS,
    assert_same_bits,
    call,
    check,
    expected,
    full_range,
    methods_of,
    selected_slots,
    to_mlx,
    values_for,
)

COUNT = 2**19 + 77
# The operand's shape, an index, and the strategies where the order of the updates is
# free, and where it matters.
WORKLOADS = {
    "small": ((300,), lambda draw: draw(300, COUNT), "PRIVATIZED", "SERIAL"),
    "two indices": (
        (9, 40),
        lambda draw: (draw(9, COUNT), draw(40, COUNT)),
        "PRIVATIZED",
        "SERIAL",
    ),
    "merged in uneven pieces": (
        (2**18 + 1,),
        lambda draw: draw(2**18 + 1, COUNT),
        "PRIVATIZED",
        "SERIAL",
    ),
    "huge": (
        (5 * 2**20,),
        lambda draw: draw(5 * 2**20, COUNT),
        "PARTITIONED",
        "PARTITIONED",
    ),
    "huge, one window": (
        (5 * 2**20,),
        lambda draw: draw(999, COUNT),
        "SERIAL",
        "SERIAL",
    ),
    "rows": (
        (3001, 65),
        lambda draw: draw(3001, COUNT // 65),
        "PARTITIONED",
        "PARTITIONED",
    ),
    "columns": (
        (67, 3001),
        lambda draw: (ALL, draw(3001, COUNT // 67)),
        "SLICED",
        "SLICED",
    ),
    "slice": ((2 * COUNT,), lambda draw: slice(None, 3, -2), "SLICED", "SLICED"),
}


@pytest.fixture(autouse=True)
def on_the_cpu_with_the_limit_restored():
    usual = s64.set_thread_limit(3)
    with mx.stream(mx.cpu):
        yield
    s64.set_thread_limit(usual)


@pytest.mark.parametrize("workload", WORKLOADS)
@pytest.mark.parametrize(
    ("method", "dtype"),
    [
        *(
            (method, "int64")
            for method in ("add", "subtract", "multiply", "minimum", "set", "get")
        ),
        ("add", "float64"),
    ],
)
def test_no_result_depends_on_the_threads(workload, method, dtype):
    rng = np.random.default_rng(0)
    shape, make_index, if_free, if_ordered = WORKLOADS[workload]
    index = make_index(lambda size, count: rng.integers(-2, size + 2, count, np.int32))
    selection = selected_slots(shape, index, "drop").shape
    x, updates = (
        # These floats round, so any other order than NumPy's would show.
        rng.normal(size=size)
        if dtype == "float64"
        else full_range(rng, size, dtype) | 1
        for size in (shape, selection)
    )
    wanted = expected(method, x, index, updates)
    arguments = to_mlx((x, index, updates))
    planned = if_ordered if dtype == "float64" or method == "set" else if_free
    if method != "get":
        assert strategy_of(call(method, *arguments)) == Strategy[planned]
    is_serial = method != "get" and planned == "SERIAL"
    for limit in (3,) if is_serial else (1, 2, 3, 8):
        s64.set_thread_limit(limit)
        assert_same_bits(call(method, *arguments), wanted)


def test_a_deterministic_sum_is_never_split():
    arguments = "add", mx.zeros((500, 64)), mx.arange(2**14) % 500, 0.1
    assert strategy_of(call(*arguments)) == Strategy.PARTITIONED
    assert possible_strategies(call(*arguments, deterministic=True)) == [
        Strategy.SERIAL
    ]


def test_a_large_operand_in_any_layout_is_copied_whole():
    x = mx.arange(1201 * 701, dtype=mx.int64).reshape(1201, 701)
    for view in (x, x.T, x[::-1, 1::2], mx.broadcast_to(x[0], x.shape)):
        check("add", view, np.array([0, -1]), 1)


@given(data=st.data())
def test_runs_and_stray_indices_in_the_flat_loop(data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    dtype = pick("int64", *ALL_DTYPES)
    method, size = pick(*methods_of(dtype)), pick(1, 40, 40, 2**17 + 1)
    index_dtype = np.dtype(pick("int32", "uint32", "int64", "uint64"))
    count = data.draw(st.integers(100, 900))
    limits = np.iinfo(index_dtype)
    strays = np.array([size, limits.min, limits.max, limits.max // 2 + 1], index_dtype)
    strays = np.append(strays, np.array([-1, -size, -size - 1]).astype(index_dtype))
    index = rng.integers(0, size, count, index_dtype)
    index = np.where(
        rng.random(count) < pick(0, 0.01, 0.5), rng.choice(strays, count), index
    )
    index = np.repeat(index, rng.integers(1, pick(2, 20, 70), count))[:count]
    # A run's two ends can agree while its middle does not.
    index[rng.random(count) < pick(0, 0.03)] = size // 2

    x = values_for(method, rng, size, dtype)
    updates = to_mlx(values_for(method, rng, 2 * count, dtype, per_slot=count))
    updates = pick(updates[:count], updates[::-2], updates[:1])
    check(method, x, index, updates, mode=pick("drop", "clip"))


@pytest.mark.parametrize("method", METHODS)
def test_extra_memory_is_at_most_16_mib_a_thread(method):
    count = 2**24
    for slots in (15 * 2**17, 2**22):
        x = mx.zeros(slots, mx.int64)
        index = mx.broadcast_to(mx.arange(2**12), (count // 2**12, 2**12))
        mx.eval(x, index)
        mx.synchronize()
        mx.reset_peak_memory()
        before = mx.get_active_memory()
        mx.eval(call(method, x, index, 1))
        assert 0 < mx.get_peak_memory() - before <= x.nbytes + 3 * 16 * 2**20


def test_streams_share_the_helpers():
    def total(value):
        index = mx.broadcast_to(mx.array(1), (COUNT,), stream=mx.cpu)
        x = mx.zeros(2, mx.int64, stream=mx.cpu)
        return s64.scatter_add(x, index, value, stream=mx.cpu).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(40))) == [[0, COUNT * n] for n in range(40)]


PROGRAM = """
import os, signal
import mlx.core as mx, mlx_scatter64 as s64
mx.set_default_device(mx.cpu)

def threads():
    return len(os.listdir("/proc/self/task"))

def helpers_used():
    mx.set_default_stream(mx.new_stream(mx.cpu))
    x, index = mx.zeros(2, mx.int64), mx.ones(2**20, mx.int32)
    mx.eval(x, index)
    before = threads()
    assert s64.scatter_add(x, index, 2**40).tolist() == [0, 2**60]
    return threads() - before
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")


def run(program, limit):
    environment = {**os.environ, "MLX_SCATTER64_THREADS": limit}
    return python("-W", "ignore", "-c", PROGRAM + program, env=environment, timeout=120)


@on_linux
def test_the_limit_caps_the_threads():
    program = "print(helpers_used(), s64.set_thread_limit(4), helpers_used())"
    assert run(program, "1").stdout == "0 1 3\n"


@on_linux
def test_the_limit_starts_as_the_cores_allowed():
    program = "print(s64.set_thread_limit(1) == len(os.sched_getaffinity(0)))"
    assert run(program, "").stdout == "True\n"


@on_linux
def test_a_forked_child_has_helpers_of_its_own():
    program = """
print(helpers_used(), flush=True)
if os.fork() == 0:
    signal.alarm(60)
    print(helpers_used(), flush=True)
    os._exit(0)
print(os.wait()[1], helpers_used())
"""
    assert run(program, "3").stdout == "2\n2\n0 0\n"


@pytest.mark.parametrize("setting", ["0", "many", "2.5", "9" * 30])
def test_a_bad_limit_in_the_environment(setting):
    error = run("", setting).stderr.splitlines()[-1]
    assert error.startswith(
        f"ValueError: [mlx_scatter64] MLX_SCATTER64_THREADS is '{setting}'"
    )


@pytest.mark.parametrize(
    ("limit", "error"),
    [
        (0, ValueError),
        (-1, ValueError),
        (2**70, ValueError),
        (2.0, TypeError),
        (True, TypeError),
        (None, TypeError),
    ],
)
def test_a_bad_limit_changes_nothing(limit, error):
    with pytest.raises(error, match=rf"\[set_thread_limit\] .*{limit}.* 1 to 1024"):
        s64.set_thread_limit(limit)
    assert s64.set_thread_limit(np.int8(2)) == 3
