"""The rules of MLX's `eval` on a Mac, which the simulator's `eval` must also follow.

MLX ends an evaluation on the stream of its first unevaluated array, and on a GPU
stream it rejects every float64 array in the list.
"""

from concurrent.futures import ThreadPoolExecutor

import mlx.core as mx
import pytest

import mlx_scatter64 as s64


def results(gpu):
    return [
        s64.scatter_add(mx.array([0], dtype), [0, 0], 2**40, stream=gpu)
        for dtype in (mx.int64, mx.float64)
    ]


@pytest.mark.parametrize("evaluate", [mx.eval, mx.async_eval])
@pytest.mark.parametrize("is_ready", [False, True])
def test_a_gpu_result_cannot_come_before_a_float64_one(gpu, evaluate, is_ready):
    integers, floats = results(gpu)
    if is_ready:
        mx.eval(floats)
    with pytest.raises(ValueError, match="float64 is not supported on the GPU"):
        evaluate(integers, floats)
    assert integers.item() == floats.item() == 2**41


@pytest.mark.parametrize("is_ready", [False, True])
def test_both_can_follow_an_unevaluated_cpu_array(gpu, is_ready):
    integers, floats = results(gpu)
    if is_ready:
        mx.eval(floats)
    mx.eval(mx.zeros(1, stream=mx.cpu), integers, floats)
    assert integers.item() == floats.item() == 2**41


def test_float64_can_come_first_only_until_it_is_evaluated(gpu):
    integers, floats = results(gpu)
    mx.eval(floats, integers)
    with pytest.raises(ValueError, match="float64 is not supported on the GPU"):
        mx.eval(floats, results(gpu)[0])


def test_async_eval_raises_inside_a_transform(gpu):
    def loss(x):
        y = s64.scatter_add(x, [0], 1, stream=gpu)
        mx.async_eval(y)
        return y.sum()

    with pytest.raises(ValueError, match=r"\[async_eval\] Not allowed"):
        mx.grad(loss)(mx.array([1.0]))


def test_the_stream_of_another_thread_raises(gpu):
    with ThreadPoolExecutor(1) as pool:
        foreign = pool.submit(mx.new_stream, gpu).result()
    result = s64.scatter_add(mx.array([0]), mx.array([0]), 1, stream=foreign)
    with pytest.raises(RuntimeError, match="no Stream"):
        mx.eval(result)
