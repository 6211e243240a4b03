"""`patch()` and `unpatch()`: putting the stand-ins in MLX's place, and back."""

import threading
from contextlib import AbstractContextManager
from typing import Any

from ._scope import PatchScope
from ._stand_ins import STAND_INS

_lock = threading.Lock()
# What each stand-in has displaced. Empty when MLX is not patched.
_originals: list[tuple[Any, str, Any]] = []


def patch() -> AbstractContextManager[None]:
    """Let MLX's own indexed updates fall back on this package.

    It covers `x.at[i]`, `x[i] = v`, `x[i] += v`, `mx.put_along_axis`, `mx.eye`,
    `mx.identity`, `mx.diag`, and the complex gradients of `mx.sort`, `mx.partition`
    and `mx.topk`, in every thread. A call that MLX accepts keeps MLX's result.
    Patching twice is harmless, and `with patch():` leaves MLX as it found it.

    Example:
        >>> import mlx.core as mx
        >>> x = mx.zeros(2, mx.int64)
        >>> with patch():
        ...     x[mx.array([1])] = 2**40
        >>> x.tolist()
        [0, 1099511627776]
    """
    with _lock:
        was_patched = bool(_originals)
        if not was_patched:
            for owner, name, stand_in in STAND_INS:
                _originals.append((owner, name, vars(owner)[name]))
                setattr(owner, name, stand_in)
    return PatchScope(patch, unpatch, was_patched)


def unpatch() -> None:
    """Restore what `patch()` replaced, if anything."""
    with _lock:
        while _originals:
            setattr(*_originals.pop())
