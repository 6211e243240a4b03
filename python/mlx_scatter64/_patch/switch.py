"""Turns a patch on and off, for callers that may nest or be in different threads."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager


class Switch:
    """Keeps a patch on while any `with patch():` block or bare call needs it.

    A *bare* call is a `patch()` outside a `with` statement. It lasts until `unpatch()`.
    `apply` and `remove` must be safe to call twice in a row.

    A patch with options ranks them as *levels*, from 0 up. `set_level` is told the
    highest level of any call or block that is in force.
    """

    def __init__(
        self,
        apply: Callable[[], None],
        remove: Callable[[], None],
        set_level: Callable[[int], None] = lambda level: None,
    ) -> None:
        self._apply, self._remove, self._set_level = apply, remove, set_level
        self._lock = threading.RLock()
        # Every call starts as a bare one, and stops being one if a `with` enters it.
        self._bare: set[_Scope] = set()
        # The open blocks, each with the id of the thread that entered it.
        self._open: list[tuple[_Scope, int]] = []

    def patch(self, level: int = 0) -> AbstractContextManager[None]:
        with self._lock:
            self._apply()
            scope = _Scope(self, level)
            self._bare.add(scope)
            self._settle()
        return scope

    def unpatch(self) -> None:
        """Ends the bare calls and this thread's blocks, but no other thread's."""
        with self._lock:
            self._bare.clear()
            caller = threading.get_ident()
            self._open = [block for block in self._open if block[1] != caller]
            self._settle()

    def enter(self, scope: "_Scope") -> None:
        with self._lock:
            self._apply()
            self._bare.discard(scope)
            self._open.append((scope, threading.get_ident()))
            self._settle()

    def exit(self, scope: "_Scope") -> None:
        with self._lock:
            blocks = [block for block in self._open if block[0] is scope]
            own = scope, threading.get_ident()
            if blocks:
                # A generator can enter a block in one thread and leave it in another.
                self._open.remove(own if own in blocks else blocks[0])
            self._settle()

    def _settle(self) -> None:
        scopes = [*self._bare, *(scope for scope, _ in self._open)]
        self._set_level(max((scope.level for scope in scopes), default=0))
        if not self._bare and not self._open:
            self._remove()


class _Scope(AbstractContextManager[None]):
    """The context manager that `patch()` returns."""

    def __init__(self, switch: Switch, level: int) -> None:
        self._switch, self.level = switch, level

    def __enter__(self) -> None:
        self._switch.enter(self)

    def __exit__(self, *exception: object) -> None:
        self._switch.exit(self)
