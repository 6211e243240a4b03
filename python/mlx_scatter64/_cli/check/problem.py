"""Builds the inputs of one case of `check`, and computes its result in plain Python.

A *slot* is one element of the output, numbered as if the output were flat.
"""

import functools
import math
import operator
import random
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import mlx.core as mx

from ..._core.dtypes import dtype_name, is_integer
from ..._core.options import Options
from ..._ext import find_ties
from ..._indexing.parser import ParsedIndex
from ..._ops.at import at
from ..._ops.atomics import atomic_add, atomic_cas
from .layouts import Layout
from .values import exact_floats, full_range_float64, integers, long_float64, wrapped

_REAL_THEN_IMAG = operator.attrgetter("real", "imag")
# How each method of `at` combines a slot's value with an update.
COMBINE: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "maximum": functools.partial(max, key=_REAL_THEN_IMAG),
    "minimum": functools.partial(min, key=_REAL_THEN_IMAG),
    "set": lambda _, update: update,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
}


@dataclass(frozen=True)
class Problem:
    """A call that is ready to run, and the flattened result that it must give."""

    scatter: Callable[[], mx.array]
    wanted: Sequence[complex]
    # The error allowed: absolute for a value up to 1, and relative for a larger one.
    tolerance: float = 0
    # Whether its threads contend, so that another run might give another result.
    has_races: bool = True


@dataclass(frozen=True)
class Case:
    """One line of `check`'s report. Its name seeds its random inputs."""

    method: str
    dtype: mx.Dtype
    layout: Layout
    deterministic: bool = False
    # A narrower dtype to pass the updates in, so that the device must cast them.
    updates_dtype: mx.Dtype | None = None

    def __str__(self) -> str:
        dtype = dtype_name(self.dtype)
        order = ", deterministic" * self.deterministic
        cast = " by a cast" * (self.updates_dtype is not None)
        return f"{self.method}, {dtype}{cast}, {self.layout.name}{order}"

    def problem(self) -> Problem:
        rng = random.Random(str(self))
        sides, length = self.layout.sides, self.layout.row_length
        count = self.layout.updates // length
        indices = [self.layout.draw(rng, side, count) for side in sides]
        # None marks an update whose index is out of bounds, which is dropped.
        rows: list[int | None] = [0] * len(indices[0])
        for side, index in zip(sides, indices, strict=True):
            rows = [
                row * side + i % side if row is not None and i < side else None
                for row, i in zip(rows, index, strict=True)
            ]
        slots = [
            None if row is None else row * length + column
            for row in rows
            for column in range(length)
        ]
        initial = self._values(rng, length * math.prod(sides))
        x = self._array(initial, *sides, length)
        arrays = tuple(mx.array(index, self.layout.index_dtype) for index in indices)
        if self.method.startswith("atomic"):
            return self._atomic_problem(
                x, arrays, slots, initial, self._values(rng, len(slots))
            )
        selection = at(x)[arrays]
        if self.method == "get":
            gathered = [0 if slot is None else initial[slot] for slot in slots]
            return Problem(selection.get, gathered)

        updates = self._values(rng, len(slots))
        if self.method == "ties":
            return self._ties_problem(x, arrays, slots, initial, updates)
        wanted = list(initial)
        combine = COMBINE[self.method]
        for slot, update in zip(slots, updates, strict=True):
            if slot is not None:
                wanted[slot] = combine(wanted[slot], update)

        method = getattr(selection, self.method)
        update_rows = self._array(updates, -1, length)
        if self.updates_dtype is not None:
            update_rows = update_rows.astype(self.updates_dtype, stream=mx.cpu)
        options = {self.layout.promise: True} if self.layout.promise else {}
        options["deterministic"] = self.deterministic
        wanted = wrapped(wanted, self.dtype)
        return Problem(lambda: method(update_rows, **options), wanted)

    def _ties_problem(
        self,
        x: mx.array,
        index: tuple[mx.array, ...],
        slots: list[int | None],
        initial: list[Any],
        updates: list[Any],
    ) -> Problem:
        """The step of `segment_argmax` and of a maximum's gradient that compares."""
        own = [None if slot is None else initial[slot] for slot in slots]
        updates[::2] = (value or 0 for value in own[::2])
        rows = self._array(updates, -1, self.layout.row_length)
        parsed, options = ParsedIndex([*index]), Options("check")
        wanted = list(map(operator.eq, own, updates))
        return Problem(lambda: find_ties(x, parsed, options, rows), wanted)

    def _atomic_problem(
        self,
        x: mx.array,
        index: tuple[mx.array, ...],
        slots: list[int | None],
        current: list[int],
        updates: list[int],
    ) -> Problem:
        """Checks the old values that an atomic returns.

        One compare-and-swap in three is made to fail, by expecting another value.
        """
        is_cas = self.method == "atomic_cas"
        old_values, expected = [], []
        for slot, update in zip(slots, updates, strict=True):
            old, should_fail = 0 if slot is None else current[slot], update % 3 == 0
            old_values.append(old)
            expected.append(old ^ should_fail)
            if slot is not None and not (is_cas and should_fail):
                current[slot] = update if is_cas else old + update
        values, comparands = (
            self._array(wrapped(a, self.dtype), -1, self.layout.row_length)
            for a in (updates, expected)
        )
        wanted = wrapped(old_values, self.dtype)
        if is_cas:
            return Problem(lambda: atomic_cas(x, index, comparands, values)[1], wanted)
        return Problem(lambda: atomic_add(x, index, values)[1], wanted)

    def _values(self, rng: random.Random, count: int) -> list[Any]:
        dtype = self.updates_dtype or self.dtype
        method = "add" if self.method == "ties" else self.method
        if is_integer(dtype):
            return integers(rng, count, method, dtype)
        if dtype != mx.float64:
            return exact_floats(rng, count, method.replace("subtract", "add"), dtype)
        return (long_float64 if method == "add" else full_range_float64)(rng, count)

    def _array(self, values: list[Any], *shape: int) -> mx.array:
        if self.dtype.size < 8 or not is_integer(self.dtype):
            return mx.array(values, self.dtype).reshape(*shape, stream=mx.cpu)
        # Go through bytes, which can be placed at an odd address.
        padding = bytes(self.layout.is_unaligned)
        data = struct.pack(f"{len(values)}Q", *wrapped(values, mx.uint64))
        raw = mx.array(memoryview(padding + data))  # type: ignore[arg-type]
        return raw[len(padding) :].view(self.dtype).reshape(*shape)
