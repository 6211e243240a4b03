"""`at(x)[index].add(...)`, the counterpart of MLX's `x.at[index].add(...)`."""

from collections.abc import Callable
from typing import Any, Protocol, cast

import mlx.core as mx

from .._core.arguments import checked_operand
from .._core.naming import named_as
from .._core.options import checked_options
from .._core.types import Index, Mode, StreamOrDevice, Values
from .._dispatch.calls import Arguments, gather, scatter
from .._ext import Reduction
from .power import power


def at(x: mx.array) -> "Indexer":
    """Start an indexed update or read of `x`, as `x.at` does.

    `at(x)[index]` has the methods `add`, `subtract`, `multiply`, `divide`, `power`,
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
        wrap_negative_indices: If false, a negative index is out of range instead
            of counting from the end. So -1 can pad an index array.
        deterministic: Give floats the same bits on every run and on either device.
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
        # A new handle to the same data, so a later `x[i] = v` does not affect it.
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
        wrap_negative_indices: bool = True,
        deterministic: bool = False,
        stream: StreamOrDevice = None,
    ) -> mx.array: ...


def _method(body: Callable[[Arguments], mx.array]) -> _Update:
    """Gives a method the signature that they all share."""
    op = f"at.{body.__name__}"

    def method(
        self: "Selection",
        updates: Values,
        *,
        mode: Mode = "drop",
        where: Values | None = None,
        unique_indices: bool = False,
        indices_are_sorted: bool = False,
        wrap_negative_indices: bool = True,
        deterministic: bool = False,
        stream: StreamOrDevice = None,
    ) -> mx.array:
        options = checked_options(
            op,
            stream=stream,
            mode=mode,
            unique_indices=unique_indices,
            indices_are_sorted=indices_are_sorted,
            wrap_negative_indices=wrap_negative_indices,
            deterministic=deterministic,
        )
        return body((self._operand, self._index, updates, options, where))

    return cast(_Update, named_as(body, method))


class Selection:
    """The slots that an index selects. See `at` for the arguments."""

    __slots__ = ("_index", "_operand")

    def __init__(self, operand: mx.array, index: Index) -> None:
        self._operand = operand
        self._index = index

    @_method
    def add(arguments: Any) -> mx.array:
        """Add the updates. Integers wrap."""
        return scatter(Reduction.ADD, *arguments)

    @_method
    def subtract(arguments: Any) -> mx.array:
        """Subtract the updates."""
        return scatter(Reduction.SUBTRACT, *arguments)

    @_method
    def multiply(arguments: Any) -> mx.array:
        """Multiply by the updates."""
        return scatter(Reduction.MULTIPLY, *arguments)

    @_method
    def divide(arguments: Any) -> mx.array:
        """Divide floats by the updates."""
        return scatter(Reduction.DIVIDE, *arguments)

    @_method
    def power(arguments: Any) -> mx.array:
        """Raise to the product of the updates."""
        return power(*arguments)

    @_method
    def maximum(arguments: Any) -> mx.array:
        """Keep the greatest, or any NaN."""
        return scatter(Reduction.MAXIMUM, *arguments)

    @_method
    def minimum(arguments: Any) -> mx.array:
        """Keep the least, or any NaN."""
        return scatter(Reduction.MINIMUM, *arguments)

    @_method
    def max(arguments: Any) -> mx.array:
        """JAX's name for `maximum`."""
        return scatter(Reduction.MAXIMUM, *arguments)

    @_method
    def min(arguments: Any) -> mx.array:
        """JAX's name for `minimum`."""
        return scatter(Reduction.MINIMUM, *arguments)

    @_method
    def set(arguments: Any) -> mx.array:
        """Assign. The last in row-major order wins."""
        return scatter(Reduction.SET, *arguments)

    @_method
    def bitwise_and(arguments: Any) -> mx.array:
        """Combine with `&`."""
        return scatter(Reduction.BITWISE_AND, *arguments)

    @_method
    def bitwise_or(arguments: Any) -> mx.array:
        """Combine with `|`."""
        return scatter(Reduction.BITWISE_OR, *arguments)

    @_method
    def bitwise_xor(arguments: Any) -> mx.array:
        """Combine with `^`."""
        return scatter(Reduction.BITWISE_XOR, *arguments)

    def get(
        self,
        *,
        mode: Mode = "drop",
        fill_value: Values = 0,
        where: Values | None = None,
        wrap_negative_indices: bool = True,
        deterministic: bool = False,
        stream: StreamOrDevice = None,
    ) -> mx.array:
        """Read `x[index]`, with `fill_value` for what `mode` or `where` drops.

        `deterministic` is for its gradient, which is a sum.

        Example:
            >>> at(mx.array([5, 6]))[[1, 9]].get(fill_value=-1).tolist()
            [6, -1]
        """
        options = checked_options(
            "at.get",
            stream=stream,
            mode=mode,
            wrap_negative_indices=wrap_negative_indices,
            deterministic=deterministic,
        )
        return gather(self._operand, self._index, fill_value, options, where)
