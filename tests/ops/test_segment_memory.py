"""Means and `argmax` need little more memory than their results."""

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from peak_memory import peak_bytes
from reference import assert_same, to_mlx, to_numpy, values_for


def peak_over_result(function, *arguments):
    peak, result = peak_bytes(function, *arguments)
    return peak / result


@pytest.mark.parametrize("dtype", ["int64", "uint64", "int32", "int8", "float16"])
@pytest.mark.parametrize("function", [s64.segment_mean, s64.segment_argmax])
def test_mostly_empty_segments_need_little_more_than_the_result(
    stream, function, dtype
):
    data = to_mlx(np.ones(1, dtype))
    # Besides the result, each segment takes one byte.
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


def test_leaving_out_empty_segments_changes_no_gradient(stream):
    def loss(data):
        return s64.segment_mean(data, [5, 9, 5, -1], 2**16)[:7].sum()

    assert mx.grad(loss)(mx.ones(4)).tolist() == [0.5, 0, 0.5, 0]
