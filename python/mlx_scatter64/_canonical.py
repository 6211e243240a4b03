"""The one route from every public call to the primitive."""

import math
import numbers
from typing import get_args

import mlx.core as mx

from . import _ext
from ._index import ParsedIndex, parse_index
from ._messages import describe
from ._types import Mode, StreamOrDevice

_MODES = get_args(Mode)
_STREAM_TYPES = get_args(StreamOrDevice)


def checked_operand(op: str, x: object) -> mx.array:
    if not isinstance(x, mx.array):
        raise TypeError(
            f"[{op}] Cannot scatter into {describe(x)}. Convert it with mx.array."
        )
    if x.dtype != mx.int64 and x.dtype != mx.uint64:
        raise TypeError(
            f"[{op}] The array must be int64 or uint64, not {x.dtype}. "
            "Cast it with astype, or use MLX's own x.at[...]."
        )
    return x


def canonical_scatter(
    op: str,
    reduction: _ext.Reduction,
    operand: mx.array,
    index: object,
    updates: object,
    mode: Mode,
    stream: StreamOrDevice,
) -> mx.array:
    """Scatter into a checked operand. `op` is the name that errors begin with."""
    if not isinstance(mode, str) or mode not in _MODES:
        raise ValueError(
            f"[{op}] Unknown mode: {describe(mode)}. Use 'drop', 'clip' or 'raise'."
        )
    if not isinstance(stream, _STREAM_TYPES):
        raise TypeError(
            f"[{op}] Cannot use {describe(stream)} as a stream. "
            "Pass mx.cpu, mx.gpu, an mx.Stream or None."
        )
    parsed = parse_index(op, index, operand.shape)
    result = _ext.scatter(
        op,
        operand,
        parsed.arrays,
        _updates_array(op, updates, operand.dtype),
        reduction,
        mode == "clip",
        parsed.axes,
        parsed.index_dim,
        stream,
    )
    if mode == "raise":
        _check_bounds(op, parsed, operand.shape, stream)
    return result


def _updates_array(op: str, updates: object, dtype: mx.Dtype) -> mx.array:
    if isinstance(updates, mx.array):
        return updates
    if isinstance(updates, numbers.Integral) or (
        isinstance(updates, float) and math.isfinite(updates)
    ):
        value = int(updates)
        lowest = -(2**63) if dtype == mx.int64 else 0
        if lowest <= value < lowest + 2**64:
            # MLX reads a Python int as int64, and then keeps its bits.
            return mx.array(value - 2**64 if value >= 2**63 else value, dtype)
    elif not isinstance(updates, float):
        raise TypeError(
            f"[{op}] Cannot use {describe(updates)} as updates. "
            "Pass an mx.array, an int or a float."
        )
    limits = mx.iinfo(dtype)
    raise ValueError(
        f"[{op}] The update, {describe(updates)}, does not fit in {dtype}. "
        f"Pass a value from {limits.min} to {limits.max}."
    )


def _check_bounds(
    op: str, parsed: ParsedIndex, shape: tuple[int, ...], stream: StreamOrDevice
) -> None:
    extremes = [
        (axis, extreme(array, stream=stream))
        for axis, array in zip(parsed.axes, parsed.arrays, strict=True)
        if array.size
        for extreme in (mx.min, mx.max)
    ]
    try:
        mx.eval([extreme for _, extreme in extremes])
    except ValueError as error:
        raise ValueError(
            f"[{op}] mode='raise' could not evaluate the indices: {error} "
            "Inside mx.compile or mx.vmap, use mode='drop' or mode='clip'."
        ) from error
    for axis, extreme in extremes:
        value = int(extreme)
        if not -shape[axis] <= value < shape[axis]:
            raise IndexError(
                f"[{op}] Index {value} is out of range for axis {axis} of size "
                f"{shape[axis]}. Correct it, or use mode='drop' or mode='clip'."
            )
