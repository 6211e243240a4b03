"""Scratch stays in proportion, and what cannot fit is an error and not a crash."""

import sys
import textwrap
import tracemalloc

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from bad_input import check_error
from mlx_scatter64._ops import mean as _mean
from mlx_scatter64._ops import segments as _segments
from programs import python
from reference import assert_same, to_mlx, to_numpy, values_for

pytestmark = pytest.mark.one_schedule


def peak_bytes(function, *arguments):
    """Of the call, and of its result."""
    mx.eval([a for a in arguments if isinstance(a, mx.array)])
    mx.synchronize()
    mx.reset_peak_memory()
    before = mx.get_active_memory()
    result = function(*arguments)
    mx.eval(result)
    return mx.get_peak_memory() - before, result.nbytes


def peak_over_result(function, *arguments):
    peak, result = peak_bytes(function, *arguments)
    return peak / result


@pytest.mark.parametrize("dtype", ["int64", "uint64", "int32", "int8", "float16"])
@pytest.mark.parametrize("function", [s64.segment_mean, s64.segment_argmax])
def test_mostly_empty_segments_need_little_more_than_the_result(
    stream, function, dtype
):
    data = to_mlx(np.ones(1, dtype))
    # The rest is a byte for each segment.
    most = 1.1 + 1 / (8 if function is s64.segment_argmax else data.itemsize)
    size = 2**25 if stream == mx.cpu else 2**19
    assert 1 <= peak_over_result(function, data, [0], size) < most


