"""Time `argsort`, `repeat` and the guide's uses of them, beside NumPy and Polars."""

import re
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import mlx.core as mx
import numpy as np
import polars as pl
from chains import extra_bytes
from cpu_keys import ROWS, report
from key_workloads import OTHER_SORTS, REPEATS, SORTS, Draw, random_keys
from peers import time_fastest_calls
from report import Targets, print_row, start_table

import mlx_scatter64 as s64
from mlx_scatter64._cli.bench.contenders import OURS, evaluated
from mlx_scatter64._cli.bench.timing import Timing
from mlx_scatter64._cli.bench.workloads import format_count

ROUNDS = 5
GUIDE = Path(__file__).parents[1] / "docs/guide/sorting.md"

Calls = dict[str, list[Callable[[], Any]]]


def time_all(
    calls: Calls, normal_form: Callable[[Any], Any] = np.asarray
) -> dict[str, Timing]:
    """Every result is checked against that of the last library."""
    wanted = normal_form([*calls.values()][-1][0]())
    return time_fastest_calls(
        calls, lambda result: np.array_equal(normal_form(result), wanted), ROUNDS
    )


def frame_of(columns: Any) -> pl.DataFrame:
    return pl.DataFrame({str(n): column for n, column in enumerate(columns)})


def argsort(draw: Draw, rows: int = ROWS) -> dict[str, Timing]:
    """A peer's sort need not be stable, so only the sorted keys are compared."""
    columns = draw(np.random.default_rng(0), rows)
    ours = tuple(mx.array(c, getattr(mx, c.dtype.name)) for c in columns)
    frame = frame_of(columns)
    calls: Calls = {
        OURS: [lambda: evaluated(s64.argsort(ours))],
        "Polars": [lambda: frame.select(pl.arg_sort_by(frame.columns))[:, 0]],
        "NumPy": [lambda: np.lexsort(columns[::-1])],
    }
    if len(columns) == 1:
        calls["Polars"].append(frame["0"].arg_sort)
        calls["NumPy"] = [
            partial(np.argsort, columns[0], kind=k) for k in ("stable", None)
        ]
    return time_all(calls, lambda order: [c[np.asarray(order)] for c in columns])


