"""Count the M1 instructions of `argsort`, beside MLX's own kernels, and of `repeat`.

Run with `python -m metalsim --m1`.
"""

import re
from typing import Any

import mlx.core as mx
import numpy as np
from gpu_keys import Counts, count
from key_workloads import REPEATS, SORTS, Draw
from report import Targets, print_row, start_table

import metalsim
import mlx_scatter64 as s64
from metalsim import stock
from mlx_scatter64._cli.bench.workloads import format_count

ROWS = 2**18
PER_ROW = {
    "instructions": "Instructions",
    "without_moves": "Without moves",
    "device_bytes": "Device bytes",
}
IN_ALL = {"dispatches": "Dispatches", "memory_waits": "Serial waits"}
# Mesa spills and swaps many registers in MLX's kernels, where Apple's compiler may not.
# It swaps by xor.
MOVES = re.compile(r"(?m)^(\d+)\s+(?:mov|xor|stack_load|stack_store) ")


def with_moves_apart(counts: Counts) -> Counts:
    """Adds the instructions that remain without the moves since the last call."""
    listings = (profile.listing for profile in metalsim.take_m1_profile().values())
    moves = sum(int(times) for text in listings for times in MOVES.findall(text))
    return {**counts, "without_moves": counts["instructions"] - 32 * moves}


def count_argsort(columns: Any) -> Counts:
    counts, order = count(lambda: s64.argsort(columns))
    np.testing.assert_array_equal(order, np.lexsort(columns[::-1]))
    return with_moves_apart(counts)


def count_stock_argsort(columns: Any) -> Counts:
    """It sorts by each column in turn."""
    order = np.arange(len(columns[0]))
    with metalsim.settings(max_threads=stock.THREADS), metalsim.counters() as counters:
        for column in reversed(columns):
            order = order[stock.argsort(mx.array(column[order]))]
    np.testing.assert_array_equal(order, np.lexsort(columns[::-1]))
    return with_moves_apart(counters.as_dict())


def keys(name: str, rows: int) -> Any:
    return SORTS[name](np.random.default_rng(0), rows)


def count_repeat(draw: Draw, rows: int) -> Counts:
    counts = draw(np.random.default_rng(0), rows)
    wanted = np.repeat(np.arange(len(counts)), counts)
    x = np.arange(len(counts))
    found, result = count(lambda: s64.repeat(x, counts, len(wanted)))
    np.testing.assert_array_equal(result, wanted)
    return with_moves_apart(found)


def cells(rows: int, *sides: Counts) -> list[str]:
    return [
        *(f"{side[key] / rows:,.0f}" for key in PER_ROW for side in sides),
        *(f"{side[key]:,}" for key in IN_ALL for side in sides),
    ]


def main() -> None:
    targets, headings = Targets(), [*PER_ROW.values(), *IN_ALL.values()]
    start_table(
        "`argsort` beside MLX's kernels, without its last copy or its gathers between "
        f"columns. The first three counts are per row; Mesa {metalsim.mesa_version()}",
        "Keys",
        *(name for heading in headings for name in (heading, "MLX's")),
    )
    calls = [(name, ROWS) for name in SORTS]
    calls += [
        (name, rows)
        for rows in (5000, 4 * ROWS + 3)
        for name in ("random int64", "float32")
    ]
    for name, rows in calls:
        sides = (run(keys(name, rows)) for run in (count_argsort, count_stock_argsort))
        print_row(f"{name}, {format_count(rows)} rows", *cells(rows, *sides))

    start_table("`repeat` of int64, per row of the result", "Counts", *headings)
    for name, draw in REPEATS.items():
        print_row(
            f"{name}, about {format_count(ROWS)} rows",
            *cells(ROWS, count_repeat(draw, ROWS)),
        )

    sizes = ROWS, 10 * ROWS
    for name, (small, large) in {
        "argsort": [count_argsort(keys("float32", rows)) for rows in sizes],
        "repeat": [count_repeat(REPEATS["0 to 2"], rows) for rows in sizes],
    }.items():
        for key in ("instructions", "device_bytes"):
            ratio = large[key] / (10 * small[key])
            targets.at_most(
                f"`{name}`: {key} a row, with 10 times the rows", ratio, 1.2
            )
    targets.print()


if __name__ == "__main__":
    main()
