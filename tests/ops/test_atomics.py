"""The atomics give what a plain loop gives."""

import operator

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlx_scatter64 as s64
from mlx_scatter64._ext import Strategy, strategy_of
from reference import assert_same, selected_slots, to_mlx, to_numpy, values_for
from views import VIEWS

# Each atomic in Python, and the method to pass to `values_for`.
STEPS = {
    "add": (operator.add, "add"),
    "max": (max, "maximum"),
    "min": (min, "minimum"),
    "and": (operator.and_, "bitwise_and"),
    "or": (operator.or_, "bitwise_or"),
    "xor": (operator.xor, "add"),
    "xchg": (lambda _, value: value, "add"),
    "cas": (lambda _, value: value, "add"),
}
DTYPES = ["int32", "uint32", "int64", "uint64"]


def one_by_one(name, x, slots, expected, values):
    """The result and the old values, from a loop over the updates in order."""
    held, old = x.flatten().tolist(), []
    columns = (
        np.broadcast_to(a, slots.shape).flatten().tolist()
        for a in (slots, expected, values)
    )
    for slot, guess, value in zip(*columns, strict=True):
        old.append(held[slot] if slot >= 0 else 0)
        if slot >= 0 and (name != "cas" or old[-1] == guess):
            held[slot] = STEPS[name][0](held[slot], value)
    return [
        np.uint64([n % 2**64 for n in numbers]).astype(x.dtype).reshape(shape)
        for numbers, shape in [(held, x.shape), (old, slots.shape)]
    ]


