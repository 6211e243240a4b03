"""Pallas's atomics, as array ops and for kernels of the user's own."""

from typing import Protocol

import mlx.core as mx

from .. import _ext
from .._core.types import Index, Mode, StreamOrDevice, Values
from .._dispatch.calls import canonical_atomic
from .._ext import Reduction

_DOC = """`at(x)[index].{method}(value)`, and what each update found in its slot.

Args:
    x: Integers of 32 or 64 bits.
    mask: Bools that broadcast like `value`. A false one skips its update.

See `at` for the other arguments.

Returns:
    `(result, old)`. `old` has the shape of `x[index]`, and is as if the updates
    ran one by one in row-major order. One that is skipped or dropped finds 0.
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


def _define(op: str, reduction: Reduction, method: str) -> _Atomic:
    def function(
        x: Values,
        index: Index,
        value: Values,
        mask: Values | None = None,
        *,
        mode: Mode = "drop",
        stream: StreamOrDevice = None,
    ) -> tuple[mx.array, mx.array]:
        return canonical_atomic(op, reduction, x, index, value, mask, mode, stream)

    function.__name__ = function.__qualname__ = op
    function.__doc__ = _DOC.format(method=method)
    return function


atomic_add = _define("atomic_add", Reduction.ADD, "add")
atomic_max = _define("atomic_max", Reduction.MAXIMUM, "maximum")
atomic_min = _define("atomic_min", Reduction.MINIMUM, "minimum")
atomic_and = _define("atomic_and", Reduction.AND, "bitwise_and")
atomic_or = _define("atomic_or", Reduction.OR, "bitwise_or")
atomic_xor = _define("atomic_xor", Reduction.XOR, "bitwise_xor")
atomic_xchg = _define("atomic_xchg", Reduction.SET, "set")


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
    """`atomic_xchg`, where an update applies only if it finds `expected`.

    `expected` is cast and broadcast as `value` is. One thread takes all the updates
    of a slot.

    Example:
        >>> result, old = atomic_cas([-1], [0, 0], -1, [7, 8])
        >>> result.tolist(), old.tolist()
        ([7], [-1, 7])
    """
    return canonical_atomic(
        "atomic_cas", Reduction.SET, x, index, value, mask, mode, stream, (expected,)
    )


def metal_header() -> str:
    """Metal source with 64-bit atomics, for the `header` of `mx.fast.metal_kernel`.

    In `namespace scatter64` it has `atomic_add`, `atomic_and`, `atomic_or` and
    `atomic_xor`, and the two passes `atomic_max_high` and `atomic_max_low`, and
    likewise for `min`. Each takes a pointer to a `long` or a `ulong` in device or
    threadgroup memory, and returns nothing. A slot may be torn while threads update
    it, and is exact after the dispatch.
    """
    return _ext.metal_header()
