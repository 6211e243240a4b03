"""`mode="raise"`."""

import functools

import mlx.core as mx

from .._core.evaluate import evaluate
from .._core.types import StreamOrDevice
from .parser import ParsedIndex


def check_bounds(
    op: str,
    index: ParsedIndex,
    shape: tuple[int, ...],
    stream: StreamOrDevice,
    *,
    wraps: bool = True,
) -> None:
    """For an index with no Mask. What its conditions rule out is not checked.

    `wraps` says whether a negative index counts from the end.
    """
    on_axes = [entry for entry in index.entries if not isinstance(entry, tuple)]
    arrays = {
        axis: entry for axis, entry in enumerate(on_axes) if isinstance(entry, mx.array)
    }
    new_axes = [entry[0] for entry in index.entries if isinstance(entry, tuple)]
    inputs = [*arrays.values(), *index.conditions, *new_axes]
    if not arrays or any(isinstance(a, mx.array) and a.size == 0 for a in inputs):
        return
    used = _used_positions(index, stream)
    extremes = {axis: _extremes(array, used, stream) for axis, array in arrays.items()}
    evaluate(
        op,
        [extreme for pair in extremes.values() for extreme in pair],
        "mode='raise' needs the values of the indices",
        "use mode='drop' or mode='clip'",
    )
    for axis, pair in extremes.items():
        lowest, highest = map(int, pair)
        size = shape[axis]
        is_low = lowest < -size * wraps
        if lowest <= highest and (is_low or highest >= size):
            raise IndexError(
                f"[{op}] Index {lowest if is_low else highest} is out of range "
                f"for axis {axis} of size {size}. Correct it, or use mode='drop' or "
                "mode='clip'."
            )


def _used_positions(index: ParsedIndex, stream: StreamOrDevice) -> mx.array | None:
    """The conditions, reduced to broadcast with the index arrays."""
    if not index.conditions:
        return None
    both = functools.partial(mx.logical_and, stream=stream)
    used = functools.reduce(both, index.conditions)
    trailing = range(-min(used.ndim, index.trailing_dims), 0)
    return mx.any(used, tuple(trailing), stream=stream)


def _extremes(
    array: mx.array, used: mx.array | None, stream: StreamOrDevice
) -> tuple[mx.array, mx.array]:
    """The least and greatest index in use. They cross if none is."""
    for_min = for_max = array
    if used is not None:
        least = mx.array(mx.iinfo(array.dtype).min, array.dtype)
        greatest = mx.bitwise_invert(least, stream=stream)
        for_min = mx.where(used, array, greatest, stream=stream)
        for_max = mx.where(used, array, least, stream=stream)
    return mx.min(for_min, stream=stream), mx.max(for_max, stream=stream)
