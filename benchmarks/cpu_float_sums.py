"""Time accurate float sums on the CPU, beside PyTorch's plain ones."""

from typing import Any

import mlx.core as mx
import numpy as np
import torch
from peers import time_fastest_calls
from report import Targets, print_row, start_table

import mlx_scatter64 as s64
from mlx_scatter64._cli.bench.contenders import evaluated
from mlx_scatter64._cli.bench.pytorch import expanded
from mlx_scatter64._cli.bench.timing import Contender, time_together
from mlx_scatter64._cli.bench.workloads import format_count

ELEMENTS = 2**22
ROUNDS = 9
# How the indices are drawn, the number of slots, and the width of a row.
PATTERNS = [
    *(("uniform", slots, 1) for slots in (1, 256, 2**13, 2**16, 2**20, 2**24)),
    *(("Zipf", slots, 1) for slots in (2**12, 2**16, 2**20, 2**24)),
    ("sorted", 2**16, 1),
    ("uniform", 2**16, 4),
    ("uniform", 2**16, 64),
    ("Zipf", 2**18, 64),
]
# For calls with fewer elements.
FEWER = [
    (elements, kind, slots)
    for elements in (2**20, 2**18)
    for kind in ("uniform", "Zipf")
    for slots in (2**12, 2**16, 2**19)
]
# How many powers of ten the values span.
SPREADS = (0, 60)
MAX_CLIFF = 2
RNG = np.random.default_rng(0)


def drawn_index(kind: str, rows: int, count: int) -> Any:
    if kind == "Zipf":
        return RNG.permutation(rows)[RNG.zipf(1.2, count) % rows]
    index = RNG.integers(0, rows, count)
    return np.sort(index) if kind == "sorted" else index


def time_beside_pytorch(
    kind: str, slots: int, width: int, spread: int, elements: int = ELEMENTS
) -> list[float]:
    """The times of our default, of our deterministic call, and of PyTorch's fastest."""
    rows, count = slots // width, elements // width
    row = (width,) * (width > 1)
    index = drawn_index(kind, rows, count)
    sizes = 10.0 ** RNG.uniform(-spread / 2, spread / 2, (count, *row))
    values = (RNG.normal(size=sizes.shape) * sizes).astype(np.float32)
    wanted, magnitudes = np.zeros((2, rows, *row))
    np.add.at(wanted, index, values.astype(float))
    np.add.at(magnitudes, index, abs(values).astype(float))

    x, i, u = map(mx.array, (np.zeros(wanted.shape, np.float32), index, values))
    tx, ti, tu = (torch.from_numpy(np.array(a)) for a in (x, i, u))
    full = expanded(ti, tu)
    calls = {
        "default": [lambda: evaluated(s64.scatter_add(x, i, u))],
        "deterministic": [
            lambda: evaluated(s64.scatter_add(x, i, u, deterministic=True))
        ],
        "PyTorch": [lambda: tx.scatter_add(0, full, tu)],
    }

    def is_right(result: Any) -> bool:
        # PyTorch's own sums drift.
        bound = 1e-4 if isinstance(result, mx.array) else 1e-1
        return bool(np.all(abs(np.asarray(result) - wanted) <= bound * magnitudes))

    return [t.median_ms for t in time_fastest_calls(calls, is_right, ROUNDS).values()]


def beside_pytorch(targets: Targets) -> None:
    start_table(
        f"float32 add of {format_count(ELEMENTS)} elements: median of {ROUNDS} in ms",
        *(
            "Indices",
            "Powers of ten",
            "Ours",
            "Deterministic",
            "PyTorch",
            "PyTorch / ours",
        ),
    )
    ratios = []
    for kind, slots, width in PATTERNS:
        name = f"{kind}, {format_count(slots)} slots" + f", rows of {width}" * (
            width > 1
        )
        for spread in SPREADS:
            times = time_beside_pytorch(kind, slots, width, spread)
            ratios.append(times[2] / times[0])
            print_row(name, spread, *(f"{t:.1f}" for t in times), f"{ratios[-1]:.2f}")
    targets.at_least("PyTorch / ours, at the worst", min(ratios), 1)


def fewer_elements(targets: Targets) -> None:
    start_table(
        f"float32 add of fewer elements: median of {ROUNDS} in ms",
        *("Elements", "Indices", "Ours", "PyTorch", "PyTorch / ours"),
    )
    ratios = []
    for elements, kind, slots in FEWER:
        ours, _, theirs = time_beside_pytorch(kind, slots, 1, 0, elements)
        ratios.append(theirs / ours)
        figures = (f"{n:.2f}" for n in (ours, theirs, ratios[-1]))
        print_row(
            format_count(elements), f"{kind}, {format_count(slots)} slots", *figures
        )
    targets.at_least("PyTorch / ours with fewer elements, at the worst", min(ratios), 1)


def half_sum(name: str, index: Any, slots: int) -> Contender:
    ids, ones = mx.array(index.astype(np.int32)), mx.ones(index.size, mx.bfloat16)
    counts = mx.array(np.bincount(index, minlength=slots).astype(np.float32))
    zeros, wanted = mx.zeros(slots, mx.bfloat16), counts.astype(mx.bfloat16)
    mx.eval(ones, zeros, wanted)
    return Contender(
        name,
        lambda: evaluated(s64.scatter_add(zeros, ids, ones)),
        lambda result: bool(mx.array_equal(result, wanted)),
    )


def cliffs(targets: Targets) -> None:
    """Pairs of bfloat16 sums that are nearly alike, and so should take equally long."""
    start_table(f"bfloat16 add: median of {ROUNDS} in ms", "Call", "Time")
    few = RNG.integers(0, 4000, 10**6)
    pairs = {
        "a stride": [
            (f"10^6 into 4,000 slots at a stride of {n:,}", few * n, 4000 * 46_368)
            for n in (46_367, 46_368)
        ],
        "a size": [
            (
                f"10^7 into {n} * 10^7 slots",
                RNG.integers(0, n * 10**7, 10**7),
                n * 10**7,
            )
            for n in (4, 5)
        ],
    }
    for cause, pair in pairs.items():
        timings = time_together([half_sum(*call) for call in pair], ROUNDS)
        for name, timing in timings.items():
            print_row(name, f"{timing.median_ms:.1f}")
        fast, slow = sorted(timing.median_ms for timing in timings.values())
        targets.at_most(f"Slower / faster, by {cause}", slow / fast, MAX_CLIFF)


def main() -> None:
    mx.set_default_device(mx.cpu)
    targets = Targets()
    beside_pytorch(targets)
    fewer_elements(targets)
    cliffs(targets)
    targets.print()


if __name__ == "__main__":
    main()
