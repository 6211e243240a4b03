"""Times a call without and with a patch."""

import contextlib
import statistics
import timeit
from collections.abc import Callable
from contextlib import AbstractContextManager

import mlx.core as mx

Call = Callable[[], object]
Patch = Callable[[], AbstractContextManager[None]]


def median_seconds(
    stock: Call, patched: Call, patch: Patch, calls: int, rounds: int
) -> tuple[float, float]:
    """Of one call of each, with its evaluation."""

    def seconds(call: Call, scope: Patch) -> float:
        with scope():
            return timeit.timeit(lambda: mx.eval(call()), number=calls) / calls

    # In turn, so that a change in the machine's load reaches both alike.
    times = [
        (seconds(stock, contextlib.nullcontext), seconds(patched, patch))
        for _ in range(rounds)
    ]
    before, after = map(statistics.median, zip(*times, strict=True))
    return before, after
