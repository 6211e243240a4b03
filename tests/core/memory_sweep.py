"""Runs each public function at the largest size that it accepts under a memory limit.

It prints those that then take more than they checked for. test_memory.py runs it in a
process of its own. The arguments are the dtypes.
"""

import itertools
import resource
import sys
from pathlib import Path

import mlx.core as mx

import mlx_scatter64 as s64
from public_calls import CALLS, METHODS, broadcast

# A check adds half as much again, for threads.
ALLOWED = 16 * 2**20
HEADROOM = ALLOWED * 3 // 2
# These leave no room for threads, as they raise an error if an allocation fails.
ONLY_OUR_OPS = {
    *METHODS,
    "maximum of all",
    "deterministic",
    "masked",
    "nonzero",
    "atomic_add",
    "distributed",
} - {"power"}


def built(call, dtype, layout, size):
    """The call's results, or None if it is refused for lack of memory."""
    slots, rows, batch = {
        "slots": (size, 3, ()),
        "rows": (3, size, ()),
        "batch": (2**9, 2**7, (-(-size // 2**9),)),
    }[layout]
    x, u = (broadcast(1, dtype, *batch, n) for n in (slots, rows))
    arrays = x, broadcast(1, mx.int16, *batch, rows), u
    mx.eval(arrays)
    try:
        return (mx.vmap(call) if batch else call)(*arrays)
    except ValueError as error:
        if "memory" not in str(error):
            raise
        return None


def excess(call, dtype, layout):
    """How many times as much as it was allowed the largest accepted call takes."""
    limit = (
        int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    )
    resource.setrlimit(resource.RLIMIT_AS, (limit + HEADROOM, -1))
    size = 2**24
    try:
        while (results := built(call, dtype, layout, size)) is None:
            size = size * 3 // 4
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    mx.reset_peak_memory()
    mx.eval(results)
    mx.synchronize()
    return mx.get_peak_memory() / ALLOWED


if __name__ == "__main__":
    mx.set_default_device(mx.cpu)
    mx.set_cache_limit(0)
    s64.set_thread_limit(1)
    mx.eval(s64.bincount([0]))
    for (name, call), dtype, layout in itertools.product(
        CALLS.items(), sys.argv[1:], ["slots", "rows", "batch"]
    ):
        try:
            built(call, getattr(mx, dtype), "slots", 3)
        except (TypeError, ValueError):
            continue  # It does not take this dtype.
        most = HEADROOM / ALLOWED if name in ONLY_OUR_OPS else 1.1
        if (ratio := excess(call, getattr(mx, dtype), layout)) > most:
            print(f"{name}, {dtype}, many {layout}: {ratio:.2f}")
