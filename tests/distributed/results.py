"""Scenarios in which the ranks get the results of one process.

Every rank draws the same numbers, and so knows every other rank's share.
"""

import itertools

import mlx.core as mx
import numpy as np
import pytest
from mlx import nn, optimizers

import mlx_scatter64 as s64
from mlx_scatter64.distributed import scatter, sharded_get, sharded_scatter
from peak_memory import peak_bytes
from reference import (
    ALL,
    assert_same,
    assert_same_bits,
    expected,
    methods_of,
    to_mlx,
    to_numpy,
    values_for,
)

RNG = np.random.default_rng(0)
DTYPES = ["int64", "uint64", "int8", "bool", "float32", "float64", "complex64"]


def serial(method, x, shares, axis=0, mode="drop"):
    for index, updates in shares:
        x = expected(method, x, (*[ALL] * (axis % x.ndim), index), updates, mode)
    return x


def drawn(method, dtype, shape, counts, axis=0):
    """An array, and a share for each count. Some indices are out of range."""
    shares, axis = [], axis % len(shape)
    for count in counts:
        index = RNG.integers(-shape[axis] - 1, shape[axis] + 1, count)
        sides = (*shape[:axis], *index.shape, *shape[axis + 1 :])
        shares.append((index, values_for(method, RNG, sides, dtype, 8)))
    return values_for(method, RNG, shape, dtype, 8), shares


def shard_of(table, group, axis=0):
    return np.split(table, group.size(), axis)[group.rank()]


def check_every_form(
    group, method, dtype, counts, shape=(12, 2), wrap=None, mode="drop"
):
    x, shares = drawn(method, dtype, shape, counts[: group.size()])
    own, wanted = to_mlx(shares[group.rank()]), serial(method, x, shares, mode=mode)
    most = max(index.size for index, _ in shares)

    def run(function, *arguments, **options):
        def call(*arrays):
            return function(*arrays, mode=mode, **options)

        return (wrap(call) if wrap else call)(*arguments)

    for limit in (None, most + 1):
        options = {"reduction": method, "max_updates": limit}
        assert_same(run(scatter, to_mlx(x), *own, **options), wanted)
        shard = run(sharded_scatter, to_mlx(shard_of(x, group)), *own, **options)
        assert_same(shard, shard_of(wanted, group))
        rows = run(sharded_get, shard, own[0], max_updates=limit)
        assert_same(rows, expected("get", wanted, to_numpy(own[0]), 0, mode))


def every_reduction_and_dtype(group):
    for dtype in DTYPES if group.size() == 2 else ["int64"]:
        for method in sorted(set(methods_of(dtype)) - {"subtract", "divide"}):
            check_every_form(group, method, dtype, [4, 11, 6, 5])


def ranks_with_no_updates(group):
    for method, counts in itertools.product(
        ("add", "set"), ([3, 0, 9, 0], [0, 9, 0, 3], [0] * 4)
    ):
        check_every_form(group, method, "int64", counts)
    own = ([1], [[5, 7]]) if group.rank() == 0 else ([], [])
    x = mx.zeros((2, 2), mx.int64)
    for limit in (None, 1):
        assert scatter(x, *own, max_updates=limit).tolist() == [[0, 0], [5, 7]]
        assert sharded_scatter(x, *own, max_updates=limit).sum() == 12 * len(own[0])


def shapes_and_modes(group):
    for method in ("add", "set"):
        check_every_form(group, method, "int64", [5, 7, 9, 2], mode="clip")
        check_every_form(group, method, "int64", [(2, 3), (), 4, (1, 1)])
        check_every_form(group, method, "int64", [900] * 4, (12 * 2**12,))
        check_every_form(group, method, "int64", [2] * 4, (0,))
        check_every_form(group, method, "int64", [2] * 4, (12, 0))
        for axis, limit in itertools.product((1, -1), (None, 9)):
            counts = [5, (2, 3), 9, 0][: group.size()]
            x, shares = drawn(method, "float64", (2, 5, 3), counts, axis)
            found = scatter(x, *shares[group.rank()], method, axis, max_updates=limit)
            assert_same(found, serial(method, x, shares, axis))


def compiled_calls(group):
    for method in ("add", "set"):
        check_every_form(group, method, "int64", [5, 7, 0, 9], wrap=mx.compile)


def ranks_that_trace_at_different_calls(group):
    """Rank 0 meets new shapes at each call, and rank 1 does not compile at all."""

    def step(x, shard, index):
        x = scatter(scatter(x, index, 1), index, 1, max_updates=3)
        return x, sharded_scatter(shard, index, 1, max_updates=3)

    step = step if group.rank() == 1 else mx.compile(step)
    x, shard = mx.zeros(1, mx.int64), mx.zeros(1, mx.int64)
    for count in (1, 2, 3):
        x, shard = step(x, shard, mx.zeros(1 if group.rank() else count, mx.int32))
        mx.eval(x)
        mx.eval(shard)
    total = 6 + 3 * (group.size() - 1)
    assert (x.item(), shard.item()) == (2 * total, total * (group.rank() == 0))


