"""Python's part in keeping calls in order. See mlx_scatter64/distributed/sequence.h."""

import threading
import weakref
from typing import TypeVar, cast

import mlx.core as mx

from ... import _ext

_T = TypeVar("_T")


class _TracedArguments(threading.local):
    """The traced arrays that this thread has passed to calls, and still holds.

    MLX does not say when a trace ends. But once these are gone, it has.
    """

    def __init__(self) -> None:
        self.by_id: weakref.WeakValueDictionary[int, mx.array] = (
            weakref.WeakValueDictionary()
        )


_traced = _TracedArguments()


def begin_call(group: mx.distributed.Group, *arguments: _T) -> list[_T]:
    """Deals with any calls that an earlier trace left, and returns what to work on."""
    if group.size() == 1:
        return list(arguments)
    _ext.settle(bool(_traced.by_id), group)
    if not _ext.is_tracing():
        return list(arguments)

    def prepared(argument: _T) -> _T:
        if not isinstance(argument, mx.array):
            return argument
        if _ext.has_placeholder(argument):
            _traced.by_id[id(argument)] = argument
        return cast(_T, _ext.as_argument(argument, group))

    return list(map(prepared, arguments))
