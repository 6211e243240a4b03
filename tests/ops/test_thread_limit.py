"""`set_thread_limit` and `MLX_SCATTER64_THREADS`."""

import os
import sys

import numpy as np
import pytest

import mlx_scatter64 as s64
from programs import python

pytestmark = pytest.mark.cpu_only

PROGRAM = """
import os, signal
import mlx.core as mx, mlx_scatter64 as s64
mx.set_default_device(mx.cpu)

def threads():
    return len(os.listdir("/proc/self/task"))

def threads_started():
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
    program = "print(threads_started(), s64.set_thread_limit(4), threads_started())"
    assert run(program, "1").stdout == "0 1 3\n"


@on_linux
def test_the_limit_starts_as_the_cores_allowed():
    program = "print(s64.set_thread_limit(1) == len(os.sched_getaffinity(0)))"
    assert run(program, "").stdout == "True\n"


@on_linux
def test_a_forked_child_starts_its_own_threads():
    program = """
print(threads_started(), flush=True)
if os.fork() == 0:
    signal.alarm(60)
    print(threads_started(), flush=True)
    os._exit(0)
print(os.wait()[1], threads_started())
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
    usual = s64.set_thread_limit(2)
    with pytest.raises(error, match=rf"\[set_thread_limit\] .*{limit}.* 1 to 1024"):
        s64.set_thread_limit(limit)
    assert s64.set_thread_limit(np.int8(usual)) == 2
