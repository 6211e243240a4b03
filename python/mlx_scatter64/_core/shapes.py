"""Changes of shape that stay right under `mx.vmap`."""

import mlx.core as mx

from .types import StreamOrDevice


def with_new_axes(
    array: mx.array, axis: int, count: int, stream: StreamOrDevice = None
) -> mx.array:
    """With `count` axes of size 1 at `axis`, which is as for `mx.expand_dims`.

    Given several at once, MLX loses track of a batch that is not the first axis.
    """
    for _ in range(count):
        array = mx.expand_dims(array, axis, stream=stream)
    return array
