"""keras-mlx's tables of dtypes, with the 64-bit integers let through."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import mlx.core as mx
import numpy as np

from .backend import CONFIG, CORE, WIDE, changed

_WIDE_ENTRIES: dict[str, dict[Any, Any]] = {
    "MLX_DTYPES": {name: dtype for dtype, name in WIDE.items()},
    "_CAPPED_MLX_DTYPES": {dtype: dtype for dtype in WIDE},
    "_CAPPED_NUMPY_DTYPES": {np.dtype(name): name for name in WIDE.values()},
    "_NUMPY_CAST_DTYPES": WIDE,
    "_INT_LIMITS": {
        dtype: (name, mx.iinfo(dtype).min, mx.iinfo(dtype).max)
        for dtype, name in WIDE.items()
    },
}


class _ByMode(Mapping[Any, Any]):
    """Follows `keras.config.set_x64_mode`, which tells no backend of a change."""

    def __init__(self, stock: dict[Any, Any], wide: dict[Any, Any]) -> None:
        self._tables = {"off": stock, "explicit_x64": stock | wide}
        self._mode: Callable[[], str] = CONFIG["x64_mode"]

    def __getitem__(self, key: Any) -> Any:
        return self._tables[self._mode()][key]

    # Every op misses here, and Mapping's own would raise and catch a KeyError.
    def get(self, key: Any, default: Any = None) -> Any:
        return self._tables[self._mode()].get(key, default)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._tables[self._mode()])

    def __len__(self) -> int:
        return len(self._tables[self._mode()])


def table_swaps() -> Iterator[tuple[object, object]]:
    yield CONFIG["_X64_BACKENDS"], CONFIG["_X64_BACKENDS"] | {"mlx"}
    for name, wide in _WIDE_ENTRIES.items():
        stock = CORE[name]
        if not isinstance(stock, dict) or _kinds(wide) - _kinds(stock):
            raise changed(f"{CORE.name}.{name} has another layout")
        yield stock, _ByMode(stock, wide)


def _kinds(table: dict[Any, Any]) -> set[tuple[type, type]]:
    return {
        (np.dtype if isinstance(key, np.dtype) else type(key), type(value))
        for key, value in table.items()
    }
