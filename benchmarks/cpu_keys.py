"""Time `group`, `lookup` and `nonzero` on the CPU, beside other libraries.

Those are the *peers*. Each starts with the data in its own format, and ends with the
result in it.
"""

from collections.abc import Callable, Mapping
from functools import partial
from statistics import geometric_mean
from typing import Any

import duckdb
import mlx.core as mx
import numpy as np
import pandas as pd
import polars as pl
import torch
from chains import extra_bytes
from key_workloads import DISTINCT, Column, random_keys, regular_keys
from peers import time_fastest_calls
from report import Targets, print_row, start_table, with_spread

import mlx_scatter64 as s64
from mlx_scatter64._cli.bench.contenders import OURS, evaluated
from mlx_scatter64._cli.bench.timing import Contender, Timing, time_together
from mlx_scatter64._cli.bench.workloads import format_count

ROWS = 2**22
ROUNDS = 9
DATAFRAMES = ("DuckDB", "Polars", "pandas")


def in_key_order(columns: Any) -> Any:
    """The first column has the keys, and the peers give them in any order."""
    table = np.stack([np.asarray(column).astype(np.int64) for column in columns])
    return table[:, np.argsort(table[0])]


def time_all(
    calls: dict[str, Callable[[], Any]], normal_form: Callable[[Any], Any]
) -> dict[str, Timing]:
    """Every result is checked against that of the last call."""
    wanted = normal_form([*calls.values()][-1]())

    def is_right(result: Any) -> bool:
        return bool(np.array_equal(normal_form(result), wanted))

    return time_fastest_calls({n: [c] for n, c in calls.items()}, is_right, ROUNDS)


def database(**tables: pd.DataFrame) -> Any:
    connection = duckdb.connect()
    for name, table in tables.items():
        connection.from_df(table).create(name)
    return connection


def count_sum_and_maximum(keys: mx.array, values: mx.array) -> Any:
    groups = s64.group(keys)
    size = len(groups.first)
    return (
        groups.keys,
        s64.bincount(groups.ids, length=size),
        s64.segment_sum(values, groups.ids, size),
        s64.segment_max(values, groups.ids, size),
    )


def group_by(distinct: int) -> dict[str, Timing]:
    keys = random_keys(ROWS, distinct)
    values = np.random.default_rng(1).integers(2**40, size=len(keys))
    ours = mx.array(keys), mx.array(values)
    frame = pd.DataFrame({"k": keys, "v": values})
    polars, v = pl.DataFrame({"k": keys, "v": values}), pl.col("v")
    duck = database(t=frame)
    query = "SELECT k, count(*), sum(v)::BIGINT, max(v) FROM t GROUP BY k"

    def in_pandas() -> Any:
        totals = frame.groupby("k", sort=False)["v"].agg(["size", "sum", "max"])
        return totals.index, *(totals[name] for name in totals)

    calls: dict[str, Callable[[], Any]] = {
        OURS: lambda: evaluated(count_sum_and_maximum(*ours)),
        "DuckDB": lambda: duck.sql(query).to_arrow_table().columns,
        "Polars": lambda: (
            polars.group_by("k").agg(pl.len(), s=v.sum(), m=v.max()).get_columns()
        ),
        "pandas": in_pandas,
    }
    return time_all(calls, in_key_order)


def join(key_count: int, query_count: int = ROWS) -> dict[str, Timing]:
    """A left join on distinct keys, in which half of the queries have a match."""
    rng = np.random.default_rng(0)
    pool = rng.integers(-(2**63), 2**63, 2 * key_count)
    keys, queries = pool[:key_count], rng.choice(pool, query_count)
    ours = mx.array(keys), mx.array(queries)
    right = {"k": keys, "r": np.arange(key_count, dtype=np.int32)}
    duck = database(a=pd.DataFrame({"k": queries}), b=pd.DataFrame(right))
    polars = pl.DataFrame({"k": queries}), pl.DataFrame(right)
    query = "SELECT coalesce(r, -1) FROM a LEFT JOIN b USING (k)"
    calls: dict[str, Callable[[], Any]] = {
        OURS: lambda: evaluated(s64.lookup(*ours)),
        "DuckDB": lambda: duck.sql(query).to_arrow_table()[0],
        "Polars": lambda: polars[0].join(polars[1], "k", "left")["r"].fill_null(-1),
        # pandas' own call for the row of each query.
        "pandas": lambda: pd.Index(keys, copy=False).get_indexer(queries),
    }
    # The joins need not keep the order of the queries.
    return time_all(calls, lambda rows: np.sort(np.asarray(rows)))


