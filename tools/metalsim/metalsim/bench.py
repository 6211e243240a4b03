"""Counts for the benchmarks, since a time here would be the simulator's own."""

from collections.abc import Sequence

import metalsim
from mlx_scatter64._cli.bench import command
from mlx_scatter64._cli.bench.timing import Contender, milliseconds

UPDATES = 2**20
_SHOWN = (
    "instructions",
    "device_atomics",
    "hottest_address",
    "simd_ops",
    "device_bytes",
    "threadgroups",
    "dispatches",
)


def count(contender: Contender) -> metalsim.Counters:
    """Runs it once, and checks its result."""
    with metalsim.counters() as counters:
        milliseconds(contender)
    return counters


def count_instead_of_timing() -> None:
    """In `python -m mlx_scatter64 bench`, which knows nothing of the simulator."""
    command.measure = _measure
    command.DEFAULT_UPDATES = UPDATES


def _measure(contenders: Sequence[Contender]) -> dict[str, dict[str, float]]:
    counted = {contender.name: count(contender) for contender in contenders}
    # The others ran on the CPU, as MLX's own kernels do here.
    return {
        contender: {
            name: getattr(counters, name) for name in _SHOWN if hasattr(counters, name)
        }
        for contender, counters in counted.items()
        if counters.dispatches
    }
