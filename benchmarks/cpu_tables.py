"""Time a `KeyTable` and sparse updates on the CPU, one batch at a time."""

import statistics
from collections.abc import Callable
from typing import Any

import mlx.core as mx
import numpy as np
import pandas as pd
from chains import extra_bytes
from key_workloads import random_keys
from report import Targets, print_row, start_table
from table_steps import BATCH, STEPS, keys_of, table_of

import mlx_scatter64 as s64
from mlx_scatter64._cli.bench.contenders import OURS, evaluated
from mlx_scatter64._cli.bench.timing import Contender, time_together
from mlx_scatter64._cli.bench.workloads import format_count

KIB = 2**10


def medians(contenders: list[Contender], rounds: int) -> list[float]:
    return [timing.median_ms for timing in time_together(contenders, rounds).values()]


def find(size: int, count: int) -> list[float]:
    """Half of the queries have a match. No run finds its keys in the cache."""
    rounds = 9 if count > 2**18 else 51
    table, index = table_of(size, size), pd.Index(keys_of(np.arange(size)))
    rows = np.random.default_rng(0).integers(2 * size, size=(rounds + 1, count))
    queries, wanted = keys_of(rows), np.where(rows < size, rows, -1)

    def contender(name: str, run: Callable[[Any], Any], batches: Any) -> Contender:
        inputs, results = iter(batches), iter(wanted)
        return Contender(
            name,
            lambda: run(next(inputs)),
            lambda found: np.array_equal(found, next(results)),
        )

    ours = [mx.array(batch) for batch in queries]
    contenders = [
        contender(OURS, lambda batch: evaluated(table.find(batch)), ours),
        contender("pandas", index.get_indexer, queries),
    ]
    return medians(contenders, rounds)


def report_find(targets: Targets) -> None:
    start_table(
        "`find`, median in ms",
        *("Keys", "Queries", "Ours", "pandas `Index`", "pandas / ours"),
    )
    named, others = [(2**23, 2**14), (2**23, 2**21)], [(2**16, 2**14), (3 << 20, 2**18)]
    ratios = []
    for size, count in named + others:
        ours, pandas = find(size, count)
        ratios.append(pandas / ours)
        cells = (f"{figure:.2f}" for figure in (ours, pandas, ratios[-1]))
        print_row(f"{size:,}", f"{count:,}", *cells)
    targets.at_least("`find`: pandas / ours, worst row", min(ratios), 1)
    mean = statistics.geometric_mean(ratios[: len(named)])
    targets.at_least("`find` among 2^23 keys: geometric mean", mean, 2)


def count_stream(batches: list[mx.array]) -> Any:
    """As the guide does it."""
    table, counts = s64.KeyTable.empty(), mx.zeros(0, mx.int64)
    for batch in batches:
        table, ids = table.insert(batch)
        if missing := table.capacity - len(counts):
            counts = mx.pad(counts, (0, missing))
        counts = s64.at(counts)[ids].add(1)
        mx.eval(table, counts)
    return evaluated((table.keys, counts[: table.size.item()]))


def count_at_once(keys: mx.array) -> Any:
    groups = s64.group(keys)
    return evaluated((groups.keys, s64.bincount(groups.ids, length=len(groups.first))))


def count(batches: int, batch: int, distinct: int) -> list[float]:
    keys = random_keys(batches * batch, distinct)
    ids, values = pd.factorize(keys)
    wanted = np.stack([values, np.bincount(ids)])
    whole, parts = mx.array(keys), [mx.array(k) for k in np.split(keys, batches)]

    def is_right(result: Any) -> bool:
        return bool(np.array_equal(np.stack(result), wanted))

    contenders = [
        Contender("stream", lambda: count_stream(parts), is_right),
        Contender("at once", lambda: count_at_once(whole), is_right),
    ]
    return medians(contenders, 9)


def report_counting(targets: Targets) -> None:
    start_table(
        "Counting keys, median in ms",
        *("Batches", "Values", "As they come", "All at once", "Ratio"),
    )
    cases = [(64, 2**16, distinct) for distinct in (100, 2**16, 2**21, 2**24)]
    for batches, batch, distinct in [*cases, (40, 2**18, 2**22)]:
        streamed, at_once = count(batches, batch, distinct)
        shape, values = f"{batches} of {format_count(batch)}", format_count(distinct)
        ratio = streamed / at_once
        print_row(shape, values, f"{streamed:.1f}", f"{at_once:.1f}", f"{ratio:.2f}")
        name = f"Counting {shape}, {values} values: as they come / all at once"
        targets.at_most(name, ratio, 2)


def report_steps(targets: Targets) -> None:
    start_table(
        f"A step of {BATCH:,} keys or rows, by the keys or int64 slots in its table",
        *("Step", "us, 2^16", "2^24", "2^24, using only the first 2^16"),
        *("Temporary KiB, 2^16", "2^24"),
    )
    rounds, growth, extra = 101, [], []
    for name, make in STEPS.items():
        sizes = [(2**16, 2**16), (2**24, 2**24), (2**24, 2**16)]
        steps = [make(size, reach, rounds + 2) for size, reach in sizes]
        small, large, near = (1000 * time for time in medians(steps, rounds))
        peaks = [extra_bytes(step.run) / KIB for step in steps[:2]]
        growth.append(near / small)
        extra.append(peaks[1] - peaks[0])
        print_row(name, *(f"{figure:.0f}" for figure in (small, large, near, *peaks)))
    targets.at_most("A step's time, first 2^16 of 2^24 / 2^16, worst", max(growth), 1.5)
    targets.at_most("A step's temporary KiB, 2^24 less 2^16, worst", max(extra), 16)


def main() -> None:
    mx.set_default_device(mx.cpu)
    targets = Targets()
    for report in (report_find, report_counting, report_steps):
        report(targets)
    targets.print()


if __name__ == "__main__":
    main()
