"""The check of `mode="raise"`, which evaluates the extremes of each index array."""

import functools

import mlx.core as mx

from .._core.evaluate import evaluate
from .._core.options import Options
from .._core.types import StreamOrDevice
from .._ext import IndexedNewAxis
from .parser import ParsedIndex, axes_of


def check_bounds(
    index: ParsedIndex, shape: tuple[int, ...], options: Options, *, wraps: bool = True
) -> None:
    """Raises IndexError for an index out of range, unless a condition skips it.

    `index` must have no Mask. With `wraps`, a negative index counts from the end.
    """
    op, stream = options.op, options.stream
    on_axes = [entry for entry in index.entries if axes_of(entry)]
    arrays = {
        axis: entry for axis, entry in enumerate(on_axes) if isinstance(entry, mx.array)
    }
    new_axes = [e.indices for e in index.entries if isinstance(e, IndexedNewAxis)]
    inputs = [*arrays.values(), *index.conditions, *new_axes]
    if not arrays or any(array.size == 0 for array in inputs):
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
    """Whether each index has an update that is not skipped, or None if all have."""
    if not index.conditions:
        return None
    both = functools.partial(mx.logical_and, stream=stream)
    used = functools.reduce(both, index.conditions)
    trailing = range(-min(used.ndim, index.trailing_dims), 0)
    return mx.any(used, tuple(trailing), stream=stream)


def _extremes(
    array: mx.array, used: mx.array | None, stream: StreamOrDevice
) -> tuple[mx.array, mx.array]:
    """The least and greatest index in use. If none is, the first is the greater."""
    for_min = for_max = array
    if used is not None:
        least = mx.array(mx.iinfo(array.dtype).min, array.dtype)
        greatest = mx.bitwise_invert(least, stream=stream)
        for_min = mx.where(used, array, greatest, stream=stream)
        for_max = mx.where(used, array, least, stream=stream)
    return mx.min(for_min, stream=stream), mx.max(for_max, stream=stream)
