"""The segment and index ops under `vmap`, `compile` and `grad`."""

import itertools

import mlx.core as mx
import numpy as np
import pytest

from reference import INEXACT, assert_same, to_mlx
from sample_calls import SAMPLE_CALLS, inputs, outputs

CASES = [
    (name, dtype)
    for name in SAMPLE_CALLS
    for dtype in ("int64", "int32", "float32", "float64")
    if dtype not in INEXACT or "atomic" not in name
]


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_vmap_and_compile_give_what_a_loop_gives(stream, name, dtype):
    call, batches = SAMPLE_CALLS[name], inputs(dtype, 3)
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


@pytest.mark.parametrize("name", SAMPLE_CALLS)
def test_a_nested_vmap(stream, name):
    batches = inputs("int64", 2, 3)
    found = outputs(mx.vmap(mx.vmap(SAMPLE_CALLS[name]))(*to_mlx(batches)))
    for place in np.ndindex(2, 3):
        wanted = outputs(SAMPLE_CALLS[name](*(to_mlx(a[place]) for a in batches)))
        for ours, theirs in zip(found, wanted, strict=True):
            assert_same(ours[place], theirs)


@pytest.mark.parametrize("name", SAMPLE_CALLS)
def test_a_shapeless_compile_raises_rather_than_reuse_old_shapes(stream, name):
    x, i, u = to_mlx(inputs("int64"))
    for call in (SAMPLE_CALLS[name], lambda x, _, u: SAMPLE_CALLS[name](x, i, u)):
        if name == "bincount" and call is not SAMPLE_CALLS[name]:
            continue
        with pytest.raises(
            ValueError, match=r"^\[[a-z_.]+\] .* without shapeless=True"
        ):
            mx.compile(call, shapeless=True)(x, i, u)


@pytest.mark.parametrize("name", SAMPLE_CALLS)
def test_indices_and_integers_have_no_gradient(stream, name):
    x, i, u = to_mlx(inputs("int64"))

    def loss(scale):
        derived = [(a * scale).astype(mx.int64) for a in (x, i, u)]
        result = SAMPLE_CALLS[name](*derived)
        return (result[-1] if isinstance(result, tuple) else result).sum() * scale

    one = mx.array(1.0)
    value, gradient = mx.value_and_grad(loss)(one)
    assert gradient.item() == value.item() == mx.jvp(loss, [one], [one])[1][0].item()
