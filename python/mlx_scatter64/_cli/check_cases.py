"""Scatters with heavy collisions, and their results in Python's own numbers."""

import functools
import itertools
import math
import operator
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import mlx.core as mx

from .._core.convert import is_integer
from .._ops.at import at
from .._ops.atomics import atomic_add, atomic_cas

_PARTS = operator.attrgetter("real", "imag")
_COMBINE: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "maximum": functools.partial(max, key=_PARTS),
    "minimum": functools.partial(min, key=_PARTS),
    "set": lambda _, update: update,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
}
_HIGH_WORDS = (0, 1, 2**31 - 1, 2**31, 2**32 - 1)
# Values, and how often each is drawn, that round in no dtype and no order.
_EXACT_FLOATS: dict[str, dict[complex, int]] = {
    "add": {0.0: 20, 1.0: 1, -1.0: 1, 3.0: 1, -3.0: 1},
    "divide": {1.0: 300, -1.0: 300, 2.0: 1, 0.5: 1},
    "maximum": {-(2.0**n): 2 ** (n + 5) for n in range(-5, 6)},
}
_EXACT_COMPLEX: dict[str, dict[complex, int]] = {
    "add": {1: 1, -1: 1, 3j: 1, -3j: 1},
    "multiply": {1j: 300, -1: 300, 1 + 1j: 1, 0.5 - 0.5j: 1},
    "minimum": {complex(n // 99, n): n for n in range(1, 999)},
}
# A method, and its dtypes for the layouts of _PATHS in turn. Elements of 32 bits have
# atomics of their own, and smaller ones share a word.
_NARROW_CASES = [
    ("subtract", mx.int32, mx.int8),
    ("multiply", mx.uint16, mx.int32),
    ("bitwise_and", mx.uint32, mx.int32),
    ("bitwise_or", mx.int32, mx.uint32),
    ("bitwise_xor", mx.uint8, mx.int16),
    ("minimum", mx.int32, mx.uint32),
    ("maximum", mx.bfloat16, mx.float32),
    ("add", mx.float16, mx.float32),
    ("divide", mx.float32, mx.bfloat16),
    ("set", mx.int8, mx.uint16),
]


def _colliding(rng: random.Random, size: int, count: int) -> list[int]:
    """Runs of a few hot indices, some negative, and a few past the end."""
    hot = [rng.randrange(-size, size) for _ in range(63)] + [size]
    index: list[int] = []
    while len(index) < count:
        index += [rng.choice(hot)] * rng.choice((1, 1, 1, 1, 2, 5))
    return index[:count]


def _spread(rng: random.Random, size: int, count: int) -> list[int]:
    return rng.choices(range(size), k=count)


def _padded(rng: random.Random, size: int, count: int) -> list[int]:
    return [i * (rng.random() < 0.2) for i in _spread(rng, size, count)]


def _sorted(rng: random.Random, size: int, count: int) -> list[int]:
    return sorted(_spread(rng, size, count))


def _unique(rng: random.Random, size: int, count: int) -> list[int]:
    return rng.sample(range(size), count)


@dataclass(frozen=True)
class Layout:
    name: str
    # Rows that one index array selects, or the sides of a box that several do.
    sides: tuple[int, ...]
    row_length: int = 1
    is_unaligned: bool = False
    # Enough for dozens of threadgroups to contend at once.
    updates: int = 2**14
    index_dtype: mx.Dtype = mx.int32
    # Makes `count` indices into an axis of `size`.
    draw: Callable[[random.Random, int, int], list[int]] = _colliding
    # The promise that the indices are made to keep.
    promise: str = ""


# A small output is copied into threadgroup memory, and a large one has a cache there.
_SMALL = Layout("small output", (37,), index_dtype=mx.int64)
_LARGE = Layout("large output", (9001,))
_SHORT_ROWS = Layout("short rows", (700,), row_length=8, updates=2**13)
_LONG_ROWS = Layout("long rows", (20,), row_length=260, updates=260 * 50)
# Each takes another of the kernels' paths.
_PATHS = (_SMALL, _LARGE, _SHORT_ROWS, _LONG_ROWS)
# Each takes another of a path's loops, for several steps.
_LOOPS = (
    Layout("spread", (3 * 2**16,), updates=2**16, draw=_spread),
    Layout("padded", (9001,), updates=2**16, draw=_padded),
    Layout("padded, small output", (37,), updates=2**16, draw=_padded),
    Layout("long runs", (701,), updates=2**17, draw=_sorted),
    Layout("spread rows", (3000,), row_length=20, updates=20 * 3000, draw=_spread),
    Layout("few rows", (3,), row_length=40, updates=40 * 2000),
)
# With few updates, scratch is a hash table.
_HASHED = Layout("hashed", (2**8, 2**8), updates=2**12)
_ONE_ROW = Layout("one row", (3,), row_length=2**10, updates=2**10)
_UNIQUE = Layout(
    "unique", (5000,), updates=2**12, draw=_unique, promise="unique_indices"
)
_UNIQUE_PATHS = (
    _UNIQUE,
    replace(_UNIQUE, name="unique, int64 indices", index_dtype=mx.int64),
    replace(_UNIQUE, name="unique, short rows", sides=(999,), row_length=8),
    replace(_UNIQUE, name="unique, long rows", sides=(99,), row_length=64),
)
_SORTED = Layout("sorted", (5000,), draw=_sorted, promise="indices_are_sorted")
# No slot has enough updates to leave Python's order, so these may round.
_SPARSE = Layout("few collisions", (9001,), updates=2**8)
_RARE = Layout("five indices, unaligned", (3, 4, 2, 5, 3), is_unaligned=True)


@dataclass(frozen=True)
class Problem:
    scatter: Callable[[], mx.array]
    wanted: list[complex]


@dataclass(frozen=True)
class Case:
    method: str
    dtype: mx.Dtype
    layout: Layout
    deterministic: bool = False
    # Whether float64 updates come as float32, for the device to cast back.
    casts: bool = False

    def __str__(self) -> str:
        dtype = str(self.dtype).rpartition(".")[2]
        order = ", in order" * self.deterministic
        return f"{self.method}, {dtype}, {self.layout.name}{order}"

    def problem(self) -> Problem:
        rng = random.Random(str(self))
        sides, length = self.layout.sides, self.layout.row_length
        count = self.layout.updates // length
        indices = [self.layout.draw(rng, side, count) for side in sides]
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
        start = self._values(rng, length * math.prod(sides))
        x = self._array(start, *sides, length)
        arrays = tuple(mx.array(index, self.layout.index_dtype) for index in indices)
        if self.method.startswith("atomic"):
            return self._atomic(x, arrays, slots, start, self._values(rng, len(slots)))
        selection = at(x)[arrays]
        if self.method == "get":
            found = [0 if slot is None else start[slot] for slot in slots]
            return Problem(selection.get, found)

        updates = self._values(rng, len(slots))
        wanted = list(start)
        combine = _COMBINE[self.method]
        for slot, update in zip(slots, updates, strict=True):
            if slot is not None:
                wanted[slot] = combine(wanted[slot], update)
                if is_integer(self.dtype):
                    wanted[slot] = self._wrapped(wanted[slot])

        method = getattr(selection, self.method)
        update_rows = self._array(updates, -1, length)
        if self.casts:
            update_rows = update_rows.astype(mx.float32, stream=mx.cpu)
        options = {self.layout.promise: True} if self.layout.promise else {}
        options["deterministic"] = self.deterministic
        return Problem(lambda: method(update_rows, **options), wanted)

    def _atomic(
        self,
        x: mx.array,
        index: tuple[mx.array, ...],
        slots: list[int | None],
        held: list[int],
        updates: list[int],
    ) -> Problem:
        """What the updates find. A swap expects that, or one time in three not."""
        swaps = self.method == "atomic_cas"
        found, expected = [], []
        for slot, update in zip(slots, updates, strict=True):
            old, misses = 0 if slot is None else held[slot], update % 3 == 0
            found.append(old)
            expected.append(old ^ misses)
            if slot is not None and not (swaps and misses):
                held[slot] = update if swaps else self._wrapped(old + update)
        values, guesses = self._array(updates, -1, 1), self._array(expected, -1, 1)
        if swaps:
            return Problem(lambda: atomic_cas(x, index, guesses, values)[1], [*found])
        return Problem(lambda: atomic_add(x, index, values)[1], [*found])

    @functools.cached_property
    def _limits(self) -> tuple[int, int]:
        return mx.iinfo(self.dtype).min, 2 ** (8 * self.dtype.size)

    def _wrapped(self, value: int) -> int:
        lowest, modulus = self._limits
        return (value - lowest) % modulus + lowest

    def _values(self, rng: random.Random, count: int) -> list[Any]:
        """Values that keep a slot from settling on a constant, which hides faults."""
        if self.dtype == mx.float64 and not self.casts:
            # From the subnormal to what overflows, with many of one size.
            powers = rng.choices((-1060, -30, 0, 0, 0, 1023), k=count)
            return [
                math.ldexp(rng.uniform(0.1, 1) * rng.choice((1, -1)), n) for n in powers
            ]
        if not is_integer(self.dtype):
            table = _EXACT_COMPLEX if self.dtype == mx.complex64 else _EXACT_FLOATS
            choices, weights = zip(*table[self.method].items(), strict=True)
            return rng.choices(choices, weights, k=count)
        bits = [rng.getrandbits(64) for _ in range(count)]
        if self.method == "multiply":
            bits = [b | (b % 2039 != 0) for b in bits]
        elif self.method in ("maximum", "minimum"):
            bits = [_HIGH_WORDS[b % 5] << 32 | b >> 32 for b in bits]
        elif self.method in ("bitwise_and", "bitwise_or"):
            flip = -(self.method == "bitwise_and")
            bits = [(b % 61 == 0) << b % 64 ^ flip for b in bits]
        return list(map(self._wrapped, bits))

    def _array(self, values: list[Any], *shape: int) -> mx.array:
        if self.dtype.size < 8 or not is_integer(self.dtype):
            return mx.array(values, self.dtype).reshape(*shape, stream=mx.cpu)
        padding = bytes(self.layout.is_unaligned)
        data = b"".join((value % 2**64).to_bytes(8, "little") for value in values)
        raw = mx.array(list(padding + data), mx.uint8)
        return raw[len(padding) :].view(self.dtype).reshape(*shape)


def cases() -> Iterator[Case]:
    for method in (*(m for m in _COMBINE if m != "divide"), "get"):
        # Only an order tells the two dtypes apart.
        for dtype in [mx.int64] + [mx.uint64] * (method in ("maximum", "minimum")):
            yield from (Case(method, dtype, layout) for layout in _PATHS)
    yield from (Case("add", mx.int64, layout) for layout in (*_LOOPS, _SORTED))
    yield Case("add", mx.uint64, _RARE)
    yield from (Case(method, mx.int64, _HASHED) for method in ("multiply", "set"))
    for method, *dtypes in _NARROW_CASES:
        for dtype, layout in zip(itertools.cycle(dtypes), _PATHS):
            yield Case(method, dtype, layout)
    yield Case("atomic_add", mx.int64, _SMALL)
    yield Case("atomic_cas", mx.uint32, _SMALL)
    yield Case("divide", mx.float16, _ONE_ROW)
    yield from (Case("minimum", mx.int64, layout) for layout in _UNIQUE_PATHS)
    for method in ("add", "divide"):
        yield Case(method, mx.float64, _SMALL, casts=True)
    yield from (Case("maximum", mx.float64, layout, casts=True) for layout in _PATHS)
    yield Case("subtract", mx.float64, _SPARSE)
    yield Case("multiply", mx.float64, _ONE_ROW)
    yield Case("divide", mx.float64, _UNIQUE)
    for method in _EXACT_COMPLEX:
        yield Case(method, mx.complex64, _SMALL)
    for dtype in (mx.float16, mx.bfloat16, mx.float32):
        yield Case("add", dtype, _SMALL, deterministic=True)
