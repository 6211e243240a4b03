"""The cases of `check` for `argsort` and `repeat`."""

import math
import random
from dataclasses import dataclass
from typing import Any

import mlx.core as mx

from ..._core.dtypes import INTEGER_RANGES, dtype_name
from ..._ops.argsort import argsort
from ..._ops.repeat import repeat
from .problem import Problem

# The last two are subnormal in float32 and in float64.
_FLOATS = [0.0, 1.0, 1.5, 768.0, math.inf, math.nan, 2.0**-130, 2.0**-1060]


@dataclass(frozen=True)
class SortCase:
    """Two columns, of which the second descends. Its name seeds its random inputs."""

    dtypes: tuple[mx.Dtype, mx.Dtype]
    rows: int

    def __str__(self) -> str:
        names = " and ".join(map(dtype_name, self.dtypes))
        return f"argsort, {names}, {self.rows} rows"

    def problem(self) -> Problem:
        rng = random.Random(str(self))
        columns = tuple(
            mx.array(rng.choices(_few_values(rng, dtype), k=self.rows), dtype)
            for dtype in self.dtypes
        )
        # As Python numbers, once they have been rounded to their dtypes.
        first: Any = columns[0].tolist()
        second: Any = columns[1].tolist()
        wanted = sorted(
            range(self.rows), key=lambda n: (_key(first[n]), _key(-second[n]))
        )
        return Problem(lambda: argsort(columns, (False, True)), wanted)


def _few_values(rng: random.Random, dtype: mx.Dtype) -> list[float]:
    if span := INTEGER_RANGES.get(dtype):
        return [rng.randrange(span.start, span.stop) for _ in range(20)]
    return [sign * value for value in _FLOATS for sign in (1, -1)]


def _key(value: float) -> tuple[bool, float]:
    """NaNs tie, and come last."""
    return (True, 0) if math.isnan(value) else (False, value)


@dataclass(frozen=True)
class RepeatCase:
    rows: int

    def __str__(self) -> str:
        return f"repeat, {self.rows} counts"

    def problem(self) -> Problem:
        counts = random.Random(str(self)).choices([-1, 0, 0, 1, 3], k=self.rows)
        counts[self.rows // 2] = self.rows
        wanted = [row for row, count in enumerate(counts) for _ in range(count)]
        x, lengths = mx.array(list(range(self.rows))), mx.array(counts)
        return Problem(
            lambda: repeat(x, lengths, len(wanted) + 1, 0, -1), [*wanted, -1]
        )


SORT_CASES: list[SortCase | RepeatCase] = [
    *(
        SortCase(dtypes, rows)
        for dtypes in [
            (mx.int8, mx.float64),
            (mx.float16, mx.int64),
            (mx.int32, mx.float32),
        ]
        for rows in (300, 5000)
    ),
    RepeatCase(300),
    RepeatCase(2**17),
]
