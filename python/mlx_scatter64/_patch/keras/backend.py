"""How the mends name the parts of Keras, and check that they are still there."""

import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import mlx.core as mx

from .loading import INSTALL

# The function that a mend wraps, which it gets as its first argument.
Stock = Callable[..., Any]
Replacement = Callable[..., Any]

WIDE = {mx.int64: "int64", mx.uint64: "uint64"}


def is_wide(x: object) -> bool:
    return isinstance(x, mx.array) and x.dtype in WIDE


def changed(what: str) -> RuntimeError:
    return RuntimeError(
        f"[keras.patch] The internals of Keras or keras-mlx have changed: {what}. "
        + INSTALL
    )


@dataclass(frozen=True)
class Module:
    """Looked up at each use, as `keras.config.set_backend` imports Keras afresh."""

    name: str
    # For the methods of a class in it.
    class_name: str = ""

    def owner(self) -> object:
        module = sys.modules[self.name]
        return vars(module)[self.class_name] if self.class_name else module

    def __getitem__(self, attribute: str) -> Any:
        try:
            return vars(self.owner())[attribute]
        except KeyError:
            raise changed(f"{self.name}.{attribute} is missing") from None

    def mends(self, *names: str) -> Callable[[Replacement], Replacement]:
        """Declares a stand-in for each named function of this module."""

        def declare(function: Replacement) -> Replacement:
            MENDS.extend(Mend(self, name, function) for name in names)
            return function

        return declare

    def helper(self, name: str) -> Callable[..., Any]:
        """A function that mends call, as it stands at the time."""
        HELPERS.append((self, name))
        return lambda *args, **kwargs: self[name](*args, **kwargs)


class Mend(NamedTuple):
    module: Module
    name: str
    function: Replacement

    def swap(self) -> tuple[Stock, Replacement]:
        stock = self.module[self.name]
        theirs, _ = _named_parameters(stock)
        ours, takes_any_more = _named_parameters(
            functools.partial(self.function, stock)
        )
        if ours != (theirs[: len(ours)] if takes_any_more else theirs):
            signature = inspect.signature(stock)
            raise changed(f"{self.module.name}.{self.name} now takes {signature}")

        @functools.wraps(stock)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            return self.function(stock, *args, **kwargs)

        return stock, replacement


def _named_parameters(function: Stock) -> tuple[list[tuple[str, Any]], bool]:
    """Their names and defaults, and whether there is a `*args` too."""
    parameters = inspect.signature(function).parameters.values()
    return (
        [(p.name, p.default) for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD],
        any(p.kind == p.VAR_POSITIONAL for p in parameters),
    )


MENDS: list[Mend] = []
HELPERS: list[tuple[Module, str]] = []

CONFIG = Module("keras.src.backend.config")
DTYPES = Module("keras.src.backend.common.dtypes")
VARIABLE = Module("keras.src.backend.common.variables", "Variable")
TREE = Module("keras.src.tree")
RANDOM = Module("keras_mlx.src.random")
CORE, IMAGE, LINALG, MATH, NN, NUMPY = (
    Module(f"keras_mlx.src.ops.{name}")
    for name in ("core", "image", "linalg", "math", "nn", "numpy")
)

tensor = CORE.helper("convert_to_tensor")
mlx_dtype = CORE.helper("to_mlx_dtype")
promoted = NUMPY.helper("_promote")
