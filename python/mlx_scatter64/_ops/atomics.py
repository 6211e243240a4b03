"""Scatters that also return each update's old value, and the Metal header.

The names are those of Pallas, JAX's language for kernels.
"""

from collections.abc import Callable
from typing import Protocol, TypeAlias

import mlx.core as mx

from .. import _ext
from .._core.arguments import as_array
from .._core.naming import named_as
from .._core.options import checked_options
from .._core.types import Index, Mode, StreamOrDevice, Values
from .._dispatch.calls import Arguments, atomic, compare_and_swap
from .._ext import Reduction

_Pair: TypeAlias = tuple[mx.array, mx.array]
_ARGUMENTS = """

Args:
    x: Integers of 32 or 64 bits.
    mask: Bools that broadcast like `value`. A false one skips its update.

See `at` for the other arguments.

Returns:
    `(result, old)`. `old` has the shape of `x[index]`. It holds what each update's
    slot had just before it, as if the updates ran one by one in row-major order. It
    is 0 for an update that is skipped or dropped.
"""


class _Atomic(Protocol):
    def __call__(
        self,
        x: Values,
        index: Index,
        value: Values,
        mask: Values | None = None,
        *,
        mode: Mode = "drop",
        stream: StreamOrDevice = None,
    ) -> _Pair: ...


def _atomic(body: Callable[[Arguments], _Pair]) -> _Atomic:
    def function(
        x: Values,
        index: Index,
        value: Values,
        mask: Values | None = None,
        *,
        mode: Mode = "drop",
        stream: StreamOrDevice = None,
    ) -> _Pair:
        options = checked_options(body.__name__, stream=stream, mode=mode)
        return body((as_array("x", x, options), index, value, options, mask))

    return named_as(body, function, _ARGUMENTS)


@_atomic
def atomic_add(arguments: Arguments) -> _Pair:
    """`at(x)[index].add(value)`, with the old value of each update."""
    return atomic(Reduction.ADD, arguments)


@_atomic
def atomic_max(arguments: Arguments) -> _Pair:
    """`at(x)[index].maximum(value)`, with the old value of each update."""
    return atomic(Reduction.MAXIMUM, arguments)


@_atomic
def atomic_min(arguments: Arguments) -> _Pair:
    """`at(x)[index].minimum(value)`, with the old value of each update."""
    return atomic(Reduction.MINIMUM, arguments)


@_atomic
def atomic_and(arguments: Arguments) -> _Pair:
    """`at(x)[index].bitwise_and(value)`, with the old value of each update."""
    return atomic(Reduction.BITWISE_AND, arguments)


@_atomic
def atomic_or(arguments: Arguments) -> _Pair:
    """`at(x)[index].bitwise_or(value)`, with the old value of each update."""
    return atomic(Reduction.BITWISE_OR, arguments)


@_atomic
def atomic_xor(arguments: Arguments) -> _Pair:
    """`at(x)[index].bitwise_xor(value)`, with the old value of each update."""
    return atomic(Reduction.BITWISE_XOR, arguments)


@_atomic
def atomic_xchg(arguments: Arguments) -> _Pair:
    """`at(x)[index].set(value)`, with the old value of each update."""
    return atomic(Reduction.SET, arguments)


def atomic_cas(
    x: Values,
    index: Index,
    expected: Values,
    value: Values,
    mask: Values | None = None,
    *,
    mode: Mode = "drop",
    stream: StreamOrDevice = None,
) -> _Pair:
    """Like `atomic_xchg`, but an update applies only if its slot holds `expected`.

    `expected` is cast and broadcast as `value` is. The updates of one slot cannot run
    in parallel.

    Example:
        >>> result, old = atomic_cas([-1], [0, 0], -1, [7, 8])
        >>> result.tolist(), old.tolist()
        ([7], [-1, 7])
    """
    options = checked_options("atomic_cas", stream=stream, mode=mode)
    operand = as_array("x", x, options)
    return compare_and_swap(expected, (operand, index, value, options, mask))


def metal_header() -> str:
    """Metal source with 64-bit atomics, for the `header` of `mx.fast.metal_kernel`.

    In `namespace scatter64` it has `atomic_add`, `atomic_and`, `atomic_or` and
    `atomic_xor`, and the two passes `atomic_max_high` and `atomic_max_low`, and
    likewise for `min`. Each takes a pointer to a `long` or a `ulong` in device or
    threadgroup memory, and returns nothing. A slot's two halves may disagree while
    threads update it, but it is exact after the dispatch.
    """
    return _ext.metal_header()
