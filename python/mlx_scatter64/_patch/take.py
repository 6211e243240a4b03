"""`take` and `take_along_axis` on this package's gather. Both patches use them.

Each is given the arguments that MLX's own op has accepted.
"""

import mlx.core as mx

from .._core.options import Options
from .._dispatch.calls import gather
from .._indexing.parser import WHOLE, along_axis


def take(
    a: mx.array, indices: mx.array, axis: int | None, options: Options
) -> mx.array:
    if axis is None:
        a, axis = mx.reshape(a, (-1,), stream=options.stream), 0
    return gather(a, (*[WHOLE] * (axis % a.ndim), indices), 0, options)


def take_along_axis(
    a: mx.array, indices: mx.array, axis: int | None, options: Options
) -> mx.array:
    stream = options.stream
    if axis is None:
        a, axis = mx.reshape(a, (-1,), stream=stream), 0
    axis %= a.ndim
    # On the other axes, the two broadcast together.
    shape = [n if m == 1 else m for n, m in zip(indices.shape, a.shape, strict=True)]
    shape[axis] = indices.shape[axis]
    index = along_axis(mx.broadcast_to(indices, shape, stream=stream), axis)
    for other, length in enumerate(a.shape):
        if other != axis and length != shape[other]:
            index.entries[other] = 0
    return gather(a, index, 0, options._replace(has_fixed_shapes=True))
