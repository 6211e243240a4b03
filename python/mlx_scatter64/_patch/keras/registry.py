"""Declares overrides for Keras' functions, and checks that they still match Keras.

An override takes the original function as its first argument, and then the original's
own parameters:

    @NUMPY.override("signbit")
    def _signbit(original, x): ...
"""

import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from .loading import INSTALL_HINT

Function = Callable[..., Any]


def internals_changed(what: str) -> RuntimeError:
    return RuntimeError(
        f"[keras.patch] The internals of Keras or keras-mlx have changed: {what}. "
        + INSTALL_HINT
    )


@dataclass(frozen=True)
class KerasModule:
    """A module of Keras or keras-mlx, or a class in one, known by its name.

    It is looked up at each use, as `keras.config.set_backend` imports Keras afresh.
    """

    name: str
    class_name: str = ""

    def resolve(self) -> object:
        """The module or the class itself."""
        module = sys.modules[self.name]
        return vars(module)[self.class_name] if self.class_name else module

    def __getitem__(self, attribute: str) -> Any:
        try:
            return vars(self.resolve())[attribute]
        except KeyError:
            raise internals_changed(f"{self.name}.{attribute} is missing") from None

    def override(self, *names: str) -> Callable[[Function], Function]:
        """A decorator that registers one override for each of the named functions."""

        def register(function: Function) -> Function:
            OVERRIDES.extend(Override(self, name, function) for name in names)
            return function

        return register

    def function(self, name: str) -> Function:
        """One of Keras' functions, for overrides to call.

        It is looked up at each call, so it may itself be overridden.
        """
        REQUIRED_FUNCTIONS.append((self, name))
        return lambda *args, **kwargs: self[name](*args, **kwargs)


class Override(NamedTuple):
    module: KerasModule
    name: str
    function: Function

    def bind(self) -> tuple[Function, Function]:
        """Returns Keras' function, and the one to put in its place.

        Raises if their parameters differ. An override with `*args` needs to match only
        the parameters before that.
        """
        original = self.module[self.name]
        theirs, _ = _named_parameters(original)
        ours, has_varargs = _named_parameters(
            functools.partial(self.function, original)
        )
        if ours != (theirs[: len(ours)] if has_varargs else theirs):
            signature = inspect.signature(original)
            raise internals_changed(
                f"{self.module.name}.{self.name} now takes {signature}"
            )

        # Keras saves a function by its module and name. These must stay the original's,
        # so that a saved model does not refer to this package.
        @functools.wraps(original)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            return self.function(original, *args, **kwargs)

        return original, replacement


def _named_parameters(function: Function) -> tuple[list[tuple[str, Any]], bool]:
    """Each parameter's name and default, and whether there is a `*args` too."""
    parameters = inspect.signature(function).parameters.values()
    return (
        [(p.name, p.default) for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD],
        any(p.kind == p.VAR_POSITIONAL for p in parameters),
    )


OVERRIDES: list[Override] = []
# What overrides call. `patch()` checks that each exists before it changes anything.
REQUIRED_FUNCTIONS: list[tuple[KerasModule, str]] = []
