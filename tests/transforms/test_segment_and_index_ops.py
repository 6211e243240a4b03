"""Every front is lazy, keeps to its stream, and works under `vmap` and `compile`."""

import itertools

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from reference import INEXACT, assert_same, to_mlx, to_numpy

pytestmark = pytest.mark.one_schedule


def on_segments(function):
    return lambda x, i, u, **on: function(u, i, 4, **on)


def in_two_dimensions(function, *arguments):
    def call(x, i, u, **on):
        return function(x, mx.expand_dims(i, 1, **on), u, *arguments, **on)

    return call


def elements(*arguments):
    def call(x, i, u, **on):
        indices = mx.stack([i, mx.negative(i, **on)], 1, **on)
        return s64.scatter_elements(x, indices, u, 0, *arguments, **on)

    return call


# Each takes x of shape (4, 2), indices of shape (6,) and updates of shape (6, 2).
FRONTS = {
    "elements": elements("none"),
    "elements max": elements("max", False),
    "elements mean": elements("mean", False),
    "nd add": in_two_dimensions(s64.scatter_nd, "add"),
    "nd mean": in_two_dimensions(s64.scatter_nd, "mean"),
    **{
        name: on_segments(getattr(s64, f"segment_{name}"))
        for name in ("sum", "prod", "max", "min", "mean", "argmax", "argmin")
    },
    "bincount": lambda x, i, u, **on: s64.bincount(i, i, length=4, **on),
    "distributed": s64.distributed.scatter,
    "atomic_add": s64.atomic_add,
    "atomic_xchg": lambda x, i, u, **on: s64.atomic_xchg(
        x, i, u, mx.less(u, 2, **on), **on
    ),
    "atomic_cas": lambda x, i, u, **on: s64.atomic_cas(x, i, u, 1, **on),
    "atomic_max of columns": lambda x, i, u, **on: s64.atomic_max(
        x, (..., i), mx.transpose(i, **on), **on
    ),
}
CASES = [
    (front, dtype)
    for front in FRONTS
    for dtype in ("int64", "int32", "float32", "float64")
    if dtype not in INEXACT or "atomic" not in front
]


def inputs(dtype, *batch):
    rng = np.random.default_rng(0)
    x, u = (rng.integers(-2, 3, (*batch, n, 2)).astype(dtype) for n in (4, 6))
    return x, rng.integers(-1, 5, (*batch, 6)), u


def outputs(result):
    return to_numpy(result if isinstance(result, tuple) else (result,))


@pytest.mark.parametrize(("front", "dtype"), CASES)
def test_vmap_and_compile_give_what_a_loop_gives(stream, front, dtype):
    call, batches = FRONTS[front], inputs(dtype, 3)
    # MLX itself moves a batch that is not first, which it cannot do for float64.
    choices = [None, 0] if dtype == "float64" else [None, 1]
    for axes in list(itertools.product(choices, repeat=3))[1:]:
        pairs = list(zip(batches, axes, strict=True))
        items = [
            outputs(call(*(to_mlx(a[0 if axis is None else n]) for a, axis in pairs)))
            for n in range(3)
        ]
        arrays = [
            to_mlx(a[0] if axis is None else np.moveaxis(a, 0, axis).copy())
            for a, axis in pairs
        ]
        batched = mx.vmap(call, axes)
        is_compiled = None not in axes
        found = outputs((mx.compile(batched) if is_compiled else batched)(*arrays))
        for ours, *wanted in zip(found, *items, strict=True):
            # A result that uses nothing batched may have no batch.
            assert_same(np.broadcast_to(ours, (3, *wanted[0].shape)), np.stack(wanted))


@pytest.mark.parametrize("front", FRONTS)
def test_a_nested_vmap(stream, front):
    batches = inputs("int64", 2, 3)
    found = outputs(mx.vmap(mx.vmap(FRONTS[front]))(*to_mlx(batches)))
    for place in np.ndindex(2, 3):
        wanted = outputs(FRONTS[front](*(to_mlx(a[place]) for a in batches)))
        for ours, theirs in zip(found, wanted, strict=True):
            assert_same(ours[place], theirs)


@pytest.mark.parametrize("front", FRONTS)
def test_a_shapeless_compile_is_refused_rather_than_stale(stream, front):
    x, i, u = to_mlx(inputs("int64"))
    for call in (FRONTS[front], lambda x, _, u: FRONTS[front](x, i, u)):
        if front == "bincount" and call is not FRONTS[front]:
            continue
        with pytest.raises(
            ValueError, match=r"^\[[a-z_.]+\] .* without shapeless=True"
        ):
            mx.compile(call, shapeless=True)(x, i, u)


@pytest.mark.parametrize("front", FRONTS)
def test_indices_and_integers_have_no_gradient(stream, front):
    x, i, u = to_mlx(inputs("int64"))

    def loss(scale):
        derived = [(a * scale).astype(mx.int64) for a in (x, i, u)]
        result = FRONTS[front](*derived)
        return (result[-1] if isinstance(result, tuple) else result).sum() * scale

    one = mx.array(1.0)
    value, gradient = mx.value_and_grad(loss)(one)
    assert gradient.item() == value.item() == mx.jvp(loss, [one], [one])[1][0].item()


@pytest.mark.parametrize("mode", ["drop", "clip"])
@pytest.mark.parametrize("dtype", ["int64", "int32", "float16", "complex64"])
def test_no_node_is_on_the_other_device(only_usable_device, dtype, mode):
    arrays = to_mlx(inputs(dtype))
    for front, call in FRONTS.items():
        if dtype in INEXACT and "atomic" in front:
            continue
        found = outputs(call(*arrays, stream=only_usable_device))
        with mx.stream(only_usable_device):
            for ours, wanted in zip(found, outputs(call(*arrays)), strict=True):
                assert_same(ours, wanted)
    on = {"stream": only_usable_device}
    for size in (None, 2):
        assert s64.bincount([True, True], length=size, mode=mode, **on).tolist() == [
            0,
            2,
        ]
        assert s64.segment_sum([5], [1], size, mode="raise", **on).tolist() == [0, 5]
    assert s64.scatter_nd([1], [[]], [[2]], **on).tolist() == [2]
