"""For the decorators that give a family of public functions its one signature."""

from collections.abc import Callable
from typing import TypeVar

_Function = TypeVar("_Function", bound=Callable[..., object])


def named_as(
    body: Callable[..., object], function: _Function, more: str = ""
) -> _Function:
    """Gives `function` the name and the docstring of `body`, followed by `more`."""
    function.__name__, function.__qualname__ = body.__name__, body.__qualname__
    function.__module__, function.__doc__ = body.__module__, f"{body.__doc__}{more}"
    return function
