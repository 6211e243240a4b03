"""`patch()` and `unpatch()`, which install the overrides in MLX and remove them."""

from contextlib import AbstractContextManager
from typing import Any, Literal

import mlx.core as mx

from ..._core.messages import describe
from ..._core.options import checked_flag
from ..._ext import force_attribute
from ..switch import Switch
from . import indexing, levels, reads
from .functions import FUNCTION_OVERRIDES

_LEVELS = {"unsupported": levels.UNSUPPORTED, "all": levels.ALL}
# Each is a class or a module, the name of its attribute, and the override for that.
_OVERRIDES: list[tuple[Any, str, Any]] = [
    (mx.array, "at", indexing.at),
    (mx.array, "__setitem__", indexing.setitem),
    (mx.array, "__getitem__", reads.getitem),
    (mx.array, "diagonal", reads.diagonal),
    (
        mx.FunctionExporter,
        "__call__",
        reads.while_exporting(mx.FunctionExporter.__call__),
    ),
    *((mx, name, override) for name, override in FUNCTION_OVERRIDES.items()),
    *((mx, name, override) for name, override in reads.READ_OVERRIDES.items()),
]
# The same for the originals. It is empty when MLX is not patched.
_originals: list[tuple[Any, str, Any]] = []


def patch(
    *, scope: Literal["unsupported", "all"] = "unsupported", deterministic: bool = False
) -> AbstractContextManager[None]:
    """Let MLX's own indexed updates fall back on this package.

    It covers `x.at[i]`, `x[i] = v`, `x[i] += v`, `mx.put_along_axis`, `mx.eye`,
    `mx.identity`, `mx.diag`, and the gradients of reads and sorts of 64-bit arrays, in
    every thread. Patching twice is harmless. The patch stays on while
    any thread is inside a `with patch():` block, and after a bare `patch()` until
    `unpatch()`. An option applies while any of those has asked for it.

    Args:
        scope: With "unsupported", a call that MLX accepts keeps MLX's result. With
            "all", every update or read that has an integer index array runs in this
            package, and so has its bounds checked.
        deterministic: Make those updates, and the gradients of those reads, repeat bit
            for bit. It implies `scope="all"`.

    Example:
        >>> import mlx.core as mx
        >>> x = mx.zeros(2, mx.int64)
        >>> with patch():
        ...     x[mx.array([1])] = 2**40
        >>> x.tolist()
        [0, 1099511627776]
    """
    if not isinstance(scope, str) or scope not in _LEVELS:
        raise ValueError(
            f"[patch] Unknown scope: {describe(scope)}. Use 'unsupported' or 'all'."
        )
    is_deterministic = checked_flag("patch", "deterministic", deterministic)
    return _switch.patch(levels.DETERMINISTIC if is_deterministic else _LEVELS[scope])


def unpatch() -> None:
    """Restore what `patch()` replaced, once no other thread is inside a block."""
    _switch.unpatch()


def _apply() -> None:
    if not _originals:
        for owner, name, override in _OVERRIDES:
            _originals.append((owner, name, vars(owner)[name]))
            force_attribute(owner, name, override)


def _remove() -> None:
    while _originals:
        force_attribute(*_originals.pop())


_switch = Switch(_apply, _remove, levels.set_level)
