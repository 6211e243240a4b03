"""Time the CPU backend beside MLX's own scatter and the peers: NumPy, PyTorch, JAX."""

import importlib.metadata
from statistics import geometric_mean
from typing import Any

import chart
import mlx.core as mx
from peers import FLOOR, NUMBA, PEERS, STOCK, best_peer_over_ours, compare
from report import Targets, print_row, start_table, with_spread

from mlx_scatter64._cli.bench.contenders import OURS
from mlx_scatter64._cli.bench.workloads import PATTERNS, format_count, make_workload
from mlx_scatter64._cli.machine import describe_machine, print_machine

UPDATES = 2**22
ROUNDS = 15
OTHER_ROUNDS = 7
OTHER_REDUCTIONS: dict[str, dict[str, Any]] = {
    "int64 `maximum`": {"method": "maximum"},
    "int64 `set`": {"method": "set"},
    "int64 `multiply`": {"method": "multiply"},
    "float32 `add`": {"dtype": mx.float32},
    "float64 `add`": {"dtype": mx.float64},
}
# These show whether a speed-up holds in general, or only at the usual sizes and seed.
VARIATIONS: dict[str, dict[str, Any]] = {
    "int64 indices": {"index_dtype": mx.int64},
    "0.7 times the sizes, another seed": {"scale": 0.7, "seed": 1},
    "1.3 times the sizes, another seed": {"scale": 1.3, "seed": 2},
}


def int64_add(targets: Targets) -> None:
    names = (OURS, STOCK, *PEERS, NUMBA, FLOOR)
    start_table(
        f"int64 add, {format_count(UPDATES)} updates: "
        f"median of {ROUNDS} in ms (spread)",
        *("Workload", *names, "Best peer / ours", "Stock / ours"),
    )
    rows, over_peer, over_stock = {}, [], []
    for pattern in PATTERNS:
        row = compare(make_workload(pattern, UPDATES), ROUNDS, with_references=True)
        rows[str(pattern)] = row
        over_peer.append(best_peer_over_ours(row))
        over_stock.append(row[STOCK].median_ms / row[OURS].median_ms)
        times = (with_spread(row[name]) for name in names)
        print_row(pattern, *times, f"{over_peer[-1]:.2f}", f"{over_stock[-1]:.1f}")
    targets.at_least("`add`: best peer / ours, worst row", min(over_peer), 1)
    targets.at_least(
        "`add`: best peer / ours, geometric mean", geometric_mean(over_peer), 3
    )
    targets.at_least(
        "`add`: stock / ours, geometric mean", geometric_mean(over_stock), 15
    )
    machine = describe_machine()
    title = f"int64 add on the CPU: {machine['Chip']}, {machine['CPU threads']} threads"
    chart.draw(rows, UPDATES, title)


def over_best_peer(name: str, scale: float = 1, **options: Any) -> float:
    """Prints the best peer's time over ours for each pattern, and returns the mean."""
    ratios = []
    for pattern in PATTERNS:
        resized = pattern._replace(rows=round(pattern.rows * scale))
        work = make_workload(resized, round(UPDATES * scale), **options)
        row = compare(work, OTHER_ROUNDS, with_references=False)
        ratios.append(best_peer_over_ours(row))
    print_row(name, *(f"{r:.2f}" for r in (*ratios, geometric_mean(ratios))))
    return geometric_mean(ratios)


def main() -> None:
    mx.set_default_device(mx.cpu)
    print_machine()
    packages = ("numpy", "torch", "jax", "numba")
    print(", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages))
    targets = Targets()
    int64_add(targets)
    start_table(
        f"Best peer / ours, from medians of {OTHER_ROUNDS}",
        *("Change", *map(str, PATTERNS), "Geometric mean"),
    )
    for name, options in OTHER_REDUCTIONS.items():
        mean = over_best_peer(name, **options)
        targets.at_least(f"{name}: best peer / ours, geometric mean", mean, 1)
    for name, options in VARIATIONS.items():
        over_best_peer(name, **options)
    targets.print()


if __name__ == "__main__":
    main()
