"""How the CPU divides a call among its threads, and that no result depends on it."""

from concurrent.futures import ThreadPoolExecutor

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from exact_sums import assert_accurate
from mlx_scatter64._ext import Strategy, possible_strategies, strategy_of
from peak_memory import peak_bytes
from reference import (
    ALL,
    METHODS,
    assert_same_bits,
    call,
    check,
    expected,
    full_range,
    selected_slots,
    to_mlx,
    to_numpy,
)

pytestmark = [pytest.mark.cpu_only, pytest.mark.usefixtures("cpu")]

COUNT = 2**19 + 77
# The operand's shape, an index, the strategy if the updates can go in any order, and
# the strategy if their order matters.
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


@pytest.mark.quick("set_thread_limit", workload="small", method="add", dtype="int64")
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


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "complex64"])
@pytest.mark.parametrize(
    ("count", "shape", "strategy"),
    [
        (COUNT, (300,), Strategy.PRIVATIZED),
        (COUNT // 20, (5, 40), Strategy.PRIVATIZED),
        (COUNT // 20, (3001, 65), Strategy.PARTITIONED),
    ],
)
def test_no_sum_with_totals_depends_on_the_threads(count, shape, strategy, dtype):
    rng = np.random.default_rng(0)
    ids = (rng.zipf(1.3, count) % shape[0]).astype(np.int32)
    data = rng.normal(size=(count, *shape[1:])).astype(dtype)
    # These cancel, and how much of the rest survives them depends on the order.
    data[[0, -1]], ids[[0, -1]] = 2.0**50, 1
    data[-1] *= -1
    arguments = to_mlx((np.zeros(shape, dtype), ids, data))
    if dtype == "bfloat16":
        assert strategy_of(s64.scatter_add(*arguments)) == strategy
    first = to_numpy(s64.scatter_add(*arguments))
    assert_accurate(first, np.zeros(shape, dtype), ids, data, 1e-4)
    for limit in (1, 2, 8):
        s64.set_thread_limit(limit)
        assert_same_bits(s64.scatter_add(*arguments), first)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("shape", [(2**17,), (2**20,), (2**21 + 1,), (2**16, 5)])
def test_heavy_slots_of_a_large_result_keep_their_own_values(shape, dtype):
    """Each shape is counted in its own way, and one thread may add meanwhile."""
    rng = np.random.default_rng(0)
    count = max(2**18, shape[0] // 2 + 1)
    ids = rng.integers(0, shape[0], count)
    ids[: 99 * 513] = rng.choice(shape[0], 99, replace=False).repeat(513)
    ids = rng.permutation(ids)
    x, updates = (
        rng.normal(size=size).astype(dtype) for size in (shape, (count, *shape[1:]))
    )
    wanted = expected("subtract", x, ids, updates)
    is_heavy = np.bincount(ids, minlength=shape[0]) > 512
    wide = x.astype(np.result_type(dtype, float))
    np.subtract.at(wide, ids, updates.astype(wide.dtype))
    wanted[is_heavy] = wide[is_heavy]
    for limit in (1, 3):
        s64.set_thread_limit(limit)
        assert_same_bits(call("subtract", *to_mlx((x, ids, updates))), wanted)


@pytest.mark.parametrize("narrower", [False, True])
def test_threads_cut_up_long_rows_that_have_totals(narrower):
    """If the data is narrower, the rows are also cut into tiles, to be cast."""
    rng = np.random.default_rng(0)
    ids = np.int32([1] * 513 + [0] if narrower else [1, 0, 1, 1])
    row = rng.integers(1, 99, 2**16 + 5 if narrower else 2**19 + 5).astype("float16")
    data = mx.broadcast_to(mx.array(row), (ids.size, row.size))
    found = s64.segment_sum(data, ids, 9, dtype=mx.float32 if narrower else None)
    assert strategy_of(found) == Strategy.SLICED
    wanted = np.outer(np.bincount(ids, minlength=9), row)
    assert_same_bits(found, wanted.astype("float32" if narrower else "float16"))


def test_several_private_copies_are_kept_apart():
    """Each thread sums into its own copy of the output, and no two copies overlap.

    The call is long so that several threads take part. A short one can end before a
    second thread wakes, which would hide an overlap.
    """
    slots, repeats = 2**12, 2**15
    s64.set_thread_limit(8)
    index = mx.broadcast_to(mx.arange(slots), (repeats, slots))
    result = call("add", mx.zeros(slots, mx.int64), index, mx.arange(slots))
    assert strategy_of(result) == Strategy.PRIVATIZED
    assert_same_bits(result, np.arange(slots) * repeats)


def test_a_deterministic_product_is_never_split():
    arguments = "multiply", mx.zeros((500, 64)), mx.arange(2**14) % 500, 0.1
    assert strategy_of(call(*arguments)) == Strategy.PARTITIONED
    assert possible_strategies(call(*arguments, deterministic=True)) == [
        Strategy.SERIAL
    ]


def test_a_large_operand_in_any_layout_is_copied_whole():
    x = mx.arange(1201 * 701, dtype=mx.int64).reshape(1201, 701)
    for view in (x, x.T, x[::-1, 1::2], mx.broadcast_to(x[0], x.shape)):
        check("add", view, np.array([0, -1]), 1)


@pytest.mark.parametrize("method", METHODS)
def test_extra_memory_is_at_most_16_mib_a_thread(method):
    count = 2**24
    for slots in (15 * 2**17, 2**22):
        x = mx.zeros(slots, mx.int64)
        index = mx.broadcast_to(mx.arange(2**12), (count // 2**12, 2**12))
        peak, result = peak_bytes(call, method, x, index, 1)
        assert 0 < peak <= result + 3 * 16 * 2**20


def test_streams_share_the_thread_pool():
    def total(value):
        index = mx.broadcast_to(mx.array(1), (COUNT,), stream=mx.cpu)
        x = mx.zeros(2, mx.int64, stream=mx.cpu)
        return s64.scatter_add(x, index, value, stream=mx.cpu).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(40))) == [[0, COUNT * n] for n in range(40)]
