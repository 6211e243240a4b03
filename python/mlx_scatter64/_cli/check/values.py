"""The random values that `check` scatters.

They are chosen so that a lost or repeated update changes the result. Uniform random
bits would not do: a long product of them is always 0, and a long `or` is all ones.
"""

import math
import random
from typing import Any

import mlx.core as mx

from ..._core.dtypes import is_integer

# Few high words, so that many comparisons are decided by the low word.
_HIGH_WORDS = (0, 1, 2**31 - 1, 2**31, 2**32 - 1)
# For each method, values with the weight that each is drawn with. Combining them never
# rounds, in any dtype or order.
_EXACT_FLOATS: dict[str, dict[complex, int]] = {
    "add": {0.0: 20, 1.0: 1, -1.0: 1, 3.0: 1, -3.0: 1},
    "divide": {1.0: 300, -1.0: 300, 2.0: 1, 0.5: 1},
    "maximum": {-(2.0**n): 2 ** (n + 5) for n in range(-5, 6)},
}
EXACT_COMPLEX: dict[str, dict[complex, int]] = {
    "add": {1: 1, -1: 1, 3j: 1, -3j: 1},
    "multiply": {1j: 300, -1: 300, 1 + 1j: 1, 0.5 - 0.5j: 1},
    "minimum": {complex(n // 99, n): n for n in range(1, 999)},
}


def wrapped(values: list[Any], dtype: mx.Dtype) -> list[Any]:
    """Integers after they overflow into the range of their dtype. Floats stay."""
    if not is_integer(dtype):
        return values
    minimum, mask = mx.iinfo(dtype).min, 2 ** (8 * dtype.size) - 1
    return [((value - minimum) & mask) + minimum for value in values]


def full_range_float64(rng: random.Random, count: int) -> list[float]:
    """Floats from subnormal to nearly infinite, half of them of a similar size."""
    powers = rng.choices((-1060, -30, 0, 0, 0, 1023), k=count)
    return [math.ldexp(rng.uniform(0.1, 1) * rng.choice((1, -1)), n) for n in powers]


def long_float64(rng: random.Random, count: int) -> list[float]:
    """Floats with many bits, of which any 2**16 still add up without rounding."""
    return [rng.randrange(-(2**36), 2**36) / 2**20 for _ in range(count)]


def exact_floats(
    rng: random.Random, count: int, method: str, dtype: mx.Dtype
) -> list[complex]:
    """Real or complex values for which `method` gives one result in any order."""
    table = EXACT_COMPLEX if dtype == mx.complex64 else _EXACT_FLOATS
    choices, weights = zip(*table[method].items(), strict=True)
    return rng.choices(choices, weights, k=count)


def integers(rng: random.Random, count: int, method: str, dtype: mx.Dtype) -> list[int]:
    bits = memoryview(rng.randbytes(8 * count)).cast("Q").tolist()
    if method == "multiply":
        # Nearly all odd, since each even factor shifts a bit out of the product.
        bits = [b | (b % 2039 != 0) for b in bits]
    elif method in ("maximum", "minimum"):
        bits = [_HIGH_WORDS[b % 5] << 32 | b >> 32 for b in bits]
    elif method in ("bitwise_and", "bitwise_or"):
        # One value in 61 changes a single bit, and the others change nothing.
        flip = -(method == "bitwise_and")
        bits = [(b % 61 == 0) << b % 64 ^ flip for b in bits]
    return wrapped(bits, dtype)
