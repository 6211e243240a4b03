"""`patch()` and `unpatch()`, which install the overrides in Keras and remove them."""

import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from types import ModuleType
from typing import NamedTuple

import mlx.core as mx

from ..switch import Switch
from .backend import CONFIG, EMBEDDING, VARIABLE, is_64_bit_int, to_tensor
from .loading import is_keras, load_keras
from .registry import OVERRIDES, REQUIRED_FUNCTIONS, internals_changed

# Pairs of an object in Keras and its replacement.
_Swaps = list[tuple[object, object]]


class _Patch(NamedTuple):
    """What is needed to undo the patch on one import of Keras."""

    keras: ModuleType
    swaps: _Swaps
    set_mode: Callable[[str], None]


_current: _Patch | None = None


def patch() -> AbstractContextManager[None]:
    """Make Keras' `explicit_x64` mode work on MLX, and turn it on.

    int64 and uint64 inputs then stay 64-bit, and their scatters run in this
    package's kernels. Call it before making tensors or models; it imports Keras if
    nothing has. Patching twice is harmless. The patch stays on while any thread is
    inside a `with patch():` block, and after a bare `patch()` until `unpatch()`.

    Raises:
        ImportError: Keras or keras-mlx cannot be imported.
        RuntimeError: Keras has another backend, or internals that the patch does
            not know. Nothing is changed.
    """
    return _switch.patch()


def unpatch() -> None:
    """Restore Keras and turn the mode off, once no other thread is inside a block."""
    _switch.unpatch()


def _apply() -> None:
    global _current
    load_keras()
    # `keras.config.set_backend` imports Keras afresh, and that copy is not patched.
    if _current and _current.keras is sys.modules["keras"]:
        _current.set_mode("explicit_x64")
        return
    new = _Patch(sys.modules["keras"], _checked_swaps(), CONFIG["set_x64_mode"])
    try:
        _rebind(new.swaps)
        new.set_mode("explicit_x64")
        _check_int64_survives()
    except BaseException:
        _undo(new)
        raise
    _current = new


def _remove() -> None:
    global _current
    if _current:
        _undo(_current)
        _current = None


_switch = Switch(_apply, _remove)


def _checked_swaps() -> _Swaps:
    """Every replacement to make. Raises if Keras' internals are not as expected."""
    # Imported late because they need NumPy, which only the `keras` extra installs.
    # Importing a module of overrides registers them.
    from . import tables
    from .overrides import (  # noqa: F401
        arithmetic,
        contractions,
        conversions,
        indexing,
        operands,
        ranges,
        rounding,
        scatters,
    )

    for module, name in REQUIRED_FUNCTIONS:
        if not callable(module[name]):
            raise internals_changed(f"{module.name}.{name} is not a function")
    return [*tables.table_swaps(), *(override.bind() for override in OVERRIDES)]


def _check_int64_survives() -> None:
    if not is_64_bit_int(to_tensor(mx.array(0, mx.int64))):
        raise internals_changed(
            "convert_to_tensor narrows int64 in spite of its tables"
        )


def _undo(applied: _Patch) -> None:
    applied.set_mode("off")
    _rebind((ours, original) for original, ours in applied.swaps)


def _rebind(swaps: Iterable[tuple[object, object]]) -> None:
    """Replaces each object under every name that any module of Keras has for it.

    Its own module is not enough, because others import it with `from ... import`.
    """
    new = {id(old): replacement for old, replacement in swaps}
    modules = [module for name, module in list(sys.modules.items()) if is_keras(name)]
    for owner in filter(None, (*modules, VARIABLE.resolve(), EMBEDDING.resolve())):
        for name, value in list(vars(owner).items()):
            if id(value) in new:
                setattr(owner, name, new[id(value)])
