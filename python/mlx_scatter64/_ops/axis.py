"""Scatter along one axis, under the names of MLX's C++ functions."""

import functools
from collections.abc import Callable
from typing import Any, Protocol

import mlx.core as mx

from .._core.arguments import checked_axis, checked_operand
from .._core.naming import named_as
from .._core.options import checked_options
from .._core.types import Index, Mode, StreamOrDevice, Values
from .._dispatch import calls
from .._ext import Reduction

_ARGUMENTS = """

A tuple of arrays indexes consecutive axes, from `axis` on. See `at` for the
other arguments.

torch_scatter's `scatter_add(src, index, dim)` takes other arguments, and gives
another result. For its functions, import `mlx_scatter64.torch_scatter`.
"""
_TORCH_SCATTER_KEYWORDS = frozenset(
    ("src", "index", "dim", "out", "dim_size", "reduce")
)


class _AxisScatter(Protocol):
    def __call__(
        self,
        x: mx.array,
        indices: Index,
        updates: Values,
        axis: int = 0,
        *,
        mode: Mode = "drop",
        where: Values | None = None,
        unique_indices: bool = False,
        indices_are_sorted: bool = False,
        wrap_negative_indices: bool = True,
        deterministic: bool = False,
        stream: StreamOrDevice = None,
    ) -> mx.array: ...


def _along_axis(body: Callable[[calls.Arguments], mx.array]) -> _AxisScatter:
    op = body.__name__

    def function(
        x: mx.array,
        indices: Index,
        updates: Values,
        axis: int = 0,
        *,
        mode: Mode = "drop",
        where: Values | None = None,
        unique_indices: bool = False,
        indices_are_sorted: bool = False,
        wrap_negative_indices: bool = True,
        deterministic: bool = False,
        stream: StreamOrDevice = None,
    ) -> mx.array:
        operand = checked_operand(op, x)
        before = (slice(None),) * checked_axis(op, axis, operand.shape)
        index = before + (indices if isinstance(indices, tuple) else (indices,))
        options = checked_options(
            op,
            stream=stream,
            mode=mode,
            unique_indices=unique_indices,
            indices_are_sorted=indices_are_sorted,
            wrap_negative_indices=wrap_negative_indices,
            deterministic=deterministic,
        )
        return body((operand, index, updates, options, where))

    @functools.wraps(named_as(body, function, _ARGUMENTS))
    def checked(*args: Any, **kwargs: Any) -> mx.array:
        if foreign := kwargs and _TORCH_SCATTER_KEYWORDS.intersection(kwargs):
            raise TypeError(
                f"[{op}] It has no argument {min(foreign)!r}. For torch_scatter's "
                "functions, import them from mlx_scatter64.torch_scatter. This one is "
                f"{op}(x, indices, updates, axis=0)."
            )
        return function(*args, **kwargs)

    return checked


@_along_axis
def scatter(arguments: calls.Arguments) -> mx.array:
    """`at(x)[:, ..., indices].set(updates)`, with `indices` at `axis`."""
    return calls.scatter(Reduction.SET, *arguments)


@_along_axis
def scatter_add(arguments: calls.Arguments) -> mx.array:
    """`at(x)[:, ..., indices].add(updates)`, with `indices` at `axis`."""
    return calls.scatter(Reduction.ADD, *arguments)


@_along_axis
def scatter_prod(arguments: calls.Arguments) -> mx.array:
    """`at(x)[:, ..., indices].multiply(updates)`, with `indices` at `axis`."""
    return calls.scatter(Reduction.MULTIPLY, *arguments)


@_along_axis
def scatter_max(arguments: calls.Arguments) -> mx.array:
    """`at(x)[:, ..., indices].maximum(updates)`, with `indices` at `axis`."""
    return calls.scatter(Reduction.MAXIMUM, *arguments)


@_along_axis
def scatter_min(arguments: calls.Arguments) -> mx.array:
    """`at(x)[:, ..., indices].minimum(updates)`, with `indices` at `axis`."""
    return calls.scatter(Reduction.MINIMUM, *arguments)