def nonzero(ndim: int, share: float, dtype: str) -> dict[str, Timing]:
    shape = (round(ROWS ** (1 / ndim)),) * ndim
    x = (np.random.default_rng(0).random(shape) < share).astype(dtype)
    ours, tensor = mx.array(x), torch.tensor(x)
    calls: dict[str, Callable[[], Any]] = {
        OURS: lambda: evaluated(s64.nonzero(ours)),
        "PyTorch": lambda: torch.nonzero(tensor, as_tuple=True),
        "NumPy": lambda: np.nonzero(x),
    }
    return time_all(calls, lambda axes: np.stack([np.asarray(a) for a in axes]))


def report(
    title: str,
    peers: tuple[str, ...],
    rows: Mapping[str, Callable[[], dict[str, Timing]]],
) -> list[float]:
    """Prints a table, and returns each row's time of the best peer over ours."""
    start_table(f"{title}, in ms (spread)", "Data", "Ours", *peers, "Best peer / ours")
    ratios = []
    for name, job in rows.items():
        timings = job()
        ours = timings[OURS].median_ms
        ratios.append(min(timings[peer].median_ms for peer in peers) / ours)
        cells = [with_spread(timings[library]) for library in (OURS, *peers)]
        print_row(name, *cells, f"{ratios[-1]:.2f}")
    return ratios


def time_group(keys: dict[str, Any], **options: Any) -> dict[str, float]:
    """Nanoseconds per row of `group` alone, whose keys must map back to the rows."""

    def contender(name: str) -> Contender:
        ours = mx.array(keys[name])
        return Contender(
            name,
            lambda: evaluated(s64.group(ours, **options)),
            lambda result: np.array_equal(np.array(result[0])[result[1]], keys[name]),
        )

    timings = time_together(list(map(contender, keys)), ROUNDS)
    return {name: 1e6 * timings[name].median_ms / len(keys[name]) for name in keys}


def peak_bytes_per_row(keys: Column) -> float:
    ours = mx.array(keys)
    return extra_bytes(lambda: evaluated(s64.group(ours))) / len(keys)


def report_regular_keys(targets: Targets) -> None:
    start_table(
        "`group` of regular keys, in ns a row",
        "Keys",
        *(f"{format_count(d)} values" for d in DISTINCT),
    )
    columns = [time_group(regular_keys(ROWS, distinct)) for distinct in DISTINCT]
    for name in columns[0]:
        print_row(name, *(f"{column[name]:.1f}" for column in columns))
    worst = max(max(column.values()) / column["random"] for column in columns)
    targets.at_most("`group`: regular keys / random keys, worst", worst, 1.25)


def report_growth() -> None:
    start_table(
        "`group` as the rows grow",
        "Keys",
        "Rows",
        "ns a row",
        "With `sort=True`",
        "Peak bytes a row",
    )
    for name, share in [("100 values", 0), ("Half as many values as rows", 0.5)]:
        for rows in (ROWS, 3 * ROWS, 10 * ROWS):
            keys = random_keys(rows, int(share * rows) or 100)
            times = [
                time_group({name: keys}, sort=sort)[name] for sort in (False, True)
            ]
            cells = [f"{figure:.1f}" for figure in (*times, peak_bytes_per_row(keys))]
            print_row(name, f"{rows:,}", *cells)


def main() -> None:
    mx.set_default_device(mx.cpu)
    targets, size = Targets(), format_count(ROWS)

    ratios = report(
        f"Count, sum and maximum by key, {size} rows",
        DATAFRAMES,
        {f"{format_count(d)} values": partial(group_by, d) for d in DISTINCT},
    )
    targets.at_least("Group-by: best peer / ours, worst row", min(ratios), 1)
    targets.at_least("Group-by: geometric mean", geometric_mean(ratios), 2)

    ratios = report(
        f"`lookup` of {size} queries",
        DATAFRAMES,
        {f"{format_count(d)} keys": partial(join, d) for d in DISTINCT},
    )
    ratios += report(
        f"`lookup` in {size} keys",
        DATAFRAMES,
        {f"{format_count(n)} queries": partial(join, ROWS, n) for n in (2**14, 2**20)},
    )
    targets.at_least("`lookup`: best peer / ours, worst row", min(ratios), 1)

    cases = [(1, share, "bool") for share in (0.001, 0.05, 0.5, 0.99)]
    cases += [(2, 0.5, "bool"), (1, 0.05, "float32"), (1, 0.5, "int64")]
    ratios = report(
        f"`nonzero` of {size} elements",
        ("NumPy", "PyTorch"),
        {
            "{}-D, {:.1%} nonzero, {}".format(*case): partial(nonzero, *case)
            for case in cases
        },
    )
    targets.at_least("`nonzero`: best peer / ours, worst row", min(ratios), 1)

    report_regular_keys(targets)
    report_growth()
    targets.print()


if __name__ == "__main__":
    main()
