"""The stream alone decides where a scatter runs."""

import mlx.core as mx
import pytest

import mlx_scatter64 as s64
from programs import python

WANTED = [0, 9, 0, 10, 11, 0, 0, 12]


def arguments():
    return mx.zeros(8, mx.int64), mx.array([1, 3, 4, 7]), mx.array([9, 10, 11, 12])


def dispatches(**options):
    import metalsim

    with metalsim.counters() as c:
        assert s64.scatter_add(*arguments(), **options).tolist() == WANTED
    return c.dispatches


def test_stock_mlx_refuses_what_we_run(gpu):
    x, index, updates = arguments()
    with mx.stream(gpu):
        with pytest.raises(ValueError, match="GPU scatter does not yet support int64"):
            x.at[index].add(updates)
        with pytest.raises(ValueError, match="Does not support int64"):
            mx.eval(mx.put_along_axis(x, index, updates, 0))
        assert s64.at(x)[index].add(updates).tolist() == WANTED


def test_results_cross_between_devices(gpu):
    x, index, updates = arguments()
    for device in (gpu, mx.cpu, gpu, mx.cpu):
        x = s64.scatter_add(x, index, updates, stream=device)
    assert x.tolist() == [4 * value for value in WANTED]


@pytest.mark.simulator
def test_the_gpu_is_used_unless_the_cpu_is_asked_for():
    assert dispatches() > 0
    assert dispatches(stream=mx.cpu) == 0
    with mx.stream(mx.cpu):
        assert dispatches() == 0
        assert dispatches(stream=mx.gpu) > 0
    mx.set_default_device(mx.cpu)
    try:
        assert dispatches() == 0
    finally:
        mx.set_default_device(mx.gpu)


NO_METAL = """
import mlx.core as mx, mlx_scatter64 as s64
x = s64.at(mx.zeros(1, mx.int64))[mx.array([0])]
assert x.add(3, stream=mx.cpu).tolist() == [3]
x.add(3, stream={})
"""
# The simulator's GPU under the build for Linux stands for MLX's CUDA backend.
FOREIGN_GPU = "import sys, metalsim; metalsim.install(); sys.meta_path.pop(0)"


@pytest.mark.simulator
@pytest.mark.parametrize(
    "program",
    [NO_METAL.format("mx.gpu"), FOREIGN_GPU + NO_METAL.format(None)],
    ids=["no-gpu", "foreign-gpu"],
)
def test_a_gpu_stream_without_metal_is_refused(program):
    done = python("-c", program)
    last_line = done.stderr.splitlines()[-1]
    assert last_line.startswith("ValueError: [at.add] A GPU stream needs Metal")
    assert "stream=mx.cpu" in last_line
