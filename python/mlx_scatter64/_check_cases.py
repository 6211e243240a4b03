"""Scatters with heavy collisions, and their results in Python's own integers."""

import math
import operator
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import mlx.core as mx

from ._at import at

# Enough for hundreds of threadgroups to contend at once.
_UPDATES = 2**16
_COMBINE: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "maximum": max,
    "minimum": min,
    "set": lambda _, update: update,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
}
_HIGH_WORDS = (0, 1, 2**31 - 1, 2**31, 2**32 - 1)


@dataclass(frozen=True)
class Layout:
    name: str
    # Rows that one index array selects, or the sides of a box that several do.
    sides: tuple[int, ...]
    row_length: int = 1
    is_unaligned: bool = False


# A small output is reduced in threadgroup memory, and a large one in place.
_SMALL = Layout("small output", (37,))
_LARGE = Layout("large output", (3 * _UPDATES,))
_ROWS = Layout("rows", (700,), row_length=8)
_RARE = Layout("five indices, unaligned", (3, 4, 2, 5, 3), is_unaligned=True)


@dataclass(frozen=True)
class Problem:
    scatter: Callable[[], mx.array]
    wanted: list[int]


@dataclass(frozen=True)
class Case:
    method: str
    dtype: mx.Dtype
    layout: Layout

    def __str__(self) -> str:
        dtype = str(self.dtype).rpartition(".")[2]
        return f"{self.method}, {dtype}, {self.layout.name}"

    def problem(self) -> Problem:
        rng = random.Random(str(self))
        sides, length = self.layout.sides, self.layout.row_length
        indices = [_colliding(rng, side, _UPDATES // length) for side in sides]
        rows: list[int | None] = [0] * (_UPDATES // length)
        for side, index in zip(sides, indices, strict=True):
            rows = [
                row * side + i % side if row is not None and i < side else None
                for row, i in zip(rows, index, strict=True)
            ]
        start = self._values(rng, length * math.prod(sides))
        updates = self._values(rng, _UPDATES)

        wanted = list(start)
        combine = _COMBINE[self.method]
        for position, update in enumerate(updates):
            if (row := rows[position // length]) is not None:
                slot = row * length + position % length
                wanted[slot] = self._wrapped(combine(wanted[slot], update))

        selection = at(self._array(start).reshape(*sides, length))[
            tuple(mx.array(index) for index in indices)
        ]
        update_rows = self._array(updates).reshape(-1, length)
        return Problem(lambda: getattr(selection, self.method)(update_rows), wanted)

    def _wrapped(self, value: int) -> int:
        lowest = -(2**63) if self.dtype == mx.int64 else 0
        return (value - lowest) % 2**64 + lowest

    def _values(self, rng: random.Random, count: int) -> list[int]:
        """Values that keep a slot from settling on a constant, which hides faults."""
        bits = [rng.getrandbits(64) for _ in range(count)]
        if self.method == "multiply":
            bits = [b | (b % 2039 != 0) for b in bits]
        elif self.method in ("maximum", "minimum"):
            bits = [_HIGH_WORDS[b % 5] << 32 | b >> 32 for b in bits]
        elif self.method in ("bitwise_and", "bitwise_or"):
            flip = -(self.method == "bitwise_and")
            bits = [(b % 61 == 0) << b % 64 ^ flip for b in bits]
        return list(map(self._wrapped, bits))

    def _array(self, values: list[int]) -> mx.array:
        padding = bytes(self.layout.is_unaligned)
        data = b"".join((value % 2**64).to_bytes(8, "little") for value in values)
        raw = mx.array(list(padding + data), mx.uint8)
        return raw[len(padding) :].view(self.dtype)


def _colliding(rng: random.Random, size: int, count: int) -> list[int]:
    """Runs of a few hot indices, some negative, and a few past the end."""
    hot = [rng.randrange(-size, size) for _ in range(63)] + [size]
    index: list[int] = []
    while len(index) < count:
        index += [rng.choice(hot)] * rng.choice((1, 1, 1, 1, 2, 5))
    return index[:count]


def cases() -> Iterator[Case]:
    for method in _COMBINE:
        # Only an order tells the two dtypes apart.
        for dtype in [mx.int64] + [mx.uint64] * (method in ("maximum", "minimum")):
            yield from (Case(method, dtype, layout) for layout in (_SMALL, _LARGE))
    for method in ("add", "multiply", "maximum", "set"):
        yield Case(method, mx.uint64, _ROWS)
    yield Case("add", mx.uint64, _RARE)
