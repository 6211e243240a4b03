"""Makes the benchmarks count work, since timing would only measure the simulator."""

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
    """Runs a contender once, checks its result, and returns what the GPU did."""
    with metalsim.counters() as counters:
        milliseconds(contender)
    return counters


def count_instead_of_timing() -> None:
    """Patches `python -m mlx_scatter64 bench`, which has no code for the simulator."""
    command.measure = _measure
    command.DEFAULT_UPDATES = UPDATES


def _measure(contenders: Sequence[Contender]) -> dict[str, dict[str, float]]:
    counted = {contender.name: count(contender) for contender in contenders}
    # A contender with no dispatches ran on the CPU, as MLX's own ops do here.
    return {
        contender: {
            name: getattr(counters, name) for name in _SHOWN if hasattr(counters, name)
        }
        for contender, counters in counted.items()
        if counters.dispatches
    }
