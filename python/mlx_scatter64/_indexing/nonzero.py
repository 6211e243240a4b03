"""Replaces the boolean masks of an index by the positions of their true elements.

The number of those is part of a shape, so each mask has to be evaluated.
"""

from collections.abc import Callable
from typing import cast

import mlx.core as mx

from .._core.evaluate import evaluate
from .._core.memory import check_memory
from .._core.options import Options
from .._core.shapes import MAX_LENGTH, coordinates
from .._ext import IndexedNewAxis, Reduction
from .parser import Entry, Mask, ParsedIndex

# `scatter` of _dispatch/calls.py. It is passed in, since that module imports this one.
_Scatter = Callable[[Reduction, mx.array, object, object, Options, object], mx.array]


def masks_to_arrays(index: ParsedIndex, options: Options, scatter: _Scatter) -> Options:
    """Changes `index`, and returns the options that then apply."""
    entries = index.entries
    index.entries = []
    for entry in entries:
        if isinstance(entry, Mask):
            index.entries += _nonzero(entry.array, options, scatter)
        else:
            index.entries.append(entry)
    is_only_array = sum(isinstance(entry, Mask | mx.array) for entry in entries) == 1
    return options._replace(
        unique_indices=options.unique_indices or is_only_array, has_fixed_shapes=True
    )


def _nonzero(mask: mx.array, options: Options, scatter: _Scatter) -> list[Entry]:
    """NumPy's `nonzero`, on the call's stream. Only the count is read back."""
    op, stream = options.op, options.stream
    if mask.size > MAX_LENGTH:
        raise ValueError(
            f"[{op}] A mask of shape {mask.shape} is past the limit of {MAX_LENGTH} "
            "elements for finding its positions. Split the call, or use where=."
        )
    mask = mx.stop_gradient(mask, stream=stream)
    total = mx.sum(mask, stream=stream)
    evaluate(
        op,
        [total],
        "This call depends on how many elements of its mask are true",
        "pass the mask as where=, or use an update that broadcasts along it",
    )
    count = cast(int, total.item())
    # A rank for each element, and coordinates for each true one.
    words = mask.size + count * mask.ndim
    check_memory(op, f"Counting a mask of shape {mask.shape}", 4 * words)
    zeros = mx.zeros(count, mx.int32, stream=stream)
    if mask.ndim == 0:
        return [IndexedNewAxis(zeros)]
    # The true element with n true ones before it writes its coordinates to place n.
    ranks = mx.cumsum(mask, inclusive=False, stream=stream)
    ranks = mx.reshape(ranks, mask.shape, stream=stream)
    unique = Options(op, stream, unique_indices=True, has_fixed_shapes=True)
    return [
        scatter(Reduction.SET, zeros, ranks, along_axis, unique, mask)
        for along_axis in coordinates(mask.shape, stream)
    ]
