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
from mlx_scatter64 import distributed
from mlx_scatter64 import torch_scatter as ts

# A check adds half as much again, for threads.
ALLOWED = 16 * 2**20
HEADROOM = ALLOWED * 3 // 2
METHODS = ["add", "multiply", "divide", "power", "maximum", "set", "bitwise_xor"]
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


def by_name(module, prefix):
    return {n: getattr(module, n) for n in module.__all__ if n.startswith(prefix)}


def in_torch_scatter(name, function, has_out):
    def call(x, i, u):
        out = {"out": mx.array(x)} if has_out else {}
        if name == "gather_csr":
            return function(x, pointers(x), mx.array(u))
        if name == "gather_coo":
            return function(x, i)
        if name.endswith("csr"):
            return function(u, pointers(x), **out)
        return function(u, i, dim_size=x.size, **out)

    return call


def pointers(x):
    return broadcast(1, mx.int32, x.size + 1)


# Each takes an operand, indices and updates, which are all vectors.
CALLS = {
    **{m: lambda x, i, u, m=m: getattr(s64.at(x)[i], m)(u) for m in METHODS},
    **{
        f"{m} of all": lambda x, i, u, m=m: getattr(s64.at(x)[...], m)(x)
        for m in METHODS
    },
    "get": lambda x, i, u: s64.at(x)[i].get(wrap_negative_indices=False),
    "deterministic": lambda x, i, u: s64.scatter_add(x, i, u, deterministic=True),
    "masked": lambda x, i, u: s64.at(x)[i].add(
        u, where=broadcast(True, mx.bool_, i.size)
    ),
    "elements": lambda x, i, u: s64.scatter_elements(x, i, u, 0, "mean", False),
    "nd": lambda x, i, u: s64.scatter_nd(x, i[:, None], u, "mean"),
    "bincount": lambda x, i, u: s64.bincount(i, u, length=x.size),
    "group": lambda x, i, u: s64.group((i, i), x.size, True),
    "lookup": lambda x, i, u: s64.lookup(i, x, fill_value=0),
    "nonzero": lambda x, i, u: s64.nonzero(u, x.size),
    "atomic_add": s64.atomic_add,
    "atomic_cas": lambda x, i, u: s64.atomic_cas(x, i, u, u),
    "distributed": distributed.scatter,
    "sharded_scatter": distributed.sharded_scatter,
    "sharded_get": lambda x, i, u: distributed.sharded_get(x, i),
    **{
        name: lambda x, i, u, f=function: f(u, i, x.size, fill_value=0)
        for name, function in by_name(s64, "segment_").items()
    },
    **{
        f"torch_scatter.{name}{', out' * has_out}": in_torch_scatter(
            name, function, has_out
        )
        for name, function in by_name(ts, "").items()
        if name.partition("_")[2]
        not in (
            "",
            "add",
            "min",
            "coo",
            "csr",
            "add_coo",
            "add_csr",
            "min_coo",
            "min_csr",
        )
        or name.startswith("gather")
        for has_out in {False, name.startswith("scatter") and "softmax" not in name}
    },
}


def broadcast(value, dtype, *shape):
    return mx.broadcast_to(mx.array(value, dtype), shape)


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
