"""The cases of `check` for `group`, `lookup` and `nonzero`."""

import random
from dataclasses import dataclass

import mlx.core as mx

from .._ops.keys import group, lookup
from .._ops.nonzero import nonzero
from .check_problem import Problem

_ROWS = 2**14


@dataclass(frozen=True)
class KeyCase:
    """One line of `check`'s report. Its name seeds its random inputs."""

    function: str
    # The keys are drawn from this many values.
    distinct: int
    columns: int = 1
    sort: bool = False

    def __str__(self) -> str:
        columns = f", {self.columns} columns" * (self.columns > 1)
        return (
            f"{self.function}, {self.distinct} values{columns}{', sorted' * self.sort}"
        )

    def problem(self) -> Problem:
        rng = random.Random(str(self))
        # Many keys share one of their two words, and some are zero.
        words = [0] * 9 + [rng.getrandbits(31) for _ in range(99)]
        values = [
            tuple(
                rng.choice(words) - (rng.choice(words) << 32)
                for _ in range(self.columns)
            )
            for _ in range(self.distinct)
        ]
        rows = rng.choices(values, k=_ROWS)
        keys = _columns(rows)
        if self.function == "nonzero":
            matrix = (keys[0] & 2).reshape(-1, 8, 16)
            middles = [n // 16 % 8 for n, (key, *_) in enumerate(rows) if key & 2]
            return Problem(lambda: nonzero(matrix, len(middles))[1], [*middles])

        first: dict[tuple[int, ...], int] = {}
        for row, key in enumerate(rows):
            first.setdefault(key, row)
        if self.function == "lookup":
            queries = _columns(values)
            return Problem(
                lambda: lookup(keys, queries), [first.get(v, -1) for v in values]
            )
        ids = {key: n for n, key in enumerate(sorted(first) if self.sort else first)}
        return Problem(
            lambda: group(keys, len(ids), self.sort).ids, [ids[key] for key in rows]
        )


def _columns(rows: list[tuple[int, ...]]) -> tuple[mx.array, ...]:
    return tuple(mx.array(column, mx.int64) for column in zip(*rows, strict=True))


KEY_CASES = [
    KeyCase("group", 3),
    KeyCase("group", 9000),
    KeyCase("group", 9000, columns=2),
    KeyCase("group", 900, sort=True),
    KeyCase("lookup", 9000),
    KeyCase("nonzero", 9000),
]
