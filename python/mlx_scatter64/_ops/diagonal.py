"""Matrices that are zero except on one diagonal. Both patches use them."""

import mlx.core as mx

from .._core.options import checked_options
from .._core.types import StreamOrDevice
from .._dispatch.calls import scatter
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
    options = checked_options(
        op, stream=stream, unique_indices=True, has_fixed_shapes=True
    )
    return scatter(Reduction.SET, zeros, diagonal, values, options)


def diag(a: mx.array, k: int = 0, *, stream: StreamOrDevice = None) -> mx.array:
    side = a.size + abs(k)
    return diagonal_matrix("diag", (side, side), k, a, stream)
