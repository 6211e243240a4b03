"""The one index parser: from what stands in brackets to the canonical index.

Each item becomes a typed entry, the entries are matched to the operand's axes,
and the dimensions of the index arrays are placed. Masks are left for `_masks`.
"""

import numbers
import operator
from dataclasses import dataclass, field
from types import EllipsisType
from typing import Any, TypeAlias

import mlx.core as mx

from .._core.convert import SEQUENCES, Converter, is_bool, is_integer
from .._core.messages import describe
from .._core.types import StreamOrDevice

WHOLE = slice(None)
NEW_AXIS = (WHOLE,)
# For an axis whose coordinate is the position on the same axis of the indices.
PAIRED = None
# Before Python 3.12, only its length tells a buffer from an int.
_ARRAY_PROTOCOLS = (
    "__len__",
    "__array__",
    "__array_interface__",
    "__dlpack__",
    "__mlx_array__",
)


@dataclass(eq=False, slots=True)
class Mask:
    array: mx.array


# An entry in a tuple applies to a new axis of size 1.
Entry: TypeAlias = int | slice | mx.array | Mask | tuple[slice | mx.array] | None


@dataclass(slots=True)
class ParsedIndex:
    # One for each axis of the operand, except that a Mask covers its own.
    entries: list[Entry]
    # The sliced dimensions of the selection before those of the arrays.
    index_dim: int
    has_masks: bool = False
    # Broadcast to the selection, and false where nothing is to happen.
    conditions: list[mx.array] = field(default_factory=list)
    is_unique: bool = False
    # Whether it holds for the present shapes alone.
    is_shape_bound: bool = False

    @property
    def trailing_dims(self) -> int:
        """The sliced dimensions of the selection after those of the arrays."""
        return sliced_dims(self.entries) - self.index_dim


def sliced_dims(entries: list[Entry]) -> int:
    return sum(type(entry) is slice or entry is NEW_AXIS for entry in entries)


def axes_of(entry: Entry | EllipsisType) -> int:
    """How many of the operand's axes it covers."""
    if isinstance(entry, Mask):
        return entry.array.ndim
    return 0 if isinstance(entry, tuple | EllipsisType) else 1


def parse_index(
    op: str, index: object, operand: mx.array, stream: StreamOrDevice
) -> ParsedIndex:
    ndim = operand.ndim
    if ndim and isinstance(index, mx.array) and is_integer(index.dtype):
        return ParsedIndex([index] + [WHOLE] * (ndim - 1), 0)

    if isinstance(index, ParsedIndex):
        return ParsedIndex(list(index.entries), index.index_dim, index.has_masks)

    items = index if isinstance(index, tuple) else (index,)
    typed = [_entry(op, item, stream) for item in items]
    ellipses = sum(entry is ... for entry in typed)
    if ellipses > 1:
        raise IndexError(
            f"[{op}] An index can have one ellipsis, not {ellipses}. Write ':' for "
            "each axis of the others."
        )
    covered = sum(map(axes_of, typed))
    if covered > ndim:
        raise IndexError(
            f"[{op}] Too many indices: got {covered} for an array of shape "
            f"{operand.shape}. Pass at most {ndim}."
        )

    entries: list[Entry] = []
    # Beside an array, NumPy places an int as it does an array.
    places: list[int] = []
    index_dim = 0
    for place, entry in enumerate(typed if ellipses else [*typed, ...]):
        if entry is ...:
            entries += [WHOLE] * (ndim - covered)
            continue
        if isinstance(entry, int | mx.array | Mask):
            index_dim = index_dim if places else sliced_dims(entries)
            places.append(place)
        entries.append(entry)
    # Adjacent arrays stay in place, and separated ones go first.
    if places and places[-1] - places[0] >= len(places):
        index_dim = 0
    has_masks = any(isinstance(entry, Mask) for entry in entries)
    return ParsedIndex(entries, index_dim, has_masks)


def _entry(op: str, item: Any, stream: StreamOrDevice) -> Entry | EllipsisType:
    if item is None:
        return NEW_AXIS
    if item is ...:
        return ...
    if isinstance(item, slice):
        return _slice(op, item)
    if not is_bool(item) and not _is_array(item):
        return _int(op, item)
    array = Converter(op, "an index", None, stream).array(item)
    if array.dtype == mx.bool_:
        return Mask(array)
    if not is_integer(array.dtype):
        raise IndexError(
            f"[{op}] An index array must hold integers or bools, not "
            f"{getattr(item, 'dtype', array.dtype)}. Cast it to int64 with astype."
        )
    return array


def _is_array(item: object) -> bool:
    if isinstance(item, int | numbers.Number | str | bytes):
        return False
    return isinstance(item, SEQUENCES) or any(
        hasattr(item, name) for name in _ARRAY_PROTOCOLS
    )


def _int(op: str, item: Any) -> int:
    try:
        value = operator.index(item)
    except (TypeError, ValueError):
        raise TypeError(
            f"[{op}] Cannot index with {describe(item)}. Pass an int, a slice, None, "
            "..., or an mx.array, NumPy array or list of integers or bools."
        ) from None
    if not -(2**63) <= value < 2**63:
        raise IndexError(
            f"[{op}] Index {describe(value)} is out of range for any axis. Correct it."
        )
    return value


def _slice(op: str, item: slice) -> slice:
    try:
        start, stop, step = (
            None if bound is None else operator.index(bound)
            for bound in (item.start, item.stop, item.step)
        )
    except (TypeError, ValueError):
        raise TypeError(
            f"[{op}] Cannot slice with {describe(item.start)}, {describe(item.stop)} "
            f"and {describe(item.step)}. Pass ints or None, or use an index array."
        ) from None
    if step == 0:
        raise ValueError(f"[{op}] The step of a slice cannot be 0. Use another int.")
    return slice(start, stop, step)
