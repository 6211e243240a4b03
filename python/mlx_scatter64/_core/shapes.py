"""Helpers for shapes, which stay right under `mx.vmap`."""

import mlx.core as mx

from .types import StreamOrDevice

# The longest axis of an MLX array.
MAX_LENGTH = 2**31 - 1


def with_new_axes(
    array: mx.array, axis: int, count: int, stream: StreamOrDevice = None
) -> mx.array:
    """Like `mx.expand_dims`, but inserts `count` axes of size 1 at `axis`.

    It adds them one by one. Given several at once, MLX's vmap rule loses track of a
    batch that is not the first axis.
    """
    for _ in range(count):
        array = mx.expand_dims(array, axis, stream=stream)
    return array


def coordinates(shape: tuple[int, ...], stream: StreamOrDevice) -> list[mx.array]:
    """For each axis, the numbers 0, 1, 2, ... along it, to broadcast to `shape`."""
    return [
        with_new_axes(mx.arange(size, stream=stream), -1, len(shape) - axis - 1, stream)
        for axis, size in enumerate(shape)
    ]