@pytest.mark.parametrize("dtype", [mx.int64, mx.uint64], ids=str)
def test_a_mean_of_64_bits_needs_under_four_times_its_result(stream, dtype):
    size = 2**21 if stream == mx.cpu else 2**16
    data, ids = mx.ones(size // 4, dtype), mx.arange(size // 4)
    assert peak_over_result(s64.segment_mean, data, ids, size) < 4
    x = mx.ones(size, dtype)
    assert peak_over_result(s64.scatter_elements, x, [0], [1], 0, "mean") < 4


@pytest.mark.parametrize(
    "dtype", ["int64", "int32", "int8", "float16", "float32", "float64", "complex64"]
)
@pytest.mark.parametrize(("rows", "size"), [(2**16, 2**18), (2**18, 2**14)])
def test_the_memory_that_is_checked_covers_what_is_used(monkeypatch, dtype, rows, size):
    checked = []
    for module in (_mean, _segments):
        monkeypatch.setattr(module, "check_memory", lambda *a: checked.append(a[-1]))
    with mx.stream(mx.cpu):
        data, x = (mx.ones(n, getattr(mx, dtype)) for n in (rows, size))
        ids = mx.arange(rows) % size
        for function, *arguments in [
            (s64.segment_mean, data, ids, size),
            (s64.segment_argmax, data, ids, size),
            (s64.scatter_elements, x, ids, data, 0, "mean", False),
        ]:
            # The rest is private copies of a small result, which a call can do without.
            assert peak_bytes(function, *arguments)[0] <= checked.pop() + 2**19


@pytest.mark.parametrize("name", ["mean", "argmax", "argmin"])
@pytest.mark.parametrize("mode", ["drop", "clip"])
def test_leaving_out_empty_segments_changes_no_result(stream, name, mode):
    rng = np.random.default_rng(0)
    function, size = getattr(s64, f"segment_{name}"), 2**15
    for count, dtype in [
        (0, "int8"),
        (255, "int64"),
        (256, "float32"),
        (700, "uint16"),
    ]:
        data = values_for("maximum" if "arg" in name else "add", rng, (count, 2), dtype)
        ids = rng.integers(-2, 22, count)
        few = to_numpy(function(data, ids, 20, mode=mode))
        wanted = np.full((size, 2), -1 if "arg" in name else 0, few.dtype)
        wanted[:19], wanted[-1] = few[:19], few[-1]
        spread = np.where(ids < 19, ids, ids + size - 20)
        assert_same(function(data, spread, size, mode=mode), wanted)


def test_a_mean_of_more_than_2_to_the_31_terms():
    # The worst case for the estimate from the high words.
    count, value = (2**16 - 1, 2**16), 2**32 - 1
    index = mx.broadcast_to(mx.array([0]), (*count, 1), stream=mx.cpu)
    result = s64.scatter_nd([-1], index, 2**32 + value, "mean", stream=mx.cpu)
    terms = count[0] * count[1]
    assert result.item() == ((2**32 + value) * terms - 1) // (terms + 1)


def test_nor_any_gradient(stream):
    def loss(data):
        return s64.segment_mean(data, [5, 9, 5, -1], 2**16)[:7].sum()

    assert mx.grad(loss)(mx.ones(4)).tolist() == [0.5, 0, 0.5, 0]


X = mx.zeros(3, mx.int64)
HUGE = {
    "range": range(2**40, 2**40 + 2**30),
    "shared rows": [[0] * 2**15] * 2**15,
    "list of ranges": [range(2**29)] * 2,
    "broadcast": np.broadcast_to(np.arange(2**10), (2**21, 2**10)),
    "windows": np.lib.stride_tricks.sliding_window_view(np.arange(2**16), 2**15),
    "list of broadcasts": [np.broadcast_to(1, 2**30)] * 2,
}


@pytest.mark.parametrize("case", HUGE)
def test_a_wrong_shape_is_refused_before_anything_is_built(case):
    value = HUGE[case]
    tracemalloc.start()
    before = mx.get_active_memory()
    mx.reset_peak_memory()
    try:
        for op, call in [
            ("at.add", lambda: s64.at(X)[[0]].add(value)),
            ("at.add", lambda: s64.at(X)[[True, False, True]].add(1, where=value)),
            ("at.get", lambda: s64.at(X)[[0]].get(fill_value=value)),
            ("segment_sum", lambda: s64.segment_sum(value, [0])),
            ("bincount", lambda: s64.bincount([0], value)),
            ("scatter_nd", lambda: s64.scatter_nd(X, [[0]], value)),
            ("atomic_add", lambda: s64.atomic_add(X, [0], value)),
            ("atomic_add", lambda: s64.atomic_add(X, [0], 1, value)),
            ("atomic_cas", lambda: s64.atomic_cas(X, [0], value, 1)),
            ("distributed.scatter", lambda: s64.distributed.scatter(X, [0], value)),
        ]:
            check_error(call, ValueError, op, "of shape (")
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()
    assert mx.get_peak_memory() - before < 2**20


def test_an_axis_longer_than_mlx_allows():
    view = np.broadcast_to(0, 2**40)
    check_error(lambda: s64.bincount(view), ValueError, "bincount", str(2**40))


LIMITED = """
import resource, numpy as np, mlx.core as mx, mlx_scatter64 as s64
MIB = 2**20
def outcome(call):
    try:
        mx.synchronize()
        mx.clear_cache()
        mx.eval(call())
    except (ValueError, RuntimeError) as error:
        text = str(error)
        return f"{{type(error).__name__}} {{text.split()[0]}} {{'memory' in text}}"
    return "fits"

# Threads take address space too, so they are started first.
mx.eval(s64.bincount(mx.ones(2**20, mx.int32)))
pages = int(open("/proc/self/statm").read().split()[{column}])
limit = pages * resource.getpagesize() + 512 * MIB
resource.setrlimit(resource.{resource}, (limit, limit))
"""


@pytest.mark.skipif(
    sys.platform != "linux", reason="a Mac's allocator throws by itself"
)
@pytest.mark.parametrize(("resource", "column"), [("RLIMIT_AS", 0), ("RLIMIT_DATA", 5)])
def test_a_request_past_the_limit_of_the_process(resource, column):
    calls = """
    def broadcast(value, *shape):
        return mx.broadcast_to(mx.array(value), shape)

    def in_place():
        x = mx.zeros(40 * MIB, mx.int64)
        mx.eval(x)
        for _ in range(3):
            x = s64.at(x)[[0]].add(1)
        return x

    for call in [
        lambda: s64.segment_sum([1], [0], 80 * MIB),
        lambda: s64.scatter_elements(broadcast(2**40, 30 * MIB), [0], [1], 0, "mean"),
        lambda: s64.segment_argmax(*[broadcast(0, 20 * MIB)] * 2, 30 * MIB),
        lambda: s64.atomic_add(broadcast(2**40, 40 * MIB), broadcast(0, 40 * MIB), 1),
        lambda: s64.at(broadcast(1.0, 80 * MIB))[[0]].add(1, deterministic=True),
        lambda: s64.at(broadcast(0, 200 * MIB))[broadcast(False, 200 * MIB)].get(),
        lambda: s64.bincount(range(80 * MIB)),
        lambda: s64.segment_sum([[0] * 2**14] * 2**14, range(2**14)),
        lambda: [s64.segment_sum([n], [0], 40 * MIB) for n in range(3)],
        lambda: s64.segment_mean([1], [0], 40 * MIB),
        lambda: s64.bincount(np.broadcast_to(1, 200 * MIB), length=2),
        in_place,
    ]:
        print(outcome(call), flush=True)
    """
    program = LIMITED.format(resource=resource, column=column) + textwrap.dedent(calls)
    done = python("-c", program, timeout=120)
    refused = ["segment_sum", "scatter_elements", "segment_argmax", "atomic_add"]
    refused += ["at.add", "at.get", "bincount", "segment_sum"]
    assert done.stdout.splitlines() == [
        *(f"ValueError [{op}] True" for op in refused),
        # Each of the three fits by itself, so only their evaluation can fail.
        "RuntimeError [Scatter64] True",
        *["fits"] * 3,
    ], done.stderr
