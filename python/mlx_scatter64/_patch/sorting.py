"""A sort whose gradient works for 64-bit dtypes on the GPU. Both patches use it."""

import mlx.core as mx

from .._core.types import StreamOrDevice


def sort_by_gather(
    a: mx.array, axis: int | None = -1, *, stream: StreamOrDevice = None
) -> mx.array:
    """Like `mx.sort`, but as a gather, whose gradient is a scatter-add.

    The gradient of `mx.sort` is a scatter that assigns. For complex64, MLX's Metal
    backend rejects that, but accepts a scatter-add. For integers the MLX patch
    supplies the scatter-add too.
    """
    order = mx.stop_gradient(mx.argsort(a, axis, stream=stream), stream=stream)
    return mx.take_along_axis(a, order, axis, stream=stream)
