"""Times several implementations side by side, and checks every result."""

import random
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Contender(NamedTuple):
    """One way to compute a result, with a check of that result."""

    name: str
    # Returns once the result is ready.
    run: Callable[[], Any]
    is_right: Callable[[Any], bool]


class WrongResult(RuntimeError):
    """A contender's result failed its check."""


class Timing(NamedTuple):
    median_ms: float
    # The distance between the quartiles, as a share of the median.
    spread: float


def milliseconds(contender: Contender) -> float:
    """Times one run, and then checks its result."""
    start = time.perf_counter()
    result = contender.run()
    elapsed = time.perf_counter() - start
    if not contender.is_right(result):
        raise WrongResult(f"{contender.name} returned a wrong result")
    return 1000 * elapsed


def time_together(
    contenders: Sequence[Contender], rounds: int, pause: float = 0
) -> dict[str, Timing]:
    """Runs each contender once a round, in a shuffled order.

    That way the machine's load, and whatever the previous run left in the caches,
    affect them all alike. One extra round comes first as a warm-up, and is not counted.
    `pause` is the number of seconds to wait before each run.
    """
    samples: dict[str, list[float]] = {contender.name: [] for contender in contenders}
    rng = random.Random(0)
    for _ in range(rounds + 1):
        for contender in rng.sample(contenders, len(contenders)):
            if pause:
                time.sleep(pause)
            samples[contender.name].append(milliseconds(contender))
    timings = {}
    for name, times in samples.items():
        low, median, high = statistics.quantiles(times[1:], method="inclusive")
        timings[name] = Timing(median, (high - low) / median)
    return timings
