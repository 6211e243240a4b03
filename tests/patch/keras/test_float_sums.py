"""Under the patch, Keras' float sums do not stall as MLX's own scatter does."""

import mlx.core as mx
import numpy as np
import pytest
from keras import layers, ops

from reference import assert_same

pytestmark = pytest.mark.usefixtures("stream")

IDS = np.random.default_rng(0).permutation(np.repeat(np.int32([0, 2]), [3001, 7]))
HALVES = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])


def counts(dtype):
    return np.array([3001, 0, 7]).astype(dtype)


@HALVES
def test_scatters_in_half_precision(dtype):
    ones, zeros = ops.ones(IDS.size, dtype), ops.zeros(3, dtype)
    for found in (
        ops.scatter(IDS[:, None], ones, (3,)),
        ops.scatter_update(zeros, IDS[:, None], ones, "add"),
        ops.segment_sum(ones, IDS, 3),
        ops.bincount(IDS, ones),
        ops.bincount(ops.stack([IDS * 0, IDS]), ops.stack([ones * 0, ones]))[1],
    ):
        assert_same(found, counts(dtype))


def test_a_fold_of_many_overlapping_patches():
    found = ops.fold(ops.ones((1, 17**2, 17**2), "bfloat16"), 33, 17)
    overlaps = 17 - abs(np.arange(33) - 16)
    assert_same(found[0, 0], np.outer(overlaps, overlaps).astype("bfloat16"))


@HALVES
def test_gradients_of_reads_in_half_precision(dtype):
    for read in (
        lambda x: ops.take(x, IDS),
        lambda x: ops.take(x[None], IDS, -1),
        lambda x: ops.take_along_axis(x[None], IDS[None], 1),
    ):
        gradient = mx.grad(lambda x, read=read: read(x).sum())(ops.zeros(3, dtype))
        assert_same(gradient, counts(dtype))


@pytest.mark.parametrize(
    ("function", "indices", "axis"),
    [
        ("take", [[2, -1], [0, 0]], 1),
        ("take", 1, 0),
        ("take", [23, -2], None),
        ("take_along_axis", [[[3, -1]]], 2),
        ("take_along_axis", [[[1], [0], [1]]], 0),
        ("take_along_axis", [5, 5, 0], None),
    ],
)
def test_reads_in_half_precision_select_what_numpy_does(function, indices, axis):
    x, indices = np.arange(24, dtype=np.float16).reshape(2, 3, 4), np.int32(indices)
    wanted = getattr(np, function)(x, indices, axis)
    assert_same(getattr(ops, function)(x, indices, axis), wanted)


def test_the_gradient_of_an_embedding_in_half_precision():
    layer = layers.Embedding(3, 1, dtype="bfloat16")
    layer.build(None)

    def loss(table):
        return layer.stateless_call([table], [], IDS)[0].sum()

    assert_same(mx.grad(loss)(mx.zeros((3, 1), mx.bfloat16))[:, 0], counts("bfloat16"))


def rounding_allowed(stream):
    """Near 2^24. The GPU's threads round their own parts of a sum."""
    return 0 if stream == mx.cpu else 256


def test_float32_statistics(stream):
    ids, weights = np.zeros(20_001, np.int32), np.float32([2**24] + [1] * 20_000)
    for found in (ops.segment_sum(weights, ids, 1), ops.bincount(ids, weights)):
        assert abs(found.item() - 16_797_216) <= rounding_allowed(stream)


def test_long_float32_sums(stream):
    ids, terms = np.zeros(2001, np.int32), np.float32([2**24] + [1] * 2000)
    _, [gradient] = mx.vjp(lambda x: ops.take(x, ids), [mx.zeros(1)], [mx.array(terms)])
    for found in (gradient, ops.scatter(ids[:, None], terms, (1,))):
        assert abs(found.item() - (2**24 + 2000)) <= rounding_allowed(stream)
