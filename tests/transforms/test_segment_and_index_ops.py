"""The segment and index ops under `vmap`, `compile` and `grad`."""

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
def test_a_compiled_batch_of_batches(stream, name, dtype):
    """Every argument is batched here. test_vmap_sweep.py tries each subset of them."""
    batches = inputs(dtype, 2, 3)
    batched = mx.compile(mx.vmap(mx.vmap(SAMPLE_CALLS[name])))
    found = outputs(batched(*to_mlx(batches)))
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
