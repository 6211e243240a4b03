"""The cases of `check` for `group`, `lookup`, `KeyTable` and `nonzero`."""

import random
from dataclasses import dataclass

import mlx.core as mx

from ..._core.dtypes import dtype_name
from ..._ops.key_table import KeyTable
from ..._ops.keys import group, lookup
from ..._ops.nonzero import nonzero
from .problem import Problem

_ROWS = 2**14


@dataclass(frozen=True)
class KeyCase:
    """One line of `check`'s report. Its name seeds its random inputs."""

    function: str
    # The width of a key, in 32-bit words.
    words: int
    # The keys are drawn from this many values.
    values: int = 9000
    sort: bool = False
    rows: int = _ROWS
    # How many of the values are looked up. If they are few, the table holds them.
    queries: int | None = None

    def __str__(self) -> str:
        order = ", sorted" * self.sort
        few = f", {self.queries} queries" * (self.queries is not None)
        width = f"{32 * self.words}-bit keys"
        return f"{self.function}, {width}, {self.values} values{order}{few}"

    def problem(self) -> Problem:
        rng = random.Random(str(self))
        # So few that many keys differ in only one word.
        words = [
            rng.getrandbits(32) - 2**31 for _ in range(9999 if self.words == 1 else 99)
        ]
        values = [tuple(rng.choices(words, k=self.words)) for _ in range(self.values)]
        rows = rng.choices(values, k=self.rows)
        values = values[: self.queries]
        keys, queries = _columns(rows), _columns(values)
        first: dict[tuple[int, ...], int] = {}
        for row, key in enumerate(rows):
            first.setdefault(key, row)
        if self.function == "lookup":
            return Problem(
                lambda: lookup(keys, queries), [first.get(v, -1) for v in values]
            )
        ids = {key: n for n, key in enumerate(sorted(first) if self.sort else first)}

        def insert() -> tuple[KeyTable, mx.array]:
            half = tuple(column[: self.rows // 2] for column in keys)
            table, _ = KeyTable.empty((mx.int32,) * self.words, self.rows).insert(half)
            return table.reserve(2 * self.rows).insert(keys)

        if self.function == "KeyTable.insert":
            return Problem(lambda: insert()[1], [ids[key] for key in rows])
        if self.function == "KeyTable.find":
            wanted = [ids.get(value, -1) for value in values]
            return Problem(lambda: insert()[0].find(queries), wanted)
        return Problem(
            lambda: group(keys, len(ids), self.sort).ids, [ids[key] for key in rows]
        )


def _columns(rows: list[tuple[int, ...]]) -> tuple[mx.array, ...]:
    return tuple(mx.array(column, mx.int32) for column in zip(*rows, strict=True))


@dataclass(frozen=True)
class NonzeroCase:
    dtype: mx.Dtype
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"nonzero, {dtype_name(self.dtype)}, shape {self.shape}"

    def problem(self) -> Problem:
        top = 1 << 8 * self.dtype.size - 2
        values = random.Random(str(self)).choices([0, 0, 1, top], k=_ROWS)
        x = mx.array(values, mx.int64).astype(self.dtype).reshape(self.shape)
        wanted = [n % self.shape[-1] for n, value in enumerate(values) if value]
        return Problem(lambda: nonzero(x, len(wanted) + 1, -1)[-1], [*wanted, -1])


SearchCase = KeyCase | NonzeroCase

SEARCH_CASES: list[SearchCase] = [
    *(KeyCase(name, words) for name in ("group", "lookup") for words in (1, 2, 3)),
    *(KeyCase("lookup", words, queries=500) for words in (1, 2, 3)),
    *(
        KeyCase(f"KeyTable.{name}", words, values=3000, rows=2**12)
        for name in ("insert", "find")
        for words in (1, 2, 3)
    ),
    KeyCase("group", 2, values=3),
    KeyCase("group", 2, sort=True),
    KeyCase("group", 3, values=90, sort=True, rows=500),
    NonzeroCase(mx.bool_, (_ROWS,)),
    NonzeroCase(mx.int16, (_ROWS,)),
    NonzeroCase(mx.float32, (_ROWS,)),
    NonzeroCase(mx.int64, (_ROWS // 64, 64)),
]
