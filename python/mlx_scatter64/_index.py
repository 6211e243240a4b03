"""The one index parser: from what stands in brackets to the canonical scatter.

Parsing has three steps. Each item becomes a typed entry, the entries are matched
to the operand's axes, and the dimensions of the index arrays are placed.
"""

from typing import NamedTuple

import mlx.core as mx

from ._messages import describe


class ParsedIndex(NamedTuple):
    arrays: list[mx.array]
    # The operand axis that each array indexes.
    axes: list[int]
    # Where the arrays' broadcast shape stands among the axes that they leave.
    index_dim: int


class _WholeAxis:
    """The entry for `:`."""


_Entry = mx.array | _WholeAxis


def parse_index(op: str, index: object, shape: tuple[int, ...]) -> ParsedIndex:
    items = index if isinstance(index, tuple) else (index,)
    entries = [_entry(op, item) for item in items]
    if len(entries) > len(shape):
        raise IndexError(
            f"[{op}] Too many indices: got {len(entries)} for an array of shape "
            f"{shape}. Pass at most {len(shape)}."
        )
    arrays, axes = [], []
    for axis, entry in enumerate(entries):
        if isinstance(entry, mx.array):
            arrays.append(entry)
            axes.append(axis)
    return ParsedIndex(arrays, axes, _index_dim(axes))


def _entry(op: str, item: object) -> _Entry:
    if isinstance(item, mx.array):
        if not mx.issubdtype(item.dtype, mx.integer):
            remedy = (
                "Pass the positions where the mask is true."
                if item.dtype == mx.bool_
                else "Cast it with astype(mx.int64)."
            )
            raise IndexError(
                f"[{op}] An index array must hold integers, not {item.dtype}. {remedy}"
            )
        return item
    if isinstance(item, slice) and item.start is item.stop is item.step is None:
        return _WholeAxis()
    raise TypeError(
        f"[{op}] Cannot index with {describe(item)}. "
        "Pass an integer mx.array or ':' for each axis."
    )


def _index_dim(axes: list[int]) -> int:
    """NumPy's rule: adjacent arrays stay in place, and separated ones go first."""
    adjacent = bool(axes) and axes[-1] - axes[0] == len(axes) - 1
    return axes[0] if adjacent else 0
