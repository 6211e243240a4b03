"""One small call of each segment and index op, all with the same arguments."""

import mlx.core as mx
import numpy as np

import mlx_scatter64 as s64
from reference import to_numpy


def segment_call(function):
    return lambda x, i, u, **on: function(u, i, 4, **on)


def nd_call(function, *arguments):
    def call(x, i, u, **on):
        return function(x, mx.expand_dims(i, 1, **on), u, *arguments, **on)

    return call


def elements_call(*arguments):
    def call(x, i, u, **on):
        indices = mx.stack([i, mx.negative(i, **on)], 1, **on)
        return s64.scatter_elements(x, indices, u, 0, *arguments, **on)

    return call


# Each takes x of shape (4, 2), indices of shape (6,) and updates of shape (6, 2).
SAMPLE_CALLS = {
    "elements": elements_call("none"),
    "elements max": elements_call("max", False),
    "elements mean": elements_call("mean", False),
    "nd add": nd_call(s64.scatter_nd, "add"),
    "nd mean": nd_call(s64.scatter_nd, "mean"),
    **{
        name: segment_call(getattr(s64, f"segment_{name}"))
        for name in ("sum", "prod", "max", "min", "mean", "argmax", "argmin")
    },
    "bincount": lambda x, i, u, **on: s64.bincount(i, i, length=4, **on),
    "distributed": s64.distributed.scatter,
    "distributed, few updates": lambda x, i, u, **on: s64.distributed.scatter(
        x, i, u, max_updates=99, **on
    ),
    "sharded_scatter": s64.distributed.sharded_scatter,
    "sharded_get": lambda x, i, u, **on: s64.distributed.sharded_get(x, i, **on),
    "atomic_add": s64.atomic_add,
    "atomic_xchg": lambda x, i, u, **on: s64.atomic_xchg(
        x, i, u, mx.less(u, 2, **on), **on
    ),
    "atomic_cas": lambda x, i, u, **on: s64.atomic_cas(x, i, u, 1, **on),
    "atomic_max of columns": lambda x, i, u, **on: s64.atomic_max(
        x, (..., i), mx.transpose(i, **on), **on
    ),
}


def inputs(dtype, *batch):
    rng = np.random.default_rng(0)
    x, u = (rng.integers(-2, 3, (*batch, n, 2)).astype(dtype) for n in (4, 6))
    return x, rng.integers(-1, 5, (*batch, 6)), u


def outputs(result):
    return to_numpy(tuple(result) if isinstance(result, tuple | list) else (result,))
