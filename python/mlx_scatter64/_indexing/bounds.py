"""The two options on an index's range that the extension leaves to Python.

`mode="raise"` evaluates the extremes of each index array. `wrap_negative_indices=False`
replaces the arrays with ones that have no negatives.
"""

import functools
from dataclasses import replace

import mlx.core as mx

from .._core import compat
from .._core.evaluate import evaluate
from .._core.options import Options
from .._core.types import StreamOrDevice
from .._ext import greatest, guarded
from .parser import Entry, ParsedIndex, axes_of

# From this size on, a pass over an array costs more than a call does.
_LARGE_SIZE = 2**16


def without_negatives(indices: mx.array, options: Options) -> mx.array:
    """Replaces each negative index: with 0 to clip it, or else to be past the end."""
    if options.mode == "clip":
        return mx.maximum(indices, 0, stream=options.stream)
    return as_unsigned(indices, options.stream)


def as_unsigned(indices: mx.array, stream: StreamOrDevice) -> mx.array:
    """A view in which a negative index is past the end of any axis."""
    if mx.issubdtype(indices.dtype, mx.unsignedinteger):
        return indices
    if indices.dtype == mx.int64:
        return indices.view(mx.uint64, stream=stream)
    return indices.astype(mx.int32, stream=stream).view(mx.uint32, stream=stream)


def unwrapped(index: ParsedIndex, options: Options) -> ParsedIndex:
    """A copy of `index` in which nothing but a slice counts from the end."""
    stream = options.stream

    def convert(entry: Entry) -> Entry:
        if isinstance(entry, int) and entry < 0:
            raise IndexError(
                f"[{options.op}] Index {entry} is out of range, as "
                "wrap_negative_indices is False. Correct it, or pass it as an array to "
                "have `mode` apply."
            )
        if not isinstance(entry, mx.array):
            return entry
        # MLX sends gradients through integers too, and its views have none.
        constant = mx.stop_gradient(guarded(entry, stream), stream=stream)
        return without_negatives(constant, options)

    return replace(index, entries=list(map(convert, index.entries)))


def check_bounds(index: ParsedIndex, shape: tuple[int, ...], options: Options) -> None:
    """Raises IndexError for an index out of range, unless a condition skips it.

    `index` must have no Mask.
    """
    op, stream = options.op, options.stream
    on_axes = [entry for entry in index.entries if axes_of(entry)]
    arrays = {
        axis: guarded(entry, stream)
        for axis, entry in enumerate(on_axes)
        if isinstance(entry, mx.array)
    }
    if not arrays or any(array.size == 0 for array in index.arrays):
        return
    if any(array.size >= _LARGE_SIZE for array in arrays.values()):
        # As unsigned, a negative index is the greatest. So for most calls, which have
        # none, one pass over each array is enough.
        highs = {
            axis: greatest(op, as_unsigned(array, stream), stream)
            for axis, array in arrays.items()
        }
        _evaluate(op, list(highs.values()), index)
        if all(int(value) < shape[axis] for axis, value in highs.items()):
            return
    used = _used_positions(index, stream)
    extremes = {axis: _extremes(array, used, stream) for axis, array in arrays.items()}
    _evaluate(op, [extreme for pair in extremes.values() for extreme in pair], index)
    for axis, pair in extremes.items():
        lowest, highest = map(int, pair)
        size = shape[axis]
        is_low = lowest < -size * options.wraps_negatives
        if lowest <= highest and (is_low or highest >= size):
            raise IndexError(
                f"[{op}] Index {lowest if is_low else highest} is out of range "
                f"for axis {axis} of size {size}. Correct it, or use mode='drop' or "
                "mode='clip'."
            )


def _evaluate(op: str, arrays: list[mx.array], index: ParsedIndex) -> None:
    need = "mode='raise' needs the values of the indices"
    evaluate(op, arrays, index.arrays, need, "use mode='drop' or mode='clip'")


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
        most = mx.bitwise_invert(least, stream=stream)
        for_min = compat.where(used, array, most, stream=stream)
        for_max = compat.where(used, array, least, stream=stream)
    return mx.min(for_min, stream=stream), mx.max(for_max, stream=stream)
