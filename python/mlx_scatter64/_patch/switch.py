"""Keeps a patch on for as long as anybody wants it, in any thread."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager


class Switch:
    """The patch is on while a `with` block is open or a bare `patch()` stands.

    `apply` and `remove` must be harmless to repeat.
    """

    def __init__(self, apply: Callable[[], None], remove: Callable[[], None]) -> None:
        self._apply, self._remove = apply, remove
        self._lock = threading.RLock()
        # What `patch()` has returned, and no `with` has entered.
        self._bare: set[_Scope] = set()
        # Each with the thread that entered it.
        self._open: list[tuple[_Scope, int]] = []

    def patch(self) -> AbstractContextManager[None]:
        with self._lock:
            self._apply()
            scope = _Scope(self)
            self._bare.add(scope)
        return scope

    def unpatch(self) -> None:
        """Ends the bare calls and this thread's blocks, but no other thread's."""
        with self._lock:
            self._bare.clear()
            caller = threading.get_ident()
            self._open = [block for block in self._open if block[1] != caller]
            self._remove_if_unwanted()

    def enter(self, scope: "_Scope") -> None:
        with self._lock:
            self._apply()
            self._bare.discard(scope)
            self._open.append((scope, threading.get_ident()))

    def exit(self, scope: "_Scope") -> None:
        with self._lock:
            blocks = [block for block in self._open if block[0] is scope]
            own = scope, threading.get_ident()
            if blocks:
                # A generator can leave its block in another thread than it entered.
                self._open.remove(own if own in blocks else blocks[0])
            self._remove_if_unwanted()

    def _remove_if_unwanted(self) -> None:
        if not self._bare and not self._open:
            self._remove()


class _Scope(AbstractContextManager[None]):
    def __init__(self, switch: Switch) -> None:
        self._switch = switch

    def __enter__(self) -> None:
        self._switch.enter(self)

    def __exit__(self, *exception: object) -> None:
        self._switch.exit(self)
