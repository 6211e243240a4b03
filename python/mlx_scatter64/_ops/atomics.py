"""Scatters that also return each update's old value, and the Metal header.

The names are those of Pallas, JAX's language for kernels.
"""

from typing import Protocol

import mlx.core as mx

from .. import _ext
from .._core.arguments import as_array
from .._core.naming import named
from .._core.options import checked_options
from .._core.types import Index, Mode, StreamOrDevice, Values
from .._dispatch.calls import atomic, compare_and_swap
from .._ext import Reduction

_DOC = """`at(x)[index].{method}(value)`, with the old value of each update.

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
    ) -> tuple[mx.array, mx.array]: ...


def _define(op: str, reduction: Reduction) -> _Atomic:
    def function(
        x: Values,
        index: Index,
        value: Values,
        mask: Values | None = None,
        *,
        mode: Mode = "drop",
        stream: StreamOrDevice = None,
    ) -> tuple[mx.array, mx.array]:
        options = checked_options(
            op,
            stream=stream,
            mode=mode,
        )
        operand = as_array("x", x, options)
        return atomic(reduction, operand, index, value, options, where=mask)

    return named(function, op, _DOC.format(method=reduction.method))


atomic_add = _define("atomic_add", Reduction.ADD)
atomic_max = _define("atomic_max", Reduction.MAXIMUM)
atomic_min = _define("atomic_min", Reduction.MINIMUM)
atomic_and = _define("atomic_and", Reduction.BITWISE_AND)
atomic_or = _define("atomic_or", Reduction.BITWISE_OR)
atomic_xor = _define("atomic_xor", Reduction.BITWISE_XOR)
atomic_xchg = _define("atomic_xchg", Reduction.SET)


def atomic_cas(
    x: Values,
    index: Index,
    expected: Values,
    value: Values,
    mask: Values | None = None,
    *,
    mode: Mode = "drop",
    stream: StreamOrDevice = None,
) -> tuple[mx.array, mx.array]:
    """Like `atomic_xchg`, but an update applies only if its slot holds `expected`.

    `expected` is cast and broadcast as `value` is. The updates of one slot cannot run
    in parallel.

    Example:
        >>> result, old = atomic_cas([-1], [0, 0], -1, [7, 8])
        >>> result.tolist(), old.tolist()
        ([7], [-1, 7])
    """
    options = checked_options(
        "atomic_cas",
        stream=stream,
        mode=mode,
    )
    operand = as_array("x", x, options)
    return compare_and_swap(operand, index, expected, value, options, where=mask)


def metal_header() -> str:
    """Metal source with 64-bit atomics, for the `header` of `mx.fast.metal_kernel`.

    In `namespace scatter64` it has `atomic_add`, `atomic_and`, `atomic_or` and
    `atomic_xor`, and the two passes `atomic_max_high` and `atomic_max_low`, and
    likewise for `min`. Each takes a pointer to a `long` or a `ulong` in device or
    threadgroup memory, and returns nothing. A slot's two halves may disagree while
    threads update it, but it is exact after the dispatch.
    """
    return _ext.metal_header()
