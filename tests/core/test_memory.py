"""A call that cannot fit in memory raises, rather than crash the process."""

import os
import sys
import textwrap
import tracemalloc
from pathlib import Path

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from bad_input import check_error
from mlx_versions import MLX
from programs import python

pytestmark = pytest.mark.cpu_only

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
def test_a_wrong_shape_raises_before_any_array_is_built(case):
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

# A thread takes 64 MiB of address space when it first runs. So the stream's thread runs
# first, and there are no workers, which may wake only after their call has ended.
s64.set_thread_limit(1)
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
        lambda: s64.scatter_elements(broadcast(2**40, 50 * MIB), [0], [1], 0, "mean"),
        lambda: s64.segment_argmax(*[broadcast(0, 20 * MIB)] * 2, 70 * MIB),
        lambda: s64.atomic_add(broadcast(2**40, 40 * MIB), broadcast(0, 40 * MIB), 1),
        lambda: s64.at(broadcast(1.0, 80 * MIB))[[0]].multiply(1, deterministic=True),
        lambda: s64.at(broadcast(0, 200 * MIB))[broadcast(True, 200 * MIB)].get(),
        lambda: s64.nonzero(broadcast(0, 200 * MIB)),
        lambda: s64.group(broadcast(0, 40 * MIB)),
        lambda: s64.lookup(*[broadcast(0, 40 * MIB)] * 2),
        lambda: s64.KeyTable.empty(capacity=40 * MIB),
        lambda: s64.KeyTable.empty().insert(broadcast(0, 40 * MIB)),
        lambda: s64.bincount(range(80 * MIB)),
        lambda: s64.segment_sum([[0] * 2**14] * 2**14, range(2**14)),
        lambda: [s64.segment_sum([n], [0], 40 * MIB) for n in range(TOGETHER)],
        lambda: s64.segment_mean([1], [0], 30 * MIB),
        lambda: s64.bincount(np.broadcast_to(1, 200 * MIB), length=2),
        in_place,
    ]:
        print(outcome(call), flush=True)
    """
    # Before 0.32.1, MLX itself crashes after an error during an evaluation.
    survives = MLX >= (0, 32, 1)
    calls = textwrap.dedent(calls).replace("TOGETHER", "3" if survives else "1")
    program = LIMITED.format(resource=resource, column=column) + calls
    done = python("-c", program, timeout=120)
    too_large = ["segment_sum", "scatter_elements", "segment_argmax", "atomic_add"]
    too_large += ["at.multiply", "at.get", "nonzero", "group", "lookup"]
    too_large += ["KeyTable.empty", "KeyTable.insert", "bincount", "segment_sum"]
    assert done.stdout.splitlines() == [
        *(f"ValueError [{op}] True" for op in too_large),
        # Each of the three fits by itself, so only their evaluation can fail.
        "RuntimeError [Scatter64] True" if survives else "fits",
        *["fits"] * 3,
    ], done.stderr


@pytest.mark.skipif(
    sys.platform != "linux", reason="a Mac's allocator throws by itself"
)
def test_temporaries_of_mlx_are_counted():
    program = """
import resource, mlx.core as mx, mlx_scatter64 as s64
from mlx_scatter64 import torch_scatter as ts
resource.setrlimit(resource.RLIMIT_AS, (3_000_000 * 1024,) * 2)
ids = mx.array([0, 1, 1])
for call in [
    lambda: ts.gather_csr(mx.array([1.0, 2.0]), mx.array([0, 1, 400_000_000])),
    lambda: ts.segment_mean_coo(ids, ids, dim_size=85_000_000),
    lambda: mx.vmap(lambda k: s64.group(k, 2**18).first)(mx.zeros((2048, 3), mx.int64)),
]:
    try:
        mx.eval(call())
    except ValueError as error:
        print(str(error).split()[0], "memory" in str(error))
"""
    done = python("-c", program, timeout=120)
    wanted = [f"[{op}] True" for op in ("gather_csr", "segment_mean_coo", "group")]
    assert done.stdout.splitlines() == wanted, done.stderr


@pytest.mark.skipif(
    sys.platform != "linux", reason="a Mac's allocator throws by itself"
)
def test_no_function_takes_more_memory_than_it_checks_for():
    sweep = Path(__file__).with_name("memory_sweep.py")
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = python(sweep, "float32", "int64", "int8", env=env)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
