"""What the GPU is asked to do. Plans need no data, so large sizes cost nothing."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from mlx_scatter64._ext import Addressing, metal_plan, strategy_of
from reference import (
    ENGINES,
    assert_same,
    call,
    check_random,
    expected,
    to_mlx,
    to_numpy,
)


def plan(method, shape, count, dtype=mx.int64):
    selection = s64.at(mx.zeros(shape, dtype))[mx.zeros(count, mx.int32)]
    # A GPU stream would refuse the largest of these.
    return metal_plan(getattr(selection, method)(1, stream=mx.cpu))


@pytest.mark.parametrize("method", ENGINES)
@pytest.mark.parametrize("slots", [1, 256, 1024, 2048, 4096, 2**16])
def test_a_million_updates_fill_the_gpu(method, slots):
    passes = plan(method, slots, 2**20).passes
    assert min(p.threadgroups for p in passes if p.items == 2**20) >= 64


@pytest.mark.parametrize("method", ENGINES)
def test_offsets_widen_only_when_sizes_need_it(method):
    # Bytes, as a result that no memory could hold is refused.
    assert not plan(method, (2**15, 2**15), 1, mx.int8).passes[-1].kernel.is_wide
    assert plan(method, (2**16, 2**15 + 1), 1, mx.int8).passes[-1].kernel.is_wide
    assert any(p.kernel.is_wide for p in plan(method, 4, (2**16, 2**15 + 1)).passes)


@pytest.mark.parametrize("method", ENGINES)
def test_few_updates_cost_little_beyond_the_copy(method):
    planned = plan(method, 2**24, 10)
    copy, *rest = (p.items for p in planned.passes)
    assert copy == 2**24 * 8 // 16
    assert max(rest) <= 40
    assert sum(planned.scratch_bytes) <= 640


@pytest.mark.parametrize(("size", "pieces"), [(4096, 256), (4094, 2047), (4095, 4095)])
def test_narrow_elements_are_copied_in_the_widest_pieces(size, pieces):
    result = s64.at(mx.zeros(size, mx.int8))[0].set(1)
    assert metal_plan(result).passes[0].items == pieces


@pytest.mark.parametrize(
    ("shape", "index", "options", "path"),
    [
        (999, mx.zeros(50, mx.int32), {}, Addressing.FLAT32),
        (999, mx.zeros((5, 10), mx.uint64), {}, Addressing.FLAT64),
        ((999, 64), mx.zeros(50, mx.int16), {"mode": "clip"}, Addressing.ROWS),
        ((999, 3), mx.zeros(50, mx.int32), {}, Addressing.FLAT32),
        ((999, 3), mx.zeros(50, mx.int16), {}, Addressing.WALK),
        (999, mx.zeros(50, mx.int32), {"mode": "clip"}, Addressing.WALK),
        ((9, 9), (mx.zeros(50, mx.int32),) * 2, {}, Addressing.WALK),
    ],
)
@pytest.mark.parametrize("method", ["add", "maximum", "set", "get"])
def test_ordinary_layouts_take_their_fastest_path(method, shape, index, options, path):
    result = call(method, mx.zeros(shape, mx.int64), index, 1, stream=mx.cpu, **options)
    kernel = metal_plan(result).passes[-1].kernel
    assert (kernel.addressing, kernel.is_wide) == (path, False)


@pytest.mark.parametrize("dtype", [mx.int8, mx.float16, mx.float32, mx.int64], ids=str)
def test_a_segment_op_fills_its_result(dtype):
    result = s64.segment_max(mx.ones(9, dtype), mx.arange(9), 1000, stream=mx.cpu)
    # This evaluates the inputs, so that the plan sees their real strides.
    strategy_of(result)
    assert metal_plan(result).passes[0].kernel.name == "repeat_element"


def test_rows_share_a_ticket():
    assert plan("set", (1000, 64), 5000).scratch_bytes == [4 * 1000]


def test_a_printed_plan_names_each_kernel():
    planned = plan("set", 1000, 5000)
    assert len(planned.passes) > 1
    assert all(p.kernel.name in str(planned) for p in planned.passes)


@pytest.mark.simulator
@pytest.mark.parametrize("method", ENGINES)
@pytest.mark.parametrize("max_threads", [32, 96, 192])
def test_pipelines_that_allow_fewer_threads(method, max_threads):
    import metalsim

    rng = np.random.default_rng(0)
    with metalsim.settings(max_threads=max_threads):
        for shape in [(50,), (5000,), (9, 70)]:
            for dtype in ("int64", "float64"):
                check_random(method, rng, shape, rng.integers(0, 9, 700), dtype)


@pytest.mark.simulator
@pytest.mark.parametrize(
    ("slots", "make_index", "most_per_update", "most_on_a_word"),
    [
        (2**16, lambda rng, n: rng.integers(0, 2**16, n), 2.0, 64),
        (256, lambda rng, n: rng.integers(0, 256, n), 0.1, 256),
        (1, lambda rng, n: np.zeros(n), 0.01, 2**20 / 512),
        (2**16, lambda rng, n: np.zeros(n), 0.01, 2**20 / 512),
        (2**16, lambda rng, n: np.arange(n) // 64, 0.15, 8),
        (
            2**20,
            lambda rng, n: rng.permutation(n)[rng.zipf(1.2, n) % n],
            1.1,
            2**20 / 25,
        ),
    ],
    ids=["uniform", "256 slots", "one slot", "one of many", "runs", "shuffled Zipf"],
)
def test_contention_strategies_save_device_atomics(
    slots, make_index, most_per_update, most_on_a_word
):
    import metalsim

    rng = np.random.default_rng(0)
    with metalsim.settings(schedule="forward"), metalsim.counters() as c:
        check_random("add", rng, (slots,), make_index(rng, 2**20).astype(np.int32))
    assert 0 < c.device_atomics <= most_per_update * 2**20
    assert c.hottest_address <= most_on_a_word
    assert c.dispatches == 2


@pytest.mark.simulator
@pytest.mark.parametrize("shape", [(2**13,), (256,), (2**7, 64)], ids=str)
def test_a_float64_sum_takes_few_dispatches_and_bytes(shape):
    import metalsim

    rng = np.random.default_rng(0)
    count = 2**17
    index = rng.integers(0, shape[0], count // np.prod(shape[1:], dtype=int))
    # Their signs vary, and their carries reach every word.
    updates = rng.normal(size=(index.size, *shape[1:]))
    updates *= 2.0 ** rng.integers(-70, 1, updates.shape)
    with metalsim.settings(schedule="forward"), metalsim.counters() as c:
        found = to_numpy(call("add", to_mlx(np.zeros(shape)), index, updates))
    np.testing.assert_allclose(found, expected("add", 0 * found, index, updates), 1e-6)
    assert c.dispatches <= 6
    assert c.device_bytes <= 90 * count


def ordered_plan(method, shape, index, **options):
    selection = s64.at(mx.zeros(shape, mx.complex64))[index]
    return metal_plan(getattr(selection, method)(1, stream=mx.cpu, **options))


@pytest.mark.parametrize("method", ["multiply", "maximum"])
@pytest.mark.parametrize("count", [2, 33, 257, 2**20 + 1])
@pytest.mark.parametrize("arrays", [1, 5, 12])
@pytest.mark.parametrize("row", [1, 3, 65])
def test_scratch_is_at_most_24_bytes_an_update_and_4_a_slot(row, arrays, count, method):
    index = (mx.zeros(count, mx.int32),) * arrays
    for where in (None, mx.ones(row, mx.bool_)):
        planned = ordered_plan(method, (2,) * arrays + (row,), index, where=where)
        scratch = sum(planned.scratch_bytes)
        # Each of a sort's two lists is rounded up to a whole tile.
        assert 0 < scratch <= (24 * count + 4 * 2**arrays) * row + 2 * 2**14


@pytest.mark.simulator
@pytest.mark.parametrize("method", ["add", "maximum"])
def test_a_million_updates_into_one_slot_have_no_serial_tail(method):
    import metalsim

    count = 2**20
    # Each beats all before it.
    updates = mx.arange(count, dtype=mx.float64, stream=mx.cpu)
    selection = s64.at(mx.array([0.0], mx.float64))[mx.zeros(count, mx.int32)]
    with metalsim.counters() as c:
        result = getattr(selection, method)(updates).item()
    assert result == (count - 1) * (count // 2 if method == "add" else 1)
    assert 0 < c.busiest_thread < 2000
    assert c.hottest_address < count / 32


@pytest.mark.gpu_only
@pytest.mark.races
def test_a_pass_that_reuses_scratch_waits_for_the_last_one_to_read_it(stream):
    """Older releases of MLX put no barrier between a read and a later write.

    Eight indices are merged in two passes. The second reads what the first wrote, and
    the next pass clears that same buffer, to hold the tickets of `set`.
    """
    rng = np.random.default_rng(0)
    x, index = np.zeros((2,) * 8, np.int64), tuple(rng.integers(0, 2, (8, 300)))
    updates = np.arange(300) << 40
    result = call("set", *to_mlx((x, index, updates)))
    plan = metal_plan(result)
    merges = [p for p in plan.passes if "merge_indices" in p.kernel.name]
    assert len(merges) == len(plan.scratch_bytes) == 2
    assert_same(result, expected("set", x, index, updates))
