"""Measures chains of small updates, as in `x = at(x)[index].add(updates)` in a loop.

Each step should reuse the buffer of the step before, so that its cost does not depend
on the size of the array. cpu_costs.py and gpu_counts.py report the results.
"""

import functools
from collections.abc import Callable

import mlx.core as mx
import numpy as np
from report import Targets, print_row, start_table

import mlx_scatter64 as s64
from mlx_scatter64._cli.bench.timing import Contender, milliseconds

METHODS = ("add", "set", "maximum", "multiply")
STEPS = 50
UPDATES = 16


def chain(method: str, slots: int) -> Contender:
    """Each run is STEPS calls and one evaluation, on the default device."""
    # Popping the array from a list leaves no reference to it, so MLX can reuse it.
    held = [mx.full(slots, 2, mx.int64)]
    index = mx.arange(UPDATES) * (slots // UPDATES)
    updates = mx.full(UPDATES, 3, mx.int64)
    mx.eval(held, index, updates)
    wanted: int = 2

    def run() -> None:
        for _ in range(STEPS):
            held.append(getattr(s64.at(held.pop())[index], method)(updates))
        mx.eval(held)

    def is_right(_: object) -> bool:
        nonlocal wanted
        for _ in range(STEPS):
            wanted = {"add": wanted + 3, "multiply": wanted * 3}.get(method, 3) % 2**64
        return list(np.asarray(held[0])[:2].view(np.uint64)) == [wanted, 2]

    return Contender(f"{slots} slots", run, is_right)


def extra_bytes(run: Callable[[], object]) -> int:
    """How far MLX's peak memory during `run` exceeds its memory before."""
    mx.synchronize()
    mx.reset_peak_memory()
    before = mx.get_active_memory()
    run()
    return max(mx.get_peak_memory() - before, 0)


def compare_sizes(
    targets: Targets,
    figure: str,
    unit: str,
    costs: Callable[[list[Contender]], list[float]],
) -> None:
    """Reports the `costs` of a chain on a small array and on a large one."""
    start_table(
        f"A chain of {UPDATES} updates a step",
        *("Method", f"{unit} a step, 2^10 slots", "2^24 slots"),
        "Extra bytes, 2^24 slots",
    )
    growth, extra = [], []
    for method in METHODS:
        pair = [chain(method, slots) for slots in (2**10, 2**24)]
        small, large = (cost / STEPS for cost in costs(pair))
        growth.append(large / small)
        extra.append(extra_bytes(functools.partial(milliseconds, pair[1])))
        print_row(method, f"{small:.1f}", f"{large:.1f}", extra[-1])
    targets.at_most(f"Chains: {figure} on 2^24 slots / on 2^10", max(growth), 1.5)
    targets.at_most("Chains: extra memory / array", max(extra) / 2**27, 0.01)
