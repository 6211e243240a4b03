"""Replaces the dtype tables through which keras-mlx narrows 64-bit integers."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import mlx.core as mx
import numpy as np

from .backend import CONFIG, CORE, INT_DTYPES_64
from .registry import internals_changed

# For each table of keras-mlx, the entries to add or replace.
_ENTRIES_64: dict[str, dict[Any, Any]] = {
    "MLX_DTYPES": {name: dtype for dtype, name in INT_DTYPES_64.items()},
    "_CAPPED_MLX_DTYPES": {dtype: dtype for dtype in INT_DTYPES_64},
    "_CAPPED_NUMPY_DTYPES": {np.dtype(name): name for name in INT_DTYPES_64.values()},
    "_NUMPY_CAST_DTYPES": INT_DTYPES_64,
    "_INT_LIMITS": {
        dtype: (name, mx.iinfo(dtype).min, mx.iinfo(dtype).max)
        for dtype, name in INT_DTYPES_64.items()
    },
}


class _TableByMode(Mapping[Any, Any]):
    """A table that has the 64-bit entries only while the mode is `explicit_x64`.

    It reads the mode at each lookup, because `keras.config.set_x64_mode` does not tell
    the backend of a change.
    """

    def __init__(self, original: dict[Any, Any], entries: dict[Any, Any]) -> None:
        self._tables = {"off": original, "explicit_x64": original | entries}
        self._mode: Callable[[], str] = CONFIG["x64_mode"]

    def __getitem__(self, key: Any) -> Any:
        return self._tables[self._mode()][key]

    # Every op looks up absent keys, and `Mapping.get` would pay for a KeyError on each.
    def get(self, key: Any, default: Any = None) -> Any:
        return self._tables[self._mode()].get(key, default)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._tables[self._mode()])

    def __len__(self) -> int:
        return len(self._tables[self._mode()])


def table_swaps() -> Iterator[tuple[object, object]]:
    """Yields each original table with its replacement."""
    yield CONFIG["_X64_BACKENDS"], CONFIG["_X64_BACKENDS"] | {"mlx"}
    for name, entries in _ENTRIES_64.items():
        original = CORE[name]
        expected = _entry_types(entries)
        if not isinstance(original, dict) or expected - _entry_types(original):
            raise internals_changed(f"{CORE.name}.{name} has another layout")
        yield original, _TableByMode(original, entries)


def _entry_types(table: dict[Any, Any]) -> set[tuple[type, type]]:
    return {
        (np.dtype if isinstance(key, np.dtype) else type(key), type(value))
        for key, value in table.items()
    }