def a_compiled_call_of_constants_runs_each_time(group):
    @mx.compile
    def step(value):
        own = value if group.rank() else 1
        return scatter(mx.zeros(1, mx.int64), [0], own)

    totals = [step(mx.array(n, mx.int64)).item() for n in range(3)]
    assert totals == [1 + n * (group.size() - 1) for n in range(3)]


def batches(group):
    """The batch is not the first axis of the array."""
    for method, limit in itertools.product(("add", "set"), (None, 7)):
        counts = range(3, 3 + group.size())
        items = [drawn(method, "int64", (12, 2), counts) for _ in range(5)]
        x = np.stack([x for x, _ in items], 1)
        wanted = np.stack([serial(method, *item) for item in items])
        index, updates = (
            to_mlx(np.stack([shares[group.rank()][n] for _, shares in items]))
            for n in (0, 1)
        )

        def calls(x, shard, index, updates, method=method, limit=limit):
            whole = scatter(x, index, updates, method, max_updates=limit)
            shard = sharded_scatter(shard, index, updates, method, max_updates=limit)
            return whole, shard, sharded_get(shard, index, max_updates=limit)

        arrays = to_mlx(x), to_mlx(shard_of(x, group)), index, updates
        whole, shard, rows = mx.vmap(calls, (1, 1, 0, 0))(*arrays)
        assert_same(whole, wanted)
        assert_same(shard, shard_of(wanted, group, 1))
        pairs = zip(wanted, to_numpy(index), strict=True)
        assert_same(rows, np.stack([expected("get", *pair, 0) for pair in pairs]))


def slots_with_no_update_keep_their_bits(group):
    own = ([1], [1]) if group.rank() == 0 else ([], [])
    for limit in (None, 2):
        found = scatter(np.float32([-0.0, 1]), *own, max_updates=limit)
        assert_same_bits(found, np.float32([-0.0, 2]))
        x = np.complex64([np.inf, 1])
        assert_same_bits(scatter(x, *own, "mul", max_updates=limit), x)


def rows_arrive_with_all_their_bits(group):
    for dtype in (np.float16, np.float32, np.float64):
        size = np.dtype(dtype).itemsize
        table = RNG.integers(0, 256, (12, 600 * size), np.uint8).view(dtype)
        table[:, 0] = -0.0
        assert_same_bits(sharded_get(shard_of(table, group), range(12)), table)


def a_half_precision_sum_is_rounded_once(group):
    """No rank's own total is a float16, and none alone changes the second slot."""
    ranks, index = group.size(), np.repeat([0, 1], [2049, 1])
    x, ones = np.float16([-2048 * ranks, 2048]), np.ones(2050, np.float16)
    for deterministic in (False, True):
        found = scatter(x, index, ones, deterministic=deterministic)
        assert_same(found, np.float16([ranks, 2048 + ranks]))


def partial_results_that_leave_the_range(group):
    is_last = group.rank() == group.size() - 1
    for dtype, large in [
        ("float32", 1e30),
        ("complex64", 1e30),
        ("bfloat16", 2.0**100),
        ("float16", 2.0**12),
        ("float64", 1e200),
    ]:
        x = np.array([0, 1 / large, 3]).astype(dtype)
        factors = np.full(4, large if is_last else 1).astype(dtype)
        found = to_numpy(scatter(x, [0, 0, 1, 1], factors, "prod"))
        assert found.astype(complex).tolist() == pytest.approx([0, large, 3], 1e-6)
    factors = np.float32([1e30, 1e30, 1e20, 1e20] if is_last else [1] * 4)
    found = scatter(np.float32([0, 1e-30]), [0, 0, 1, 1], factors, "mul")
    assert found.tolist() == pytest.approx([0, 1e10], 1e-6)

    def product(x, factors):
        return scatter(x, [0, 0], factors, "mul").sum()

    own = mx.array([2.0**70, 2.0**70] if is_last else [1.0, 1.0])
    of_x, of_own = mx.grad(product, (0, 1))(mx.array([2.0**-100]), own)
    assert (of_x.item(), of_own.tolist()) == (
        np.inf,
        [2.0 ** (-30 if is_last else 40)] * 2,
    )
    top = np.array([3e38], "bfloat16")
    assert_same(scatter(-top, [0, 0], top * is_last, "sum"), top)


def floats_have_the_bits_of_one_process(group):
    counts = [700, 0, 90, 333][: group.size()]
    on_gpu = mx.default_device() == mx.gpu
    for dtype, deterministic in itertools.product(
        ("float16", "float32", "float64"), (False, True)
    ):
        x = RNG.normal(size=12).astype(dtype)
        shares = [
            (RNG.integers(0, 12, n), RNG.normal(size=n).astype(dtype)) for n in counts
        ]
        index, updates = (
            np.concatenate(arrays) for arrays in zip(*shares, strict=True)
        )
        is_fixed = deterministic or (on_gpu and dtype != "float64")
        wanted = to_numpy(s64.at(to_mlx(x))[index].add(updates, deterministic=is_fixed))
        own = shares[group.rank()]
        found = scatter(x, *own, max_updates=800, deterministic=deterministic)
        assert_same_bits(found, wanted)
        found = sharded_scatter(shard_of(x, group), *own, deterministic=is_fixed)
        assert_same_bits(found, shard_of(wanted, group))


