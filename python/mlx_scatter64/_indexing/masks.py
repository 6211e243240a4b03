"""Handles a boolean mask in an index without evaluating it, where that is possible.

To NumPy, a mask stands for the positions of its true elements, and their count is one
dimension of the selection. If nothing else depends on that count, as in
`at(x)[mask].add(1)`, we take the mask's axes whole and skip the updates where it is
false. Other masks go to `nonzero`.
"""

import mlx.core as mx

from .._core.float64 import cast_and_move
from .._core.options import Options
from .._core.shapes import with_new_axes
from .parser import NEW_AXIS, WHOLE, Mask, ParsedIndex, axes_of, sliced_dims


def check_masks(index: ParsedIndex, shape: tuple[int, ...], options: Options) -> None:
    axis = 0
    for entry in index.entries:
        sizes = shape[axis : axis + axes_of(entry)]
        if isinstance(entry, Mask) and entry.array.shape != sizes:
            raise IndexError(
                f"[{options.op}] A mask of shape {entry.array.shape} does not match an "
                f"array of shape {shape} from axis {axis} on. Give it shape {sizes}."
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
    index: ParsedIndex, updates: mx.array, options: Options
) -> tuple[mx.array, Options]:
    """Changes `index`, and returns the updates and the options that then apply."""
    entries, stream = index.entries, options.stream
    place, mask = next(
        (i, entry.array) for i, entry in enumerate(entries) if isinstance(entry, Mask)
    )
    after = sliced_dims(entries[place:])
    most_dims = max(array.ndim for array in (updates, *index.conditions))
    has_count_dim = most_dims > index.trailing_dims

    entries[place : place + 1] = [WHOLE] * mask.ndim
    # The count stays a dimension, of size 1, so that shapes are still checked.
    if any(isinstance(entry, mx.array) and entry.ndim for entry in entries):
        options = options._replace(has_fixed_shapes=True)
    elif has_count_dim:
        entries.insert(place if index.index_dim else 0, NEW_AXIS)

    def with_mask_axes(array: mx.array) -> mx.array:
        if array.ndim <= after:
            return array
        return with_new_axes(array, -after - 1, mask.ndim, stream)

    on_selection = with_new_axes(mask, -1, after, stream)
    index.conditions = [*map(with_mask_axes, index.conditions), on_selection]
    return cast_and_move(with_mask_axes, [updates], updates.dtype, options), options
