"""Makes the benchmarks' inputs from a seed, on the CPU and without NumPy.

In a workload's name, a *slot* is one element of the output.
"""

import functools
import math
import random
from dataclasses import dataclass
from typing import Literal, NamedTuple

import mlx.core as mx

from ..._core import compat

_ZIPF_EXPONENT = 1.2


def format_count(count: int) -> str:
    """Writes a large power of two as "2^16", and any other count as "1,000"."""
    is_power = count > 1024 and count.bit_count() == 1
    return f"2^{count.bit_length() - 1}" if is_power else f"{count:,}"


class Pattern(NamedTuple):
    """How the indices are distributed over an array of `rows` by `width` elements."""

    kind: Literal["uniform", "sorted", "Zipf"]
    rows: int
    width: int = 1

    def __str__(self) -> str:
        if self.width > 1:
            return f"{self.kind}, {format_count(self.rows)} rows of {self.width}"
        return (
            f"{self.kind}, {format_count(self.rows)} slots"
            if self.rows > 1
            else "one slot"
        )

    def indices(self, count: int, rng: random.Random) -> mx.array:
        words = _random_bits(rng, count, mx.uint32)
        if self.kind == "Zipf":
            ranks = mx.arange(1, self.rows + 1).astype(mx.float64)
            totals = mx.cumsum(ranks**-_ZIPF_EXPONENT)
            draws = words.astype(mx.float64) / 2**32
            return compat.searchsorted(totals, draws * totals[-1])
        index = words % self.rows
        return mx.sort(index) if self.kind == "sorted" else index


PATTERNS = (
    Pattern("uniform", 256),
    Pattern("uniform", 2**16),
    Pattern("uniform", 2**24),
    Pattern("Zipf", 2**20),
    Pattern("uniform", 1),
    Pattern("sorted", 2**16),
    Pattern("uniform", 2**15, 64),
)


@dataclass
class Workload:
    """The arguments of `at(x)[index].<method>(updates)`."""

    method: str
    x: mx.array
    index: mx.array
    updates: mx.array

    def with_stock_mlx(self, device: mx.DeviceType) -> mx.array:
        with mx.stream(device):
            if self.method == "set":
                result = self.x[...]
                result[self.index] = self.updates
            else:
                result = getattr(self.x.at[self.index], self.method)(self.updates)
        return result

    @functools.cached_property
    def wanted(self) -> mx.array:
        return self.with_stock_mlx(mx.cpu)

    def is_right(self, result: mx.array) -> bool:
        return result.dtype == self.x.dtype and bool(
            mx.array_equal(result, self.wanted, stream=mx.cpu)
        )


def make_workload(
    pattern: Pattern,
    count: int,
    method: str = "add",
    dtype: mx.Dtype = mx.int64,
    index_dtype: mx.Dtype = mx.int32,
    seed: int = 0,
) -> Workload:
    """A workload of `count` updates, whose result does not depend on their order."""
    row = (pattern.width,) * (pattern.width > 1)
    rng = random.Random(seed)
    with mx.stream(mx.cpu):
        index = pattern.indices(count // pattern.width, rng).astype(index_dtype)
        x = _values(rng, (pattern.rows, *row), dtype)
        if method == "set":
            # Other libraries let any of the updates to a row win, so make them equal.
            updates = _values(rng, x.shape, dtype)[index]
        else:
            updates = _values(rng, (index.size, *row), dtype)
        if method == "multiply":
            # Use 1 and -1, or odd integers. Other products would round or reach zero.
            is_float = mx.issubdtype(dtype, mx.inexact)
            updates = mx.sign(updates + 0.5) if is_float else updates | 1
    mx.eval(x, index, updates)
    return Workload(method, x, index, updates)


def _random_bits(rng: random.Random, count: int, dtype: mx.Dtype) -> mx.array:
    # mx.random's integers have only 24 random bits, and randbytes has a size limit.
    size = count * dtype.size
    data = b"".join(
        rng.randbytes(min(size - done, 2**20)) for done in range(0, size, 2**20)
    )
    return mx.array(memoryview(data)).view(dtype)  # type: ignore[arg-type]


def _values(rng: random.Random, shape: tuple[int, ...], dtype: mx.Dtype) -> mx.array:
    """Integers span their dtype. Floats are small and whole, so no sum rounds."""
    if mx.issubdtype(dtype, mx.inexact):
        return (_values(rng, shape, mx.uint16) % 7).astype(dtype) - 3
    return _random_bits(rng, math.prod(shape), dtype).reshape(shape)
