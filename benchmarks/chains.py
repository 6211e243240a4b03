"""Small updates to one array, each taking the place of the last."""

from collections.abc import Callable

import mlx.core as mx
import numpy as np

import mlx_scatter64 as s64
from mlx_scatter64._bench.timing import Contender

METHODS = ("add", "set", "maximum", "multiply")
STEPS = 50
UPDATES = 16


def chain(method: str, slots: int) -> Contender:
    """Each run is STEPS calls and one evaluation, on the default device."""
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
    """The most that MLX's allocator holds during `run`, beyond what it held."""
    mx.synchronize()
    mx.reset_peak_memory()
    before = mx.get_active_memory()
    run()
    return max(mx.get_peak_memory() - before, 0)