def repeat(draw: Draw, dtype: str, *row: int) -> dict[str, Timing]:
    rng = np.random.default_rng(0)
    counts = draw(rng, ROWS // max(row, default=1))
    x = rng.integers(2**20, size=(len(counts), *row)).astype(dtype)
    ours = mx.array(x), mx.array(counts)
    return time_all(
        {
            OURS: [lambda: evaluated(s64.repeat(*ours))],
            "NumPy": [lambda: np.repeat(x, counts, 0)],
        }
    )


def from_guide(name: str) -> Any:
    """So the code that is timed is the code that users see."""
    names: dict[str, Any] = {}
    with redirect_stdout(None):
        for code in re.findall(r"(?s)```python\n(.*?)```", GUIDE.read_text()):
            exec(code, names)
    return names[name]


def in_order(columns: Any) -> Any:
    """The peers give a table's rows in any order."""
    table = [np.asarray(column) for column in columns]
    order = np.lexsort(table[::-1])
    return [column[order] for column in table]


def join(distinct: int) -> dict[str, Timing]:
    """Each key is in each table about twice, and so gives four pairs."""
    left, right = random_keys(4 * distinct, distinct).reshape(2, -1)
    ours, function = (mx.array(left), mx.array(right)), from_guide("join")
    a, b = (pl.DataFrame({"k": k}).with_row_index() for k in (left, right))
    calls: Calls = {
        OURS: [lambda: evaluated(function(*ours))],
        "Polars": [lambda: a.join(b, "k").select("index", "index_right").get_columns()],
    }
    return time_all(calls, in_order)


def scores(distinct: int) -> tuple[tuple[mx.array, mx.array], pl.DataFrame]:
    """The scores are whole numbers, so that their means are exact."""
    keys = random_keys(ROWS, distinct)
    values = np.random.default_rng(1).permutation(ROWS).astype(np.float32)
    frame = pl.DataFrame({"k": keys, "v": values}).with_row_index()
    return (mx.array(keys), mx.array(values)), frame


def top_3(distinct: int) -> dict[str, Timing]:
    (ours, frame), function = scores(distinct), from_guide("top_k")
    best = pl.col("index").top_k_by("v", 3)
    rank = pl.col("v").rank("ordinal", descending=True).over("k")
    calls: Calls = {
        OURS: [lambda: evaluated(function(*ours, 3))],
        "Polars": [
            lambda: frame.group_by("k").agg(best)["index"].explode(),
            lambda: frame.filter(rank <= 3)["index"],
        ],
    }
    return time_all(calls, lambda rows: np.sort(np.asarray(rows)))


def median(distinct: int) -> dict[str, Timing]:
    (ours, frame), function = scores(distinct), from_guide("medians")
    calls: Calls = {
        OURS: [lambda: evaluated(function(*ours))],
        "Polars": [lambda: frame.group_by("k").agg(pl.median("v")).get_columns()],
    }
    return time_all(calls, in_order)


def cost_per_row(call: Callable[[], mx.array], wanted: Any) -> str:
    def run() -> Any:
        return evaluated(call())

    timing = time_fastest_calls({OURS: [run]}, partial(np.array_equal, wanted), ROUNDS)
    nanoseconds = 1e6 * timing[OURS].median_ms
    return f"{nanoseconds / len(wanted):.1f} ({extra_bytes(run) / len(wanted):.0f})"


def argsort_cost(draw: Draw, rows: int) -> str:
    columns = draw(np.random.default_rng(0), rows)
    frame, ours = frame_of(columns), tuple(map(mx.array, columns))
    wanted = frame.select(pl.arg_sort_by(frame.columns, maintain_order=True))[:, 0]
    return cost_per_row(lambda: s64.argsort(ours), wanted.to_numpy())


def repeat_cost(draw: Draw, rows: int) -> str:
    counts = draw(np.random.default_rng(0), rows)
    ours = mx.array(counts)
    return cost_per_row(lambda: s64.repeat(ours, ours), np.repeat(counts, counts))


def report_growth() -> None:
    sizes = (ROWS // 64, ROWS // 8, 3 * ROWS, 10 * ROWS)
    start_table(
        "As the rows grow: ns a row (peak bytes a row, with the result)",
        "Call",
        *(f"{rows:,} rows" for rows in sizes),
    )
    for name, draw in SORTS.items():
        print_row(f"`argsort`, {name}", *(argsort_cost(draw, n) for n in sizes))
    for name in ("0 to 2", "one huge"):
        cells = (repeat_cost(REPEATS[name], n) for n in sizes)
        print_row(f"`repeat` of int64, {name}", *cells)


def main() -> None:
    mx.set_default_device(mx.cpu)
    targets, peers = Targets(), ("NumPy", "Polars")

    for rows in (ROWS, 300_007):
        size = format_count(rows)
        jobs = {name: partial(argsort, draw, rows) for name, draw in SORTS.items()}
        ratios = report(f"`argsort` of {size} rows", peers, jobs)
        targets.at_least(
            f"`argsort` of {size}: best peer / ours, worst row", min(ratios), 1
        )
        targets.at_least(
            f"`argsort` of {size}: geometric mean", geometric_mean(ratios), 1.5
        )
    size = format_count(ROWS)
    jobs = {name: partial(argsort, draw) for name, draw in OTHER_SORTS.items()}
    report(f"`argsort` of {size} other keys", peers, jobs)

    jobs = {
        f"{name}, {dtype}": partial(repeat, draw, dtype)
        for name, draw in REPEATS.items()
        for dtype in ("int64", "float32")
    }
    for width in (3, 64):
        jobs[f"0 to 8, float32 rows of {width}"] = partial(
            repeat, REPEATS["0 to 8"], "float32", width
        )
    ratios = report(
        f"`repeat` to about {size} elements, by its counts", ("NumPy",), jobs
    )
    targets.at_least("`repeat`: NumPy / ours, worst row", min(ratios), 1)
    targets.at_least("`repeat`: geometric mean", geometric_mean(ratios), 1)

    jobs = {
        f"Join, about {format_count(4 * d)} pairs": partial(join, d)
        for d in (2**16, 2**20)
    }
    for name, job in [("Top 3", top_3), ("Median", median)]:
        for distinct in (100, 2**16, 2**20):
            jobs[f"{name} of {size} rows, {format_count(distinct)} keys"] = partial(
                job, distinct
            )
    report("The guide's functions, by int64 key", ("Polars",), jobs)

    report_growth()
    targets.print()


if __name__ == "__main__":
    main()
