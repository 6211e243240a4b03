"""`patch()` and `unpatch()` for Keras: putting the mends in place, and back."""

import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from types import ModuleType
from typing import NamedTuple

import mlx.core as mx

from ..switch import Switch
from .backend import CONFIG, HELPERS, MENDS, VARIABLE, changed, is_wide, tensor
from .loading import is_keras, load_keras

_Swaps = list[tuple[object, object]]


class _Patch(NamedTuple):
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
    # `keras.config.set_backend` leaves a new Keras, which is not patched.
    if _current and _current.keras is sys.modules["keras"]:
        _current.set_mode("explicit_x64")
        return
    new = _Patch(sys.modules["keras"], _checked_swaps(), CONFIG["set_x64_mode"])
    try:
        _rebind(new.swaps)
        new.set_mode("explicit_x64")
        _check_effect()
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
    # Not before now: they need NumPy, which comes with Keras.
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

    for module, name in HELPERS:
        if not callable(module[name]):
            raise changed(f"{module.name}.{name} is not a function")
    return [*tables.table_swaps(), *(mend.swap() for mend in MENDS)]


def _check_effect() -> None:
    if not is_wide(tensor(mx.array(0, mx.int64))):
        raise changed("convert_to_tensor narrows int64 in spite of its tables")


def _undo(done: _Patch) -> None:
    done.set_mode("off")
    _rebind((ours, stock) for stock, ours in done.swaps)


def _rebind(swaps: Iterable[tuple[object, object]]) -> None:
    """Under every name, as Keras' modules import from one another by name."""
    new = {id(old): replacement for old, replacement in swaps}
    modules = [module for name, module in list(sys.modules.items()) if is_keras(name)]
    for owner in filter(None, (*modules, VARIABLE.owner())):
        for name, value in list(vars(owner).items()):
            if id(value) in new:
                setattr(owner, name, new[id(value)])
