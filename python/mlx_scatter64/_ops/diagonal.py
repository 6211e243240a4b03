"""Matrices that are zero but for one diagonal."""

import mlx.core as mx

from .._core.types import StreamOrDevice
from .._dispatch.calls import canonical_call
from .._ext import Reduction


def diagonal_matrix(
    op: str,
    shape: tuple[int, ...],
    k: int,
    values: mx.array,
    stream: StreamOrDevice = None,
) -> mx.array:
    row, column = max(-k, 0), max(k, 0)
    length = min(shape[0] - row, shape[1] - column)
    diagonal = range(row, row + length), range(column, column + length)
    zeros = mx.zeros(shape, values.dtype, stream=stream)
    return canonical_call(
        op, Reduction.SET, zeros, diagonal, values,
        unique_indices=True, stream=stream, is_shape_bound=True,
    )  # fmt: skip


def diag(a: mx.array, k: int = 0, *, stream: StreamOrDevice = None) -> mx.array:
    side = a.size + abs(k)
    return diagonal_matrix("diag", (side, side), k, a, stream)