def check(
    name, rng, shape, index, dtype, masked=False, mode="drop", view=VIEWS["contiguous"]
):
    """Compares a call with the loop, and returns a function that repeats the call."""
    slots = selected_slots(shape, index, mode)
    per_slot = max(slots.size // max(np.prod(shape), 1), 1)
    sides = [shape, slots.shape, slots.shape]
    x, expected, values = (
        values_for(STEPS[name][1], rng, s, dtype, per_slot) for s in sides
    )
    if name == "cas":
        # Few values, so that swaps happen. Two differ in their top bit alone.
        pool = values_for("add", rng, 3, dtype)
        pool[1] = pool[0] ^ (np.iinfo(dtype).min or np.iinfo(dtype).max // 2 + 1)
        x, expected, values = (np.asarray(rng.choice(pool, s)) for s in sides)
    mask = np.asarray(rng.random(slots.shape) < 0.8) if masked else None
    arrays = tuple(view(to_mlx(a)) for a in (x, expected, values))
    x, expected, values = to_numpy(arrays)

    def call():
        rest = arrays[1:] if name == "cas" else arrays[2:]
        return getattr(s64, f"atomic_{name}")(arrays[0], index, *rest, mask, mode=mode)

    slots = np.where(mask, slots, -1) if masked else slots
    for found, wanted in zip(
        call(), one_by_one(name, x, slots, expected, values), strict=True
    ):
        assert_same(found, wanted)
    assert_same(arrays[0], x)
    return call


def picks(rng, size, *shape):
    return rng.integers(-size - 1, size + 1, shape)


LAYOUTS = {
    "flat": lambda rng, n: ((5,), picks(rng, 5, n)),
    "rows": lambda rng, n: ((4, 3), picks(rng, 4, n)),
    "columns": lambda rng, n: ((3, 4), np.s_[::-1, picks(rng, 4, 2, n // 2)]),
    "apart": lambda rng, n: (
        (2, 3, 2),
        np.s_[picks(rng, 2, n), 1:, picks(rng, 2, 2, 1)],
    ),
    "five arrays": lambda rng, n: ((2,) * 5, tuple(rng.integers(-2, 2, (5, n)))),
    "slices": lambda rng, n: ((3, 4), np.s_[1, None, ::2]),
    "a mask": lambda rng, n: ((6, 2), rng.random(6) < 0.6),
    "a scalar": lambda rng, n: ((), ()),
    "no slots": lambda rng, n: ((0,), picks(rng, 0, n)),
}


@given(
    name=st.sampled_from(list(STEPS)),
    layout=st.sampled_from(list(LAYOUTS)),
    count=st.sampled_from([0, 1, 2, 33, 300]),
    dtype=st.sampled_from(DTYPES),
    masked=st.booleans(),
    mode=st.sampled_from(["drop", "clip"]),
    view=st.sampled_from(list(VIEWS)),
    seed=st.integers(0, 2**32),
)
def test_any_call(stream, name, layout, count, dtype, masked, mode, view, seed):
    rng = np.random.default_rng(seed)
    check(name, rng, *LAYOUTS[layout](rng, count), dtype, masked, mode, VIEWS[view])


@pytest.mark.quick(
    "atomic_add",
    "atomic_max",
    "atomic_min",
    "atomic_and",
    "atomic_or",
    "atomic_xor",
    "atomic_xchg",
    "atomic_cas",
    dtype="int64",
)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", STEPS)
def test_runs_that_cross_blocks(stream, name, dtype):
    rng = np.random.default_rng(0)
    lengths = [1, 15, 16, 17, 0, 463, 1024, 1600, 5, 40]
    index = rng.permutation(np.repeat(np.arange(10), lengths))
    check(name, rng, (9,), index, dtype)


@pytest.mark.parametrize("count", [16, 17, 512, 513, 1025, 2048, 2**18 + 513])
@pytest.mark.parametrize("name", ["add", "xchg"])
def test_one_slot_at_the_edge_of_each_size_of_block(stream, name, count):
    check(name, np.random.default_rng(0), (1,), np.zeros(count, int), "int64")


@pytest.mark.cpu_only
@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize(
    ("shape", "strategy"),
    [((1,), "PRIVATIZED"), ((30_000,), "PRIVATIZED"), ((3, 2000), "SLICED")],
)
def test_the_cpu_shares_even_one_slot_among_threads(name, shape, strategy):
    rng = np.random.default_rng(0)
    index = np.s_[..., picks(rng, shape[-1], 2**18 // np.prod(shape[:-1], dtype=int))]
    with mx.stream(mx.cpu):
        call = check(name, rng, shape, index, "int64")
        is_serial = (name, strategy) == ("cas", "PRIVATIZED")
        assert strategy_of(call()[0]) == Strategy["SERIAL" if is_serial else strategy]


@pytest.mark.cpu_only
def test_the_cpus_pieces_keep_row_major_order_across_index_dimensions():
    rng = np.random.default_rng(0)
    index = rng.integers(0, 2, (5, 1)), picks(rng, 9, 2**16)
    with mx.stream(mx.cpu):
        call = check("add", rng, (2, 9), index, "int64")
        assert strategy_of(call()[0]) == Strategy.PRIVATIZED


@pytest.mark.simulator
@pytest.mark.parametrize("name", [name for name in STEPS if name != "cas"])
def test_the_updates_of_one_slot_are_shared_among_gpu_threads(name):
    import metalsim

    arrays = mx.zeros(1, mx.int64), mx.zeros(2**15, mx.int32), 1
    with metalsim.counters() as c:
        mx.eval(getattr(s64, f"atomic_{name}")(*arrays, stream=mx.gpu))
    assert 0 < c.busiest_thread < 400


def test_ranks_within_buckets(stream):
    counts, ranks = s64.atomic_add(mx.zeros(3, mx.int32), [2, 0, 2, 2, 0], 1)
    assert (counts.tolist(), ranks.tolist()) == ([2, 0, 3], [0, 0, 1, 2, 1])


@pytest.mark.parametrize("kept", [0, 1])
def test_either_output_can_be_used_without_the_other(stream, kept):
    x = mx.zeros(2, mx.int64)
    for _ in range(3):
        x = s64.atomic_add(x, [1, 1], 2**40)[0]
    found = s64.atomic_add(x, [1, 1], 2**40)[kept]
    del x
    assert found.tolist() == [[0, 8 * 2**40], [6 * 2**40, 7 * 2**40]][kept]


def test_expected_is_cast_and_broadcast(stream):
    x = mx.array([[1, 2], [1, 3]], mx.uint64)
    result, old = s64.atomic_cas(x, [0, 1, 1], mx.array([[[1.0, 3.0]]]), 2**63)
    assert result.tolist() == [[2**63, 2], [2**63, 2**63]]
    assert old.tolist() == [[1, 2], [1, 3], [2**63, 2**63]]
