"""Count the M1 instructions of `group`, `lookup` and `nonzero`.

Run with `python -m metalsim --m1`.
"""

from collections.abc import Callable
from typing import Any

import mlx.core as mx
import numpy as np
from key_workloads import Column, random_keys, regular_keys
from report import Targets, print_row, start_table

import metalsim
import mlx_scatter64 as s64
from metalsim.bench import UPDATES as ROWS
from mlx_scatter64._cli.bench.workloads import format_count

PER_ROW = {
    "instructions": ("Instructions", ".1f"),
    "device_atomics": ("Device atomics", ".3f"),
    "cache_lines": ("Cache lines", ".2f"),
}
IN_ALL = {"hottest_address": "Most atomics on one word", "dispatches": "Dispatches"}
# The last two are the same fractions of the rows as in the CPU's benchmark.
DISTINCT = (100, ROWS // 64, ROWS // 2)

Counts = dict[str, int]


def count(call: Callable[[], Any]) -> tuple[Counts, Any]:
    with metalsim.counters() as counters:
        mx.eval(result := call())
    return counters.as_dict(), result


def count_group(keys: Column, sort: bool = False) -> Counts:
    counts, groups = count(lambda: s64.group(mx.array(keys), sort=sort))
    first = np.unique(keys, return_index=True)[1]
    np.testing.assert_array_equal(groups.first, first if sort else np.sort(first))
    np.testing.assert_array_equal(np.array(groups.keys)[groups.ids], keys)
    return counts


def count_lookup(key_count: int, query_count: int = ROWS) -> Counts:
    """Half of the queries have a match."""
    rng = np.random.default_rng(0)
    pool = rng.integers(-(2**63), 2**63, 2 * key_count)
    rows = rng.integers(len(pool), size=query_count)
    keys, queries = mx.array(pool[:key_count]), mx.array(pool[rows])
    counts, found = count(lambda: s64.lookup(keys, queries))
    np.testing.assert_array_equal(found, np.where(rows < key_count, rows, -1))
    return counts


def count_nonzero(share: float) -> Counts:
    mask = np.random.default_rng(0).random(ROWS) < share
    counts, found = count(lambda: s64.nonzero(mask))
    np.testing.assert_array_equal(found[0], np.flatnonzero(mask))
    return counts


def show(name: str, counts: Counts) -> None:
    per_row = (f"{counts[key] / ROWS:{form}}" for key, (_, form) in PER_ROW.items())
    print_row(name, *per_row, *(f"{counts[key]:,}" for key in IN_ALL))


def main() -> None:
    start_table(
        f"Per row, for {format_count(ROWS)} rows; Mesa {metalsim.mesa_version()}",
        *("Call", *(heading for heading, _ in PER_ROW.values()), *IN_ALL.values()),
    )
    show("`group`, one value", count_group(random_keys(ROWS, 1)))
    for distinct in DISTINCT:
        keys = random_keys(ROWS, distinct)
        show(f"`group`, {format_count(distinct)} values", count_group(keys))
    for distinct in DISTINCT[::2]:
        keys = random_keys(ROWS, distinct)
        name = f"`group`, {format_count(distinct)} values, `sort=True`"
        show(name, count_group(keys, sort=True))
    for distinct in DISTINCT[::2]:
        show(f"`lookup` in {format_count(distinct)} keys", count_lookup(distinct))
    for queries in (2**10, ROWS // 4):
        name = f"`lookup` of {format_count(queries)} queries, with the rows as keys"
        show(name, count_lookup(ROWS, queries))
    for share in (0.001, 0.5):
        show(f"`nonzero`, {share:.1%} true", count_nonzero(share))

    targets = Targets()
    patterns = regular_keys(ROWS, DISTINCT[-1])
    random = count_group(patterns.pop("random"))
    for name, keys in patterns.items():
        ratio = count_group(keys)["instructions"] / random["instructions"]
        targets.at_most(f"`group`: instructions, {name} / random", ratio, 1.1)
    larger = count_group(random_keys(10 * ROWS, 10 * DISTINCT[-1]))
    for key in ("instructions", "device_bytes"):
        ratio = larger[key] / (10 * random[key])
        targets.at_most(f"`group`: {key} a row, with 10 times the rows", ratio, 1.2)
    targets.print()


if __name__ == "__main__":
    main()
