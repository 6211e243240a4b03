"""Times a call without and with a patch, for keras_cost.py and patch_cost.py."""

import contextlib
import statistics
import timeit
from collections.abc import Callable
from contextlib import AbstractContextManager

import mlx.core as mx

Call = Callable[[], object]
Patch = Callable[[], AbstractContextManager[None]]


def median_seconds(
    unpatched: Call, patched: Call, patch: Patch, calls: int, rounds: int
) -> tuple[float, float]:
    """The median time to call and evaluate `unpatched`, and then that of `patched`."""

    def seconds(call: Call, scope: Patch) -> float:
        with scope():
            return timeit.timeit(lambda: mx.eval(call()), number=calls) / calls

    # Alternate the two, so that a change in the machine's load affects both alike.
    times = [
        (seconds(unpatched, contextlib.nullcontext), seconds(patched, patch))
        for _ in range(rounds)
    ]
    before, after = map(statistics.median, zip(*times, strict=True))
    return before, after
