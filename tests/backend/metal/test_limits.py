"""A call that is past one of the GPU's limits raises when it is made."""

import mlx.core as mx
import pytest

import mlx_scatter64 as s64
from bad_input import huge

I = mx.array([0, 1])  # noqa: E741


def test_a_buffer_that_the_gpu_cannot_allocate(gpu):
    limit = mx.device_info(gpu)["max_buffer_length"]

    def selection(share, dtype, index=I):
        columns = int(share * limit / dtype.size) >> 16
        return s64.at(mx.zeros((2**16, columns), dtype))[index, index]

    assert selection(0.9, mx.int64).add(1, stream=gpu).dtype == mx.int64
    assert selection(0.9, mx.int64).multiply(2, stream=gpu).dtype == mx.int64
    many = mx.broadcast_to(I[:1], (2**16, limit >> 20))
    too_large = [
        lambda: selection(1.1, mx.int64).add(1, stream=gpu),
        # In these two the result fits, but the scratch for so many updates does not.
        lambda: selection(0.9, mx.int64, many).multiply(2, stream=gpu),
        lambda: selection(0.3, mx.int8, many).set(2, stream=gpu),
        lambda: s64.at(mx.zeros((1, 2**16), mx.int64))[huge(limit >> 18)].get(
            stream=gpu
        ),
    ]
    for call in too_large:
        with pytest.raises(ValueError, match=r"^\[at\.\w+\] .*limit.*Split"):
            call()


@pytest.mark.parametrize(
    ("method", "shape", "index", "count"),
    [
        ("multiply", (1,), lambda: huge(2**16, 2**15 + 1), 2**31 + 2**16),
        ("maximum", (1, 2**16), lambda: huge(2**16), 2**32),
    ],
)
def test_more_updates_than_the_gpu_can_order(gpu, method, shape, index, count):
    update = getattr(s64.at(mx.zeros(shape, mx.complex64))[index()], method)
    with pytest.raises(ValueError, match=rf"^\[at.{method}\] .* {count} up.*Split"):
        update(2, stream=gpu)
    assert update(2, stream=mx.cpu).shape == shape


def test_a_table_of_keys_that_the_gpu_cannot_allocate(gpu):
    rows = mx.device_info(gpu)["max_buffer_length"] // 8 + 1
    with pytest.raises(ValueError, match=r"^\[group\] .*limit.*Split"):
        s64.group(huge(min(rows, 2**31 - 1)), 1, stream=gpu)


def test_more_atomic_updates_than_the_gpu_can_order(gpu):
    index = mx.broadcast_to(mx.array(0), (2**16, 2**15 + 1))
    with pytest.raises(ValueError, match=r"^\[atomic_add\] .*limit.*Split"):
        s64.atomic_add(mx.zeros(1, mx.int32), index, 1, stream=gpu)
