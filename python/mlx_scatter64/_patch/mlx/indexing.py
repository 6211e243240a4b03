"""Overrides for MLX's indexed updates: `x.at[index]` and `x[index] = value`."""

from typing import Any

import mlx.core as mx

from ..._core.types import Index
from ..._ops.at import Indexer, Selection
from .unsupported import is_dtype_error

_original_at = vars(mx.array)["at"].fget
_original_setitem = mx.array.__setitem__


def _fall_back(
    mlx_error: Exception, method: str, x: mx.array, index: Index, value: Any
) -> mx.array:
    """Does the update in this package, after MLX has raised `mlx_error` for it."""
    if x.dtype == mx.uint64 and isinstance(value, int) and -(2**63) <= value < 0:
        # MLX wraps a negative value on the CPU, and the GPU must give the same result.
        value += 2**64
    try:
        result: mx.array = getattr(Selection(x, index), method)(value)
    except (TypeError, ValueError, IndexError) as our_error:
        # Programs may catch MLX's error, so raise that one unless it does not say
        # what is wrong with the call.
        is_internal = isinstance(mlx_error, SystemError | RuntimeError)
        ours_says_more = is_internal or is_dtype_error(mlx_error)
        raise (our_error if ours_says_more else mlx_error) from None
    return result


def _try_mlx_first(name: str) -> Any:
    """The `Selection` method `name`, made to try MLX's method of that name first."""
    ours = getattr(Selection, name)

    def method(self: Selection, value: Any, **options: Any) -> Any:
        # MLX's methods take no options.
        if options:
            return ours(self, value, **options)
        try:
            return getattr(_original_at(self._operand)[self._index], name)(value)
        except Exception as error:
            return _fall_back(error, name, self._operand, self._index, value)

    method.__name__, method.__doc__ = name, ours.__doc__
    return method


class _PatchedSelection(Selection):
    """What `x.at[index]` returns. The methods that MLX lacks are inherited."""

    __slots__ = ()

    add = _try_mlx_first("add")
    subtract = _try_mlx_first("subtract")
    multiply = _try_mlx_first("multiply")
    divide = _try_mlx_first("divide")
    maximum = _try_mlx_first("maximum")
    minimum = _try_mlx_first("minimum")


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
    try:
        _original_setitem(x, index, value)
    except Exception as error:
        # Assigning to `...` adds nothing to the graph: x just becomes the result.
        _original_setitem(x, ..., _fall_back(error, "set", x, index, value))
