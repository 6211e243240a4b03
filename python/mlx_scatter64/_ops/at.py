"""`at(x)[index].add(...)`, the counterpart of MLX's `x.at[index].add(...)`."""

from typing import Protocol, cast

import mlx.core as mx

from .._core.types import Index, Mode, StreamOrDevice, Values
from .._dispatch.calls import canonical_call, checked_operand
from .._ext import Reduction


def at(x: mx.array) -> "Indexer":
    """Start an indexed update or read of `x`, as `x.at` does.

    `at(x)[index]` has the methods `add`, `subtract`, `multiply`, `divide`,
    `maximum` (or `max`), `minimum` (or `min`), `set`, `bitwise_and`, `bitwise_or`
    and `bitwise_xor`. Each returns a new array and leaves `x` alone. Every
    duplicate index counts. `get` reads instead.

    `index` is anything that NumPy can index with, and selects the same elements.
    The updating methods take:

    Args:
        updates: An array, list or scalar. It is cast to the dtype of `x` and
            broadcast to the shape of `x[index]`.
        mode: For an array index outside `[-n, n)`, "drop" skips the update, "clip"
            uses the nearest end, and "raise" evaluates the indices and raises
            `IndexError`.
        where: Bools that broadcast like `updates`. A false one skips its update.
        unique_indices: A promise that no two updates share a slot.
        indices_are_sorted: A promise that the indices ascend.
        deterministic: Combine floats in a fixed order, for the same bits on every
            run and on either device.
        stream: The stream or device to run on. By default, MLX's default.

    Example:
        >>> x = mx.zeros(3, mx.int64)
        >>> at(x)[[1, 1]].add(2**40).tolist()
        [0, 2199023255552, 0]
    """
    return Indexer(checked_operand("at", x))


class Indexer:
    __slots__ = ("_operand",)

    # With only __getitem__, Python would iterate over this for ever.
    __iter__ = None

    def __init__(self, operand: mx.array) -> None:
        # A handle of its own, which a later `x[i] = v` leaves alone, as in MLX.
        self._operand = operand[...]

    def __getitem__(self, index: Index) -> "Selection":
        return Selection(self._operand, index)


class _Update(Protocol):
    """A method of Selection, once it is bound."""

    def __call__(
        self,
        updates: Values,
        *,
        mode: Mode = "drop",
        where: Values | None = None,
        unique_indices: bool = False,
        indices_are_sorted: bool = False,
        deterministic: bool = False,
        stream: StreamOrDevice = None,
    ) -> mx.array: ...


def _update(name: str, reduction: Reduction, doc: str) -> _Update:
    op = f"at.{name}"

    def method(
        self: "Selection",
        updates: Values,
        *,
        mode: Mode = "drop",
        where: Values | None = None,
        unique_indices: bool = False,
        indices_are_sorted: bool = False,
        deterministic: bool = False,
        stream: StreamOrDevice = None,
    ) -> mx.array:
        return canonical_call(
            op, reduction, self._operand, self._index, updates,
            mode, where, unique_indices, indices_are_sorted, deterministic, stream,
        )  # fmt: skip

    method.__name__, method.__qualname__, method.__doc__ = name, op, doc
    return cast(_Update, method)


class Selection:
    """The slots that an index selects. See `at` for the arguments."""

    __slots__ = ("_index", "_operand")

    def __init__(self, operand: mx.array, index: Index) -> None:
        self._operand = operand
        self._index = index

    add = _update("add", Reduction.ADD, "Add the updates. Integers wrap.")
    subtract = _update("subtract", Reduction.SUBTRACT, "Subtract the updates.")
    multiply = _update("multiply", Reduction.MULTIPLY, "Multiply by the updates.")
    divide = _update("divide", Reduction.DIVIDE, "Divide floats by the updates.")
    maximum = _update("maximum", Reduction.MAXIMUM, "Keep the greatest, or any NaN.")
    minimum = _update("minimum", Reduction.MINIMUM, "Keep the least, or any NaN.")
    max = _update("max", Reduction.MAXIMUM, "JAX's name for `maximum`.")
    min = _update("min", Reduction.MINIMUM, "JAX's name for `minimum`.")
    set = _update("set", Reduction.SET, "Assign. The last in row-major order wins.")
    bitwise_and = _update("bitwise_and", Reduction.AND, "Combine with `&`.")
    bitwise_or = _update("bitwise_or", Reduction.OR, "Combine with `|`.")
    bitwise_xor = _update("bitwise_xor", Reduction.XOR, "Combine with `^`.")

    def get(
        self,
        *,
        mode: Mode = "drop",
        fill_value: Values = 0,
        where: Values | None = None,
        deterministic: bool = False,
        stream: StreamOrDevice = None,
    ) -> mx.array:
        """Read `x[index]`, with `fill_value` for what `mode` or `where` drops.

        `deterministic` is for its gradient, which is a sum.

        Example:
            >>> at(mx.array([5, 6]))[[1, 9]].get(fill_value=-1).tolist()
            [6, -1]
        """
        return canonical_call(
            "at.get", None, self._operand, self._index, fill_value,
            mode, where, deterministic=deterministic, stream=stream,
        )  # fmt: skip
