"""What lets a `patch()` be used in a `with` statement too."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass


@dataclass
class PatchScope(AbstractContextManager[None]):
    _patch: Callable[[], object]
    _unpatch: Callable[[], None]
    _was_patched: bool

    def __enter__(self) -> None:
        self._patch()

    def __exit__(self, *exception: object) -> None:
        if not self._was_patched:
            self._unpatch()