def indices_past_32_bits(group):
    """The shards are broadcasts, and so take no memory."""
    length, ranks = 2**31 - 1, group.size()
    shard = mx.broadcast_to(mx.array(group.rank() + 1, mx.int8), (length,))
    index = [length - 1, length, ranks * length - 1, ranks * length, -length - 1]
    assert sharded_get(shard, index).tolist() == [1, 2, ranks, 0, ranks - 1]
    huge = np.uint64([2**64 - 1, 2**32])
    assert sharded_get(shard, huge).tolist() == [0, 3 * (ranks > 2)]
    assert sharded_get(shard, huge, mode="clip").tolist() == [ranks, min(ranks, 3)]
    # Cut to 32 bits, these would be in range.
    assert sharded_scatter([0, 0], [2**32, 2**32 + 3, -(2**32)], 1).tolist() == [0, 0]


def few_updates_need_little_memory(group):
    cases = [(mx.int64, "add"), (mx.int64, "set"), (mx.float32, "add")]
    for dtype, reduction in cases if group.size() == 2 else cases[:1]:

        def call(x, reduction=reduction):
            return scatter(x, [0, 5, 9, 2**22], 1, reduction, max_updates=4)

        peak, size = peak_bytes(call, mx.zeros(2**23, dtype))
        assert peak < 1.1 * size


def gradients_of_a_shared_array(group):
    rank = group.rank()
    shares = [(np.int32([n, 0]), np.float32([2, 3])) for n in range(group.size())]
    total = serial("add", np.ones(4, np.float32), shares)
    for limit in (None, 3):

        def loss(x, index, updates, limit=limit):
            return (scatter(x, index, updates, max_updates=limit) ** 2).sum() / 2

        of_x, of_updates = mx.grad(loss, (0, 2))(mx.ones(4), *to_mlx(shares[rank]))
        assert_same(of_x, total)
        assert_same(of_updates, total[[rank, 0]])

    of_x = mx.grad(lambda x: scatter(x, [1], [2], "max").sum())(mx.array([-np.inf, 1]))
    assert of_x.tolist() == [1, 0], "a slot with no update keeps its whole gradient"


def derivatives_of_a_sharded_table(group):
    """They are those of the sum of the ranks' losses."""
    counts, rank = [5, 0, 9, 3][: group.size()], group.rank()
    table, shares = drawn("add", "float32", (12, 2), counts)
    indices, updates = (np.concatenate(arrays) for arrays in zip(*shares, strict=True))
    # Rank 0 updates a row of its own, and one of the last rank's.
    indices[:2] = 0, -1
    own = slice(sum(counts[:rank]), sum(counts[: rank + 1]))

    def whole(table, updates):
        return s64.at(s64.at(table)[indices].add(updates))[indices[::-1]].get() ** 2

    def sharded(shard, updates):
        shard = sharded_scatter(shard, indices[own], updates, max_updates=9)
        return sharded_get(shard, indices[::-1][own], max_updates=9) ** 2

    def gradient(function):
        return mx.grad(lambda *arrays: function(*arrays).sum(), (0, 1))

    everything = to_mlx((table, updates))
    mine = to_mlx((shard_of(table, group), updates[own]))
    of_table, of_updates = to_numpy(gradient(whole)(*everything))
    for function in (gradient(sharded), mx.compile(gradient(sharded))):
        found = function(*mine)
        assert_same(found[0], shard_of(of_table, group))
        assert_same(found[1], of_updates[own])
    (tangent,) = mx.jvp(whole, everything, everything)[1]
    assert_same(mx.jvp(sharded, mine, mine)[1][0], to_numpy(tangent)[own])
    found = mx.vmap(gradient(sharded))(*(mx.stack([a, 2 * a]) for a in mine))
    assert_same(found[0], shard_of(np.stack([of_table, 2 * of_table]), group, 1))


def a_sharded_embedding_trains_like_a_whole_one(group):
    """The step is compiled, and the ranks' batches differ in size."""
    table = RNG.normal(size=(12, 2)).astype(np.float32)
    model, optimizer = nn.Module(), optimizers.SGD(0.01)
    model.shard = to_mlx(shard_of(table, group))
    optimizer.init(model.parameters())

    def loss(ids):
        return (sharded_get(model.shard, ids, max_updates=3) ** 2).sum() / 2

    def step(ids):
        optimizer.update(model, nn.value_and_grad(model, loss)(ids)[1])

    state = [model.state, optimizer.state]
    step = mx.compile(step, inputs=state, outputs=state)
    for _ in range(5):
        batches = [RNG.integers(0, 12, n) for n in RNG.integers(0, 4, group.size())]
        step(to_mlx(batches[group.rank()]))
        mx.eval(state)
        reads = np.bincount(np.concatenate(batches), minlength=12)
        table -= 0.01 * reads[:, None] * table
    np.testing.assert_allclose(to_numpy(model.shard), shard_of(table, group), rtol=1e-5)
