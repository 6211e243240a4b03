"""`at(x)[index].add(...)`, the counterpart of MLX's `x.at[index].add(...)`."""

import mlx.core as mx

from ._canonical import canonical_scatter, checked_operand
from ._ext import Reduction
from ._types import Index, Mode, StreamOrDevice, Updates


def at(x: mx.array) -> "_Indexer":
    """Start an indexed update of an int64 or uint64 array.

    `at(x)[index]` has the methods `add`, `subtract`, `multiply`, `maximum`,
    `minimum`, `set`, `bitwise_and`, `bitwise_or` and `bitwise_xor`. Each returns
    a new array and leaves `x` alone. Every duplicate index counts.

    `index` is an integer array, or a tuple of integer arrays and `:`, placed as
    NumPy places them. The methods take:

    Args:
        updates: An array or a Python scalar. It is cast to the dtype of `x` and
            broadcast to the shape of `x[index]`.
        mode: For an index outside `[-n, n)`, "drop" skips the update, "clip"
            uses the nearest end, and "raise" evaluates the indices and raises
            `IndexError`.
        stream: The stream or device to run on. By default, MLX's default.

    Example:
        >>> x = mx.zeros(3, mx.int64)
        >>> at(x)[mx.array([1, 1])].add(2**40).tolist()
        [0, 2199023255552, 0]
    """
    return _Indexer(checked_operand("at", x))


class _Indexer:
    __slots__ = ("_operand",)

    # With only __getitem__, Python would iterate over this for ever.
    __iter__ = None

    def __init__(self, operand: mx.array) -> None:
        self._operand = operand

    def __getitem__(self, index: Index) -> "_Selection":
        return _Selection(self._operand, index)


class _Selection:
    """The slots that an index selects. See `at` for the arguments."""

    __slots__ = ("_index", "_operand")

    def __init__(self, operand: mx.array, index: Index) -> None:
        self._operand = operand
        self._index = index

    def add(
        self, updates: Updates, *, mode: Mode = "drop", stream: StreamOrDevice = None
    ) -> mx.array:
        """Add the updates. Sums wrap."""
        return self._scatter("at.add", Reduction.ADD, updates, mode, stream)

    def subtract(
        self, updates: Updates, *, mode: Mode = "drop", stream: StreamOrDevice = None
    ) -> mx.array:
        """Subtract the updates. Differences wrap."""
        return self._scatter("at.subtract", Reduction.SUBTRACT, updates, mode, stream)

    def multiply(
        self, updates: Updates, *, mode: Mode = "drop", stream: StreamOrDevice = None
    ) -> mx.array:
        """Multiply by the updates. Products wrap."""
        return self._scatter("at.multiply", Reduction.MULTIPLY, updates, mode, stream)

    def maximum(
        self, updates: Updates, *, mode: Mode = "drop", stream: StreamOrDevice = None
    ) -> mx.array:
        """Keep the greatest of each slot and its updates."""
        return self._scatter("at.maximum", Reduction.MAXIMUM, updates, mode, stream)

    def minimum(
        self, updates: Updates, *, mode: Mode = "drop", stream: StreamOrDevice = None
    ) -> mx.array:
        """Keep the least of each slot and its updates."""
        return self._scatter("at.minimum", Reduction.MINIMUM, updates, mode, stream)

    def set(
        self, updates: Updates, *, mode: Mode = "drop", stream: StreamOrDevice = None
    ) -> mx.array:
        """Assign the updates. Among duplicates, the last in row-major order wins."""
        return self._scatter("at.set", Reduction.SET, updates, mode, stream)

    def bitwise_and(
        self, updates: Updates, *, mode: Mode = "drop", stream: StreamOrDevice = None
    ) -> mx.array:
        """Combine each slot and its updates with `&`."""
        return self._scatter("at.bitwise_and", Reduction.AND, updates, mode, stream)

    def bitwise_or(
        self, updates: Updates, *, mode: Mode = "drop", stream: StreamOrDevice = None
    ) -> mx.array:
        """Combine each slot and its updates with `|`."""
        return self._scatter("at.bitwise_or", Reduction.OR, updates, mode, stream)

    def bitwise_xor(
        self, updates: Updates, *, mode: Mode = "drop", stream: StreamOrDevice = None
    ) -> mx.array:
        """Combine each slot and its updates with `^`."""
        return self._scatter("at.bitwise_xor", Reduction.XOR, updates, mode, stream)

    def _scatter(
        self,
        op: str,
        reduction: Reduction,
        updates: Updates,
        mode: Mode,
        stream: StreamOrDevice,
    ) -> mx.array:
        return canonical_scatter(
            op, reduction, self._operand, self._index, updates, mode, stream
        )
