"""Works on float64 arrays on a GPU stream, where MLX's own ops reject them."""

from collections.abc import Callable
from functools import partial

import mlx.core as mx

from .. import _ext
from .options import Options


def needs_bits(dtype: mx.Dtype, options: Options) -> bool:
    """Whether MLX's ops on this stream can take the dtype only as its bits."""
    return (
        dtype == mx.float64
        and _ext.checked_stream(options.op, options.stream).device == mx.gpu
    )


def cast_and_move(
    move: Callable[..., mx.array],
    arrays: list[mx.array],
    dtype: mx.Dtype,
    options: Options,
) -> mx.array:
    """Casts `arrays` to `dtype`, and returns `move(*arrays)`.

    `move` may only move elements, as a reshape or a stack does. For float64 on the
    GPU, it is given the same bits as uint64.
    """
    op, stream = options.op, options.stream
    dtypes = {dtype, *[array.dtype for array in arrays]}
    if mx.float64 in dtypes:
        stream = _ext.checked_stream(op, stream)
        if stream.device == mx.gpu and dtype == mx.float64:
            bits = (_ext.float64_bits(op, array, stream) for array in arrays)
            return _ext.float64_of_bits(op, move(*bits))
        if stream.device == mx.gpu:
            raise ValueError(
                f"[{op}] MLX cannot cast float64 items on the GPU. Cast first, with "
                f"astype({dtype}, stream=mx.cpu)."
            )
    if len(dtypes) > 1:
        arrays = [array.astype(dtype, stream=stream) for array in arrays]
    return move(*arrays)


def cast(array: mx.array, dtype: mx.Dtype, options: Options) -> mx.array:
    return cast_and_move(lambda same: same, [array], dtype, options)


def reshape(array: mx.array, shape: tuple[int, ...], options: Options) -> mx.array:
    to_shape = partial(mx.reshape, shape=shape, stream=options.stream)
    return cast_and_move(to_shape, [array], array.dtype, options)


def reject_float64_on_gpu(dtype: mx.Dtype, options: Options) -> None:
    """For an op that needs MLX's own arithmetic."""
    op = options.op
    if needs_bits(dtype, options):
        raise ValueError(
            f"[{op}] The array is float64, which this op cannot take on the GPU. Pass "
            "stream=mx.cpu, or cast it with astype(mx.float32, stream=mx.cpu)."
        )


def signed_bits(floats: mx.array, options: Options) -> mx.array:
    """Real floats of any width, viewed as signed integers with no gradient."""
    stream = _ext.checked_stream(options.op, options.stream)
    if needs_bits(floats.dtype, options):
        floats = _ext.float64_bits(options.op, floats, stream)
    dtype = getattr(mx, f"int{8 * floats.itemsize}")
    return mx.stop_gradient(floats, stream=stream).view(dtype, stream=stream)
