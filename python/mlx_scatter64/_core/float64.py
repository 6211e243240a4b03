"""Gets float64 arrays past MLX, whose ops refuse them on a GPU stream."""

from collections.abc import Callable

import mlx.core as mx

from .. import _ext
from .types import StreamOrDevice


def rearranged(
    op: str,
    function: Callable[..., mx.array],
    arrays: list[mx.array],
    dtype: mx.Dtype,
    stream: StreamOrDevice,
) -> mx.array:
    """Casts `arrays` to `dtype` and applies `function`, which only moves elements."""
    dtypes = {dtype, *[array.dtype for array in arrays]}
    if mx.float64 in dtypes:
        on = _ext.checked_stream(op, stream)
        if on.device == mx.gpu and dtype == mx.float64:
            bits = (_ext.float64_bits(op, array, on) for array in arrays)
            return _ext.float64_of_bits(op, function(*bits))
        if on.device == mx.gpu:
            raise ValueError(
                f"[{op}] MLX cannot cast float64 items on the GPU. Cast first, with "
                f"astype({dtype}, stream=mx.cpu)."
            )
    if len(dtypes) > 1:
        arrays = [array.astype(dtype, stream=stream) for array in arrays]
    return function(*arrays)


def cast(op: str, array: mx.array, dtype: mx.Dtype, stream: StreamOrDevice) -> mx.array:
    return rearranged(op, lambda same: same, [array], dtype, stream)


def signed_bits(op: str, floats: mx.array, stream: StreamOrDevice) -> mx.array:
    """Real floats of any width, viewed as signed integers with no gradient."""
    on = _ext.checked_stream(op, stream)
    if floats.dtype == mx.float64 and on.device == mx.gpu:
        floats = _ext.float64_bits(op, floats, on)
    dtype = getattr(mx, f"int{8 * floats.itemsize}")
    return mx.stop_gradient(floats, stream=on).view(dtype, stream=on)
