"""The clock that the benchmarks share."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence


def interleaved_medians(
    samplers: Sequence[Callable[[], float]], rounds: int
) -> list[float]:
    """In turn, so that a change in the machine's load reaches all alike."""
    samples = [[sample() for sample in samplers] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def checked_milliseconds(
    runs: Sequence[Callable[[], object]], check: Callable[[object], None], rounds: int
) -> list[float]:
    """The median time of each run. Every result is checked, off the clock."""
    samplers = [functools.partial(_milliseconds, run, check) for run in runs]
    return interleaved_medians(samplers, rounds)


def _milliseconds(run: Callable[[], object], check: Callable[[object], None]) -> float:
    start = time.perf_counter()
    result = run()
    elapsed = time.perf_counter() - start
    check(result)
    return 1000 * elapsed
