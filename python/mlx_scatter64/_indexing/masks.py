"""Rids an index of its boolean masks.

To NumPy, a mask is the arrays of its true positions, whose count is the last of
the index dimensions. If nothing depends on that count, the mask can instead be a
condition on whole axes, and need not be evaluated.
"""

from typing import cast

import mlx.core as mx

from .. import _ext
from .._core.convert import MAX_LENGTH
from .._core.evaluate import evaluate
from .._core.float64 import rearranged
from .._core.memory import check_memory
from .._core.shapes import with_new_axes
from .._core.types import StreamOrDevice
from .parser import NEW_AXIS, WHOLE, Entry, Mask, ParsedIndex, axes_of, sliced_dims


def check_masks(op: str, index: ParsedIndex, shape: tuple[int, ...]) -> None:
    axis = 0
    for entry in index.entries:
        sizes = shape[axis : axis + axes_of(entry)]
        if isinstance(entry, Mask) and entry.array.shape != sizes:
            raise IndexError(
                f"[{op}] A mask of shape {entry.array.shape} does not match an array "
                f"of shape {shape} from axis {axis} on. Give it shape {sizes}."
            )
        axis += len(sizes)


def can_stay_lazy(index: ParsedIndex, updates: mx.array) -> bool:
    """Whether the index has one mask, and all else broadcasts along its count."""
    count_axis = -1 - index.trailing_dims
    arrays = [entry for entry in index.entries if isinstance(entry, mx.array)]
    return (
        sum(isinstance(entry, Mask) for entry in index.entries) == 1
        and all(_size_at(array, -1) == 1 for array in arrays)
        and all(_size_at(a, count_axis) == 1 for a in (updates, *index.conditions))
    )


def _size_at(array: mx.array, axis: int) -> int:
    return array.shape[axis] if array.ndim >= -axis else 1


def mask_to_condition(
    op: str, index: ParsedIndex, updates: mx.array, stream: StreamOrDevice
) -> mx.array:
    """Changes `index`, and returns the updates with room for the mask's axes."""
    entries = index.entries
    place, mask = next(
        (i, entry.array) for i, entry in enumerate(entries) if isinstance(entry, Mask)
    )
    after = sliced_dims(entries[place:])
    reach = max(array.ndim for array in (updates, *index.conditions))
    reaches_count = reach > index.trailing_dims

    entries[place : place + 1] = [WHOLE] * mask.ndim
    # The count stays a dimension, of size 1, so that shapes are still checked.
    if any(isinstance(entry, mx.array) and entry.ndim for entry in entries):
        index.is_shape_bound = True
    elif reaches_count:
        entries.insert(place if index.index_dim else 0, NEW_AXIS)

    def around_mask(array: mx.array) -> mx.array:
        if array.ndim <= after:
            return array
        return with_new_axes(array, -after - 1, mask.ndim, stream)

    on_selection = with_new_axes(mask, -1, after, stream)
    index.conditions = [*map(around_mask, index.conditions), on_selection]
    return rearranged(op, around_mask, [updates], updates.dtype, stream)


def masks_to_arrays(op: str, index: ParsedIndex, stream: StreamOrDevice) -> None:
    """Changes `index`. This evaluates its masks."""
    entries = index.entries
    if sum(isinstance(entry, Mask | mx.array) for entry in entries) == 1:
        index.is_unique = True
    index.is_shape_bound = True
    index.entries = []
    for entry in entries:
        if isinstance(entry, Mask):
            index.entries += _positions(op, entry.array, stream)
        else:
            index.entries.append(entry)


def _positions(op: str, mask: mx.array, stream: StreamOrDevice) -> list[Entry]:
    """NumPy's `nonzero`. Only the count leaves the stream."""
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
    unfilled = mx.zeros(count, mx.int32, stream=stream)
    if mask.ndim == 0:
        return [(unfilled,)]
    ranks = mx.cumsum(mask, inclusive=False, stream=stream)
    ranks = mx.reshape(ranks, mask.shape, stream=stream)
    by_rank = _ext.Index([ranks], 0, [mask], False, True, False, True, False, False)
    return [
        _ext.scatter(op, unfilled, by_rank, along, _ext.Reduction.SET, stream)
        for along in coordinates(mask.shape, stream)
    ]


def coordinates(shape: tuple[int, ...], stream: StreamOrDevice) -> list[mx.array]:
    """For each axis, its positions in an array that broadcasts to `shape`."""
    return [
        with_new_axes(mx.arange(size, stream=stream), -1, len(shape) - axis - 1, stream)
        for axis, size in enumerate(shape)
    ]
