"""Where MLX's Metal backend differs from its CPU code, which the simulator runs."""

import functools
import gc
import math
import resource
from pathlib import Path

import mlx.core as mx
import pytest

import metalsim
import mlx_scatter64 as s64
from peak_memory import peak_bytes
from views import VIEWS


@pytest.mark.parametrize("source", [mx.float32, mx.bfloat16, mx.complex64], ids=str)
@pytest.mark.parametrize("dtype", [mx.int8, mx.uint8, mx.int32, mx.uint64], ids=str)
@pytest.mark.parametrize("view", ["contiguous", "strided"])
def test_a_cast_to_an_integer_saturates(source, dtype, view):
    values = mx.array([2.75, -0.5, 2.0**70, -(2.0**70), math.inf, math.nan])
    least, most = mx.iinfo(dtype).min, mx.iinfo(dtype).max
    found = VIEWS[view](values.astype(source)).astype(dtype)
    assert found.tolist() == [2, 0, most, least, most, 0]


def test_an_op_rejects_an_unaligned_view():
    view = VIEWS["unaligned"](mx.array([1, 2]))
    assert view.reshape(2, 1).T.tolist() == [[1, 2]]
    with pytest.raises(RuntimeError, match=r"Negative is given .* misaligned"):
        mx.eval(-view)
    assert metalsim.take_fault()


def dispatches_of_a_write(read, finish):
    """1 if the write takes over the table's buffer, and 2 if it has to copy it."""
    table, index = mx.arange(8), mx.array([1, 1])
    mx.eval(table)
    value = read(table, index)
    finish(value)
    table = s64.at(table)[index].add(-value)
    del value
    with metalsim.counters() as c:
        mx.eval(table)
    return c.dispatches


@pytest.mark.parametrize(
    ("finish", "dispatches"),
    [(mx.eval, 1), (mx.async_eval, 2), (lambda _: None, 2)],
    ids=["completed", "committed", "encoded"],
)
def test_a_command_buffer_holds_its_inputs_until_it_completes(finish, dispatches):
    assert dispatches_of_a_write(mx.take, finish) == dispatches


def test_it_does_not_hold_a_buffer_that_was_donated():
    table, index = mx.arange(8), mx.array([1, 1])
    for _ in range(3):
        table = s64.at(table)[index].add(index)
    with metalsim.counters() as c:
        mx.eval(table)
    assert c.dispatches == 3


def test_only_a_few_command_buffers_are_in_flight():
    def rotated(x):
        for _ in range(2000):
            x = mx.concatenate([x[1:], x[:1]])
        return x

    gc.collect()
    peak, size = peak_bytes(rotated, mx.arange(2**10))
    assert 100 < peak / size < 300


@pytest.mark.parametrize("function", [s64.segment_var, s64.segment_log_softmax])
def test_the_memory_check_counts_the_scratch_that_a_command_buffer_holds(function):
    call = functools.partial(function, num_segments=2**17, deterministic=True)
    data, ids = mx.ones(2**17), mx.arange(2**17)
    # Or the garbage of earlier tests might be freed during a call.
    gc.collect()
    peak, _ = peak_bytes(call, data, ids)

    pages = int(Path("/proc/self/statm").read_text().split()[0])
    limits = resource.getrlimit(resource.RLIMIT_AS)
    too_little = pages * resource.getpagesize() + peak
    resource.setrlimit(resource.RLIMIT_AS, (too_little, limits[1]))
    try:
        with pytest.raises(ValueError, match="bytes of memory"):
            call(data, ids)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
