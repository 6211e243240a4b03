"""Finds the true elements of a mask, for `nonzero` and for masks in an index."""

import mlx.core as mx

from .. import _ext
from .._core.evaluate import evaluate
from .._core.memory import within_memory
from .._core.options import Options
from .._core.shapes import MAX_LENGTH
from .._ext import IndexedNewAxis
from .parser import Entry, Mask, ParsedIndex


def nonzero_coordinates(
    x: mx.array, size: int | None, fills: list[int], options: Options, remedy: str
) -> list[mx.array]:
    """One list for each axis. With no `size`, the count is evaluated and read back.

    `remedy` says what to do instead where that is not possible.
    """
    op, stream = options.op, _ext.checked_stream(options.op, options.stream)
    bitmap, count = _ext.mark_nonzero(op, x, stream)
    if size is None:
        need = "This call depends on how many elements are true"
        evaluate(op, [count], [x], need, remedy)
        size = int(count)
    lists = _ext.list_marked(op, bitmap, x.shape or (1,), size, fills, stream)
    return within_memory(op, lists, x)


def masks_to_arrays(index: ParsedIndex, options: Options) -> Options:
    """Changes `index`, and returns the options that then apply."""
    entries = index.entries
    index.entries = []
    for entry in entries:
        if isinstance(entry, Mask):
            index.entries += _entries_of(entry.array, options)
        else:
            index.entries.append(entry)
    is_only_array = sum(isinstance(entry, Mask | mx.array) for entry in entries) == 1
    return options._replace(
        unique_indices=options.unique_indices or is_only_array, has_fixed_shapes=True
    )


def _entries_of(mask: mx.array, options: Options) -> list[Entry]:
    if mask.size > MAX_LENGTH:
        raise ValueError(
            f"[{options.op}] A mask of shape {mask.shape} is past the limit of "
            f"{MAX_LENGTH} elements for finding its positions. Split the call, or use "
            "where=."
        )
    remedy = "pass the mask as where=, or use an update that broadcasts along it"
    arrays = nonzero_coordinates(mask, None, [0] * (mask.ndim or 1), options, remedy)
    return [*arrays] if mask.ndim else [IndexedNewAxis(*arrays)]
