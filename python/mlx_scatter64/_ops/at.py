"""`at(x)[index].add(...)`, the counterpart of MLX's `x.at[index].add(...)`."""

from collections.abc import Callable
from functools import partial
from typing import Protocol, cast

import mlx.core as mx

from .._core.arguments import checked_operand
from .._core.options import Options, checked_options
from .._core.reductions import BY_METHOD
from .._core.types import Index, Mode, StreamOrDevice, Values
from .._dispatch.calls import gather, scatter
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


def _update(name: str, doc: str, alias_of: str | None = None) -> _Update:
    """Makes the method for the reduction of that name in the table."""
    return _method(name, doc, partial(scatter, BY_METHOD[alias_of or name]))


def _method(
    name: str,
    doc: str,
    update: Callable[[mx.array, Index, Values, Options, Values | None], mx.array],
) -> _Update:
    op = f"at.{name}"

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
        return update(self._operand, self._index, updates, options, where)

    method.__name__, method.__qualname__, method.__doc__ = name, op, doc
    return cast(_Update, method)


class Selection:
    """The slots that an index selects. See `at` for the arguments."""

    __slots__ = ("_index", "_operand")

    def __init__(self, operand: mx.array, index: Index) -> None:
        self._operand = operand
        self._index = index

    add = _update("add", "Add the updates. Integers wrap.")
    subtract = _update("subtract", "Subtract the updates.")
    multiply = _update("multiply", "Multiply by the updates.")
    divide = _update("divide", "Divide floats by the updates.")
    power = _method("power", "Raise to the product of the updates.", power)
    maximum = _update("maximum", "Keep the greatest, or any NaN.")
    minimum = _update("minimum", "Keep the least, or any NaN.")
    max = _update("max", "JAX's name for `maximum`.", alias_of="maximum")
    min = _update("min", "JAX's name for `minimum`.", alias_of="minimum")
    set = _update("set", "Assign. The last in row-major order wins.")
    bitwise_and = _update("bitwise_and", "Combine with `&`.")
    bitwise_or = _update("bitwise_or", "Combine with `|`.")
    bitwise_xor = _update("bitwise_xor", "Combine with `^`.")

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
