"""The index parser.

Each item between the brackets becomes a typed entry. The entries are then matched to
the operand's axes, following NumPy. Boolean masks are left for `masks` and `nonzero`.
"""

import numbers
import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import EllipsisType
from typing import Any, TypeAlias

import mlx.core as mx

from .._core.convert import SEQUENCES, Converter
from .._core.dtypes import is_bool, is_integer
from .._core.messages import describe
from .._core.options import Options
from .._ext import IndexedNewAxis, NewAxis, PairedAxis

WHOLE = slice(None)
NEW_AXIS = NewAxis()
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


Entry: TypeAlias = int | slice | mx.array | Mask | NewAxis | IndexedNewAxis | PairedAxis


@dataclass(slots=True)
class ParsedIndex:
    """What an index takes from each axis. The elements it selects are the selection."""

    # Together they cover every axis of the operand.
    entries: list[Entry]
    # Where the index arrays' dimensions begin, among those of the selection.
    index_dim: int = 0
    has_masks: bool = False
    # Bools that broadcast to the selection, and skip an update where they are false.
    conditions: list[mx.array] = field(default_factory=list)

    @property
    def trailing_dims(self) -> int:
        """How many dimensions of the selection follow those of the index arrays."""
        return sliced_dims(self.entries) - self.index_dim

    @property
    def arrays(self) -> list[mx.array]:
        """The index arrays and the conditions. There must be no Mask."""
        held = (e.indices if isinstance(e, IndexedNewAxis) else e for e in self.entries)
        return [*(e for e in held if isinstance(e, mx.array)), *self.conditions]

    def with_arrays(self, arrays: Iterable[mx.array]) -> "ParsedIndex":
        """A copy that has these in place of its `arrays`."""
        rest = iter(arrays)

        def replaced(entry: Entry) -> Entry:
            if isinstance(entry, IndexedNewAxis):
                return IndexedNewAxis(next(rest))
            return next(rest) if isinstance(entry, mx.array) else entry

        entries = list(map(replaced, self.entries))
        return ParsedIndex(entries, self.index_dim, conditions=list(rest))


def along_axis(indices: mx.array, axis: int) -> ParsedIndex:
    """The index of `take_along_axis`. `indices` has as many axes as the operand."""
    entries: list[Entry] = [PairedAxis(dim) for dim in range(-indices.ndim, 0)]
    entries[axis] = indices
    return ParsedIndex(entries)


def sliced_dims(entries: list[Entry]) -> int:
    """How many dimensions of the selection come from slices and new axes."""
    return sum(type(entry) is slice or entry is NEW_AXIS for entry in entries)


def axes_of(entry: Entry | EllipsisType) -> int:
    """How many of the operand's axes it covers."""
    if isinstance(entry, Mask):
        return entry.array.ndim
    return 0 if isinstance(entry, NewAxis | IndexedNewAxis | EllipsisType) else 1


def parse_index(index: object, operand: mx.array, options: Options) -> ParsedIndex:
    """Always returns a new object, which the caller may change."""
    op, ndim = options.op, operand.ndim
    if ndim and isinstance(index, mx.array) and is_integer(index.dtype):
        return ParsedIndex([index] + [WHOLE] * (ndim - 1))

    if isinstance(index, ParsedIndex):
        return ParsedIndex(
            list(index.entries),
            index.index_dim,
            index.has_masks,
            list(index.conditions),
        )

    items = index if isinstance(index, tuple) else (index,)
    typed = [_entry(item, options) for item in items]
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
    # The places of the arrays. For this rule, NumPy counts an int as an array too.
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
    # The dimensions of adjacent arrays stay in place, and of separated ones go first.
    if places and places[-1] - places[0] >= len(places):
        index_dim = 0
    has_masks = any(isinstance(entry, Mask) for entry in entries)
    return ParsedIndex(entries, index_dim, has_masks)


def _entry(item: Any, options: Options) -> Entry | EllipsisType:
    op = options.op
    if item is None:
        return NEW_AXIS
    if item is ...:
        return ...
    if isinstance(item, slice):
        return _slice(op, item)
    if not is_bool(item) and not _is_array(item):
        return _int(op, item)
    # Our kernels take any mx.array, so it need not pass through the converter's guard.
    array = item
    if not isinstance(array, mx.array):
        array = Converter("an index", None, options).array(item)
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
