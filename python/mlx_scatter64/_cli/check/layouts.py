"""The shapes and index patterns that `check` scatters with.

The GPU backend picks its kernels by the shape of a call, and a kernel picks its inner
loop by how the indices collide. Together these layouts reach each of them.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain, islice

import mlx.core as mx


def _colliding(rng: random.Random, size: int, count: int) -> list[int]:
    """A few distinct indices, often in runs. Some are negative or out of bounds."""
    hot = [rng.randrange(-size, size) for _ in range(63)] + [size]
    runs = rng.choices([[i] * n for i in hot for n in (1, 1, 1, 1, 2, 5)], k=count)
    return list(islice(chain.from_iterable(runs), count))


def _spread(rng: random.Random, size: int, count: int) -> list[int]:
    return rng.choices(range(size), k=count)


def _padded(rng: random.Random, size: int, count: int) -> list[int]:
    """Four in five are 0, like the padding in a batch of token ids."""
    return [i * (rng.random() < 0.2) for i in _spread(rng, size, count)]


def _sorted(rng: random.Random, size: int, count: int) -> list[int]:
    return sorted(_spread(rng, size, count))


def _unique(rng: random.Random, size: int, count: int) -> list[int]:
    return rng.sample(range(size), count)


@dataclass(frozen=True)
class Layout:
    name: str
    # The size of each indexed axis. There is one index array for each.
    sides: tuple[int, ...]
    # The size of the last axis, which is not indexed.
    row_length: int = 1
    # Whether 64-bit integer arrays start at an odd address.
    is_unaligned: bool = False
    # The default is enough for dozens of threadgroups to contend at once.
    updates: int = 2**14
    index_dtype: mx.Dtype = mx.int32
    # `draw(rng, size, count)` makes `count` indices into an axis of `size`.
    draw: Callable[[random.Random, int, int], list[int]] = _colliding
    # An option that is true of these indices, such as "unique_indices".
    promise: str = ""


# A small output is copied into threadgroup memory, and a large one has a cache there.
SMALL_OUTPUT = Layout("small output", (37,), index_dtype=mx.int64)
_LARGE_OUTPUT = Layout("large output", (9001,))
_SHORT_ROWS = Layout("short rows", (700,), row_length=7, updates=7 * 2**10)
_NARROW_INDEX = replace(_SHORT_ROWS, name="int16 indices", index_dtype=mx.int16)
_LONG_ROWS = Layout("long rows", (20,), row_length=260, updates=260 * 50)
# Each of these takes a different path through the kernels.
KERNEL_PATHS = (SMALL_OUTPUT, _LARGE_OUTPUT, _NARROW_INDEX, _LONG_ROWS)
# Each of these reaches a different inner loop, and stays in it for several steps.
INNER_LOOPS = (
    Layout("spread", (3 * 2**16,), updates=2**16, draw=_spread),
    Layout("padded", (9001,), updates=2**16, draw=_padded),
    Layout("padded, small output", (37,), updates=2**16, draw=_padded),
    Layout("long runs", (701,), updates=2**17, draw=_sorted),
    Layout("short runs", (2**14,), updates=2**16, draw=_sorted),
    _SHORT_ROWS,
    replace(_SHORT_ROWS, name="runs of short rows", sides=(50,), draw=_sorted),
    Layout("spread rows", (3000,), row_length=40, updates=40 * 1500, draw=_spread),
    Layout("few rows", (3,), row_length=40, updates=40 * 2000),
)
# With far fewer updates than output elements, the scratch memory is a hash table.
HASHED = Layout("hashed", (2**8, 2**8), updates=2**12)
HASHED_ROWS = Layout("hashed rows", (2000,), row_length=40, updates=40 * 50)
ONE_ROW = Layout("one row", (3,), row_length=2**10, updates=2**10)
UNIQUE = Layout(
    "unique", (5000,), updates=2**12, draw=_unique, promise="unique_indices"
)
UNIQUE_PATHS = (
    UNIQUE,
    replace(UNIQUE, name="unique, int64 indices", index_dtype=mx.int64),
    replace(UNIQUE, name="unique, int16 indices", index_dtype=mx.int16),
    replace(UNIQUE, name="unique, long rows", sides=(99,), row_length=64),
)
SORTED = Layout("sorted", (5000,), draw=_sorted, promise="indices_are_sorted")
# Each element gets so few updates that they are combined one by one, as the reference
# does. So a case with this layout may use floats that round.
FEW_COLLISIONS = Layout("few collisions", (9001,), updates=2**8)
FIVE_INDICES = Layout("five indices, unaligned", (3, 4, 2, 5, 3), is_unaligned=True)
