"""A call of each public function, all with the same three arguments."""

import contextlib

import mlx.core as mx
from mlx.utils import tree_flatten

import mlx_scatter64 as s64
from mlx_scatter64 import distributed
from mlx_scatter64 import torch_scatter as ts

METHODS = ["add", "multiply", "divide", "power", "maximum", "set", "bitwise_xor"]


def by_name(module, prefix):
    return {n: getattr(module, n) for n in module.__all__ if n.startswith(prefix)}


def in_torch_scatter(name, function, has_out):
    def call(x, i, u):
        out = {"out": x[...]} if has_out else {}
        if name == "gather_csr":
            return function(x, pointers(x), u[...])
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
    "insert": lambda x, i, u: s64.KeyTable.empty(capacity=x.size).insert(i),
    "find": lambda x, i, u: s64.KeyTable.empty(mx.int8, 2).find(i, 0),
    "argsort": lambda x, i, u: s64.argsort((i, u), (False, True)),
    "repeat": lambda x, i, u: s64.repeat(u, i, x.size),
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
        f"fused {name}": lambda x, i, u, f=function: f(
            x, i, x.size, indices=i, weights=u, fill_value=0
        )
        for name, function in by_name(
            s64, ("segment_sum", "segment_mean", "segment_max")
        ).items()
    },
    "from_offsets": lambda x, i, u: s64.Segments.from_offsets(i),
    "from_ids": lambda x, i, u: s64.Segments.from_ids(i, x.size),
    # Without from_offsets, which would be a second call with a memory check of its own.
    **{
        f"{name} by offsets": lambda x, i, u, f=function: f(
            u, s64.Segments(pointers(x), (), ())
        )
        for name, function in by_name(s64, ("segment_s", "segment_var")).items()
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


# The options and forms of argument that bring in more of MLX's own ops.
MORE_CALLS = {
    "raise": lambda x, i, u: s64.at(x)[i].add(u, mode="raise", where=[True]),
    "unwrapped": lambda x, i, u: s64.scatter_add(
        x, i, u, mode="clip", wrap_negative_indices=False
    ),
    "cast": lambda x, i, u: s64.at(x)[i].add(i),
    "cast fill": lambda x, i, u: s64.at(x)[i].get(fill_value=i),
    "cast expected": lambda x, i, u: s64.atomic_cas(x, i, i, i),
    "rows in a list": lambda x, i, u: s64.segment_sum([x, u], [0, 0], 1),
    "after no update": lambda x, i, u: s64.segment_std(s64.at(x)[[]].add(1), i, 4),
    "counted segments": lambda x, i, u: s64.segment_max(u, i),
    "ddof": lambda x, i, u: s64.segment_var(u, i, 4, ddof=1),
    "pointers": lambda x, i, u: ts.segment_sum_csr(u, i),
    "truncated mean": lambda x, i, u: ts.segment_mean_coo(u, i, dim_size=4),
    "distributed product": lambda x, i, u: distributed.scatter(x, i, u, "mul"),
    "distributed maximum": lambda x, i, u: distributed.scatter(x, i, u, "max"),
    "sharded, clipped": lambda x, i, u: distributed.sharded_get(x, i, mode="clip"),
}
# These cannot be traced.
NEED_VALUES = {"raise", "counted segments"}
DTYPES = ["int8", "int64", "uint64", "bfloat16", "float32", "float64", "complex64"]


def arguments(dtype):
    """Small ones, for any of the calls."""
    x, u = (
        mx.array(values, mx.uint8).astype(getattr(mx, dtype), stream=mx.cpu)
        for values in ([3, 1, 2, 5], [2, 1, 3, 1])
    )
    mx.eval(x, u)
    return x, mx.array([0, 2, 2, 3], mx.int16), u


def as_list(result):
    return [a for _, a in tree_flatten(result)]


def supported_calls(dtype):
    """The calls that take this dtype on the default device, by name."""
    supported = {}
    for name, call in (CALLS | MORE_CALLS).items():
        with contextlib.suppress(TypeError, ValueError):
            call(*arguments(dtype))
            supported[name] = call
    assert len(supported) > 30
    return supported


def ones_like(a):
    return mx.ones(a.shape, a.dtype, stream=mx.cpu)


def with_derivatives(call, x, i, u):
    """The call's results, and the jvp and vjp of the first if it has them."""
    results = as_list(call(x, i, u))

    def first(x, u):
        return as_list(call(x, i, u))[0]

    if mx.issubdtype(results[0].dtype, mx.inexact):
        with contextlib.suppress(ValueError):
            results += mx.jvp(first, [x, u], [ones_like(x), ones_like(u)])[1]
            results += mx.vjp(first, [x, u], results[:1])[1]
    return results
