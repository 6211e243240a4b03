"""Recognises the calls that MLX rejects because its GPU scatter lacks their dtype."""

import re
from collections.abc import Container

import mlx.core as mx

from ... import _ext
from ..._core.types import StreamOrDevice

_DTYPE_ERROR = re.compile("GPU scatter does not yet support|float64 is not supported")


def is_dtype_error(error: Exception) -> bool:
    """Whether MLX raised `error` over a dtype, while it built the graph."""
    return bool(_DTYPE_ERROR.search(str(error)))


def will_fail_on_metal(
    op: str, result: mx.array, dtypes: Container[mx.Dtype], stream: StreamOrDevice
) -> bool:
    """For an op that MLX builds without an error, but cannot evaluate on the GPU.

    That error would come too late to catch, so we predict it from the unsupported
    `dtypes` and the stream.
    """
    return result.dtype in dtypes and result.size > 0 and is_on_metal(op, stream)


def is_on_metal(op: str, stream: StreamOrDevice) -> bool:
    return mx.metal.is_available() and _ext.checked_stream(op, stream).device == mx.gpu
