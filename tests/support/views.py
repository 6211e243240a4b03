"""Ways to give an array another layout in memory. All keep its shape."""

import mlx.core as mx


def contiguous(a):
    return a


def transposed(a):
    return mx.contiguous(a.T).T


def strided(a):
    return mx.stack([mx.ones_like(a), a], axis=-1)[..., 1]


def backwards(a):
    flip = (slice(None, None, -1),) * a.ndim
    return mx.contiguous(a[flip])[flip]


def offset(a):
    return mx.concatenate([mx.ones(3, a.dtype), a.flatten()])[3:].reshape(a.shape)


def broadcast(a):
    return mx.broadcast_to(a[:1], a.shape) if a.ndim else a


def unaligned(a):
    """As when records are viewed in place behind a header of odd length."""
    if a.size == 0:
        return a
    raw = mx.concatenate([mx.ones(1, mx.uint8), a.flatten().view(mx.uint8)])
    return raw[1:].view(a.dtype).reshape(a.shape)


def on_any_dtype(view):
    def make(a):
        with mx.stream(mx.cpu if a.dtype == mx.float64 else mx.default_device()):
            return view(a)

    return make


VIEWS = {
    view.__name__: on_any_dtype(view)
    for view in (
        contiguous,
        transposed,
        strided,
        backwards,
        offset,
        broadcast,
        unaligned,
    )
}
