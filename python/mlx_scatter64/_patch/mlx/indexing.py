"""Overrides for MLX's indexed updates: `x.at[index]` and `x[index] = value`."""

import functools
from typing import Any

import mlx.core as mx

from ..._core.naming import named_as
from ..._core.options import Options
from ..._core.types import Index
from ..._ext import overwrite
from ..._indexing.parser import ParsedIndex, parse_index
from ..._ops.at import Indexer, Selection
from . import levels
from .unsupported import is_dtype_error

_original_at = vars(mx.array)["at"].fget
_original_setitem = mx.array.__setitem__


def parsed_array_index(method: str, x: mx.array, index: Any) -> ParsedIndex | None:
    """The index, parsed, if it has an array of integers.

    A boolean mask does not count, as it cannot be out of range or repeat a slot.
    """
    items = index if isinstance(index, tuple) else (index,)
    if not any(isinstance(item, mx.array | list) for item in items):
        return None
    parsed = parse_index(index, x, Options(f"at.{method}"))
    has_array = any(isinstance(entry, mx.array) for entry in parsed.entries)
    return parsed if has_array else None


def _with_defaults(**options: Any) -> dict[str, Any]:
    """A call's options, and the patch's own for any that it leaves out."""
    return {"deterministic": levels.current == levels.DETERMINISTIC, **options}


def _run_ours(method: str, x: mx.array, index: Any, value: Any) -> mx.array:
    if x.dtype == mx.uint64 and isinstance(value, int) and -(2**63) <= value < 0:
        # MLX wraps a negative value on the CPU, and the GPU must give the same result.
        value += 2**64
    result: mx.array = getattr(Selection(x, index), method)(value, **_with_defaults())
    return result


def _fall_back(
    mlx_error: Exception, method: str, x: mx.array, index: Index, value: Any
) -> mx.array:
    """Does the update in this package, after MLX has raised `mlx_error` for it."""
    try:
        return _run_ours(method, x, index, value)
    except (TypeError, ValueError, IndexError) as our_error:
        # Programs may catch MLX's error, so raise that one unless it does not say
        # what is wrong with the call.
        is_internal = isinstance(mlx_error, SystemError | RuntimeError)
        ours_says_more = is_internal or is_dtype_error(mlx_error)
        raise (our_error if ours_says_more else mlx_error) from None


def _shared_with_mlx(name: str) -> Any:
    """The `Selection` method `name`, which by default tries MLX's method first."""
    ours = getattr(Selection, name)

    def method(self: Selection, value: Any, **options: Any) -> Any:
        # MLX's methods take no options.
        if options:
            return ours(self, value, **_with_defaults(**options))
        x, index = self._operand, self._index
        if levels.current and (parsed := parsed_array_index(name, x, index)):
            return _run_ours(name, x, parsed, value)
        try:
            return getattr(_original_at(x)[index], name)(value)
        except Exception as error:
            return _fall_back(error, name, x, index, value)

    return named_as(ours, method)


def _only_ours(name: str) -> Any:
    """A method that MLX lacks, and whose floats depend on the order of updates."""
    ours = getattr(Selection, name)

    @functools.wraps(ours)
    def method(self: Selection, *args: Any, **options: Any) -> Any:
        return ours(self, *args, **_with_defaults(**options))

    return method


class _PatchedSelection(Selection):
    """What `x.at[index]` returns. Its other methods are inherited."""

    __slots__ = ()

    add = _shared_with_mlx("add")
    subtract = _shared_with_mlx("subtract")
    multiply = _shared_with_mlx("multiply")
    divide = _shared_with_mlx("divide")
    maximum = _shared_with_mlx("maximum")
    minimum = _shared_with_mlx("minimum")
    power = _only_ours("power")
    get = _only_ours("get")


class _PatchedIndexer(Indexer):
    """What `x.at` returns."""

    __slots__ = ()

    def __getitem__(self, index: Index) -> Selection:
        return _PatchedSelection(self._operand, index)

    def __getattr__(self, name: str) -> Any:
        """Leaves a call with no index, such as `x.at.add(1)`, for MLX to reject."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(_original_at(self._operand), name)


at = property(_PatchedIndexer, doc=mx.array.at.__doc__)


def setitem(x: mx.array, index: Any, value: Any) -> None:
    if levels.current and (parsed := parsed_array_index("set", x, index)):
        result = _run_ours("set", x, parsed, value)
    else:
        try:
            return _original_setitem(x, index, value)
        except Exception as error:
            result = _fall_back(error, "set", x, index, value)
    overwrite(x, result)
