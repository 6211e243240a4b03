"""Runs a call of `check` as it is, under `mx.vmap` and under `mx.compile`."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import mlx.core as mx

from .problem import Problem

Vector = list[Any]
# The step of the central differences that give the expected derivatives.
_STEP = 2**-20


@dataclass(frozen=True)
class Composite:
    """A call that runs partly on MLX's own ops, and the same in plain Python."""

    name: str
    call: Callable[..., mx.array]
    formula: Callable[..., Vector]
    # The dtype and the values of each argument.
    arguments: tuple[tuple[mx.Dtype, Vector], ...]
    # How many of the first arguments to take the jvp and the vjp by.
    differentiated: int = 0
    # The error allowed: absolute for a value up to 1, and relative for a larger one.
    tolerance: float = 0
    # False for a call that reads the values of its arguments.
    can_be_traced: bool = True

    def cases(self) -> Iterator["CompositeCase"]:
        transforms = ["vmap", "compile"] if self.can_be_traced else []
        return (CompositeCase(self, transform) for transform in ["", *transforms])

    def results(self, *arrays: mx.array) -> mx.array:
        """The call's result, followed by any jvp and vjp, as one vector.

        The arguments serve as the tangents, and the result as the cotangent.
        """
        primals, rest = arrays[: self.differentiated], arrays[self.differentiated :]
        result = self.call(*arrays)
        if not primals:
            return result.flatten()

        def call(*primals: mx.array) -> mx.array:
            return self.call(*primals, *rest)

        _, changes = mx.jvp(call, list(primals), list(primals))
        _, gradients = mx.vjp(call, list(primals), [result])
        return mx.concatenate([result, *changes, *gradients])

    def wanted(self, *vectors: Vector) -> Vector:
        result = self.formula(*vectors)
        changes, gradients = [0] * len(result), []
        for argument, vector in enumerate(vectors[: self.differentiated]):
            for place, value in enumerate(vector):
                slopes = self._slopes(vectors, argument, place)
                changes = [c + s * value for c, s in zip(changes, slopes, strict=True)]
                pairs = zip(slopes, result, strict=True)
                gradients.append(sum(slope.conjugate() * r for slope, r in pairs))
        return result + changes + gradients if gradients else result

    def _slopes(self, vectors: tuple[Vector, ...], argument: int, place: int) -> Vector:
        def moved(by: float) -> Vector:
            copies = list(map(list, vectors))
            copies[argument][place] += by
            return self.formula(*copies)

        pairs = zip(moved(_STEP), moved(-_STEP), strict=True)
        return [(above - below) / (2 * _STEP) for above, below in pairs]


@dataclass(frozen=True)
class CompositeCase:
    """One line of `check`'s report."""

    composite: Composite
    transform: str

    def __str__(self) -> str:
        return self.composite.name + f", under {self.transform}" * bool(self.transform)

    def problem(self) -> Problem:
        composite = self.composite
        vectors = [vector for _, vector in composite.arguments]
        calls = [(composite.results, vectors)]
        wanted = composite.wanted(*vectors)
        if self.transform == "compile":
            calls = [(mx.compile(composite.results), vectors)]
        elif self.transform == "vmap":
            calls, wanted = self._batches(vectors)
        dtypes = [dtype for dtype, _ in composite.arguments]

        def run() -> mx.array:
            # MLX's own ops take float64 only on the CPU.
            on_cpu = mx.float64 in dtypes
            with mx.stream(mx.cpu) if on_cpu else contextlib.nullcontext():
                results = [f(*map(mx.array, values, dtypes)) for f, values in calls]
                return mx.concatenate(results)

        return Problem(run, wanted, composite.tolerance, has_races=False)

    def _batches(self, vectors: list[Vector]) -> tuple[list[Any], Vector]:
        """Batches each subset of the arguments, each stacked with its own reverse."""
        calls, wanted = [], []
        for axes in list(itertools.product([None, 0], repeat=len(vectors)))[1:]:
            others = [
                v if a is None else v[::-1] for v, a in zip(vectors, axes, strict=True)
            ]
            values = [
                v if a is None else [v, other]
                for v, other, a in zip(vectors, others, axes, strict=True)
            ]
            calls.append((mx.vmap(self.composite.results, axes), values))
            wanted += self.composite.wanted(*vectors) + self.composite.wanted(*others)
        return calls, wanted
