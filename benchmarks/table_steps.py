"""The steps of a job that updates a large table, one small batch at a time.

Each should cost what its batch does. cpu_tables.py and gpu_key_tables.py measure them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import mlx.core as mx
import numpy as np
from key_workloads import Column

import mlx_scatter64 as s64
from mlx_scatter64._cli.bench.contenders import evaluated
from mlx_scatter64._cli.bench.timing import Contender

BATCH = 4096


def keys_of(ids: Column) -> Column:
    """Scattered over all 64 bits. Multiplying by an odd number repeats no value."""
    return ids * -0x61C8864680B583EB


def table_of(size: int, capacity: int) -> s64.KeyTable:
    empty = s64.KeyTable.empty(capacity=capacity, stream=mx.cpu)
    table: s64.KeyTable = evaluated(empty.insert(keys_of(np.arange(size)), mx.cpu)[0])
    return table


# Each makes a contender for a number of `runs`, on a table of `size` keys or slots. Its
# batches use only the first `reach` of those. A table is kept in a list, because
# popping it leaves no reference that would prevent the reuse of its memory.


def finds(size: int, reach: int, runs: int) -> Contender:
    """Half of the queries have a match."""
    table = table_of(size, size)
    ids = np.random.default_rng(0).integers(-reach, reach, (runs, BATCH))
    queries = iter([mx.array(keys) for keys in keys_of(ids)])
    wanted = iter(np.maximum(ids, -1))
    return Contender(
        f"{size} {reach}",
        lambda: evaluated(table.find(next(queries))),
        lambda found: np.array_equal(found, next(wanted)),
    )


def inserts(size: int, reach: int, runs: int) -> Contender:
    """Half of each batch is new."""
    half = BATCH // 2
    held = [table_of(size, 2 * size + runs * half)]
    known = np.random.default_rng(0).integers(reach, size=(runs, half))
    ids = np.hstack([known, size + np.arange(runs * half).reshape(runs, half)])
    batches, wanted = iter([mx.array(keys) for keys in keys_of(ids)]), iter(ids)

    def run() -> Any:
        table, found = evaluated(held.pop().insert(next(batches)))
        held.append(table)
        return found

    return Contender(
        f"{size} {reach}", run, lambda found: np.array_equal(found, next(wanted))
    )


def updates(
    step: Callable[..., Any], width: int, size: int, reach: int, runs: int
) -> Contender:
    """`step` adds 1 to some rows, and returns the table and the rows' old values."""
    rng = np.random.default_rng(0)
    held = [evaluated(mx.zeros((size // width, width), mx.int64, stream=mx.cpu))]
    draws = [rng.choice(reach // width, BATCH, replace=False) for _ in range(runs)]
    indices, checked = iter([mx.array(rows) for rows in draws]), iter(draws)
    counts = np.zeros(reach // width, np.int8)

    def run() -> Any:
        table, old = evaluated(step(held.pop(), next(indices)))
        held.append(table)
        return old

    def is_right(old: mx.array) -> bool:
        rows = next(checked)
        counts[rows] += 1
        return bool((np.array(old) + 1 == counts[rows, None]).all())

    return Contender(f"{size} {reach}", run, is_right)


def get_and_set(x: mx.array, index: mx.array) -> tuple[mx.array, mx.array]:
    rows = s64.at(x)[index].get()
    return s64.at(x)[index].set(rows + 1), rows


STEPS: dict[str, Callable[[int, int, int], Contender]] = {
    "`find`": finds,
    "`insert`": inserts,
    "`get` and `set` of rows of 8": partial(updates, get_and_set, 8),
    "`get` and `set`, compiled": partial(updates, mx.compile(get_and_set), 8),
    "`atomic_add`": partial(updates, partial(s64.atomic_add, value=1), 1),
}
