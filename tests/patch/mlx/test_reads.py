"""MLX's reads under `patch()`. The gradient of a read is a scatter."""

import mlx.core as mx
import numpy as np
import pytest
from mlx import nn

import mlx_scatter64 as s64
from graphs import pending_nodes
from reference import assert_same, to_numpy


def rows():
    return mx.array([2, 0, 0])


# Each takes a 3 by 3 matrix.
BY_INDEX = {
    "rows": lambda x: x[rows()],
    "list": lambda x: x[[1, 1]],
    "mixed": lambda x: x[::-1, None, rows()],
    "two arrays": lambda x: x[rows(), rows()],
    "none": lambda x: x[rows()[:0]],
    "take": lambda x: mx.take(x, rows(), -1),
    "flat take": lambda x: mx.take(x, indices=rows()),
    "along an axis": lambda x: mx.take_along_axis(x, rows()[None], axis=1),
    "along a broadcast": lambda x: mx.take_along_axis(x[:1], mx.stack([rows()] * 2), 1),
    "along the flat axis": lambda x: mx.take_along_axis(x, rows(), None),
}
READS = BY_INDEX | {
    "slice": lambda x: x[1, ::2],
    "take of an int": lambda x: mx.take(x, 1, 0),
    "sort": lambda x: mx.sort(x, 0),
    "partition": lambda x: mx.partition(x, 1)[:, 1],
    "topk": lambda x: mx.topk(x, 1),
    "diagonal": lambda x: mx.diagonal(x, 1) + x.diagonal(offset=-1),
}


def weights():
    return mx.array([[3.0, 1, 2], [5, 7, 6], [9, 8, 4]])


def test_the_gradient_of_a_read_of_integers(gpu):
    def gradient(device):
        with mx.stream(device):
            loss = mx.grad(lambda w: (w * (w * 4).astype(mx.int64)[rows()]).sum())
            return loss(mx.ones(3)).tolist()

    with pytest.raises(ValueError, match="GPU scatter does not yet support"):
        gradient(gpu)
    with s64.patch():
        assert gradient(gpu) == gradient(mx.cpu) == [12, 4, 8]


@pytest.mark.parametrize("dtype", [mx.int64, mx.uint64, mx.complex64], ids=str)
@pytest.mark.parametrize("name", READS)
def test_every_read_has_the_derivatives_of_the_cpu(gpu, name, dtype):
    def loss(w):
        return mx.square(mx.real(READS[name]((w * 4).astype(dtype))) * 1.0).sum()

    def outcome(device):
        with mx.stream(device):
            w, gradient = weights(), mx.grad(loss)
            results = gradient(w), mx.jvp(loss, [w], [w])[1][0]
            if dtype == mx.int64 and name in ("rows", "along an axis", "sort"):
                results += (
                    mx.compile(gradient)(w),
                    mx.vmap(gradient)(mx.stack([w, 2 * w])),
                )
            return to_numpy(results)

    wanted = outcome(mx.cpu)
    with s64.patch():
        for pair in zip(outcome(gpu), wanted, strict=True):
            assert_same(*pair)


@pytest.mark.parametrize("name", BY_INDEX)
def test_the_options_take_over_reads_by_an_index_array(stream, name):
    def outcome():
        return to_numpy(
            mx.value_and_grad(lambda w: (BY_INDEX[name](w) ** 2).sum())(weights())
        )

    wanted = outcome()
    with s64.patch():
        assert not any(
            "64" in node for node in pending_nodes(BY_INDEX[name](weights()))
        )
    with s64.patch(scope="all"):
        assert any("64" in node for node in pending_nodes(BY_INDEX[name](weights())))
        for pair in zip(outcome(), wanted, strict=True):
            assert_same(*pair)


def test_a_read_out_of_range_gives_zero(stream):
    x, index = mx.array([5, 6]), mx.array([1, 2**30])
    with s64.patch(scope="all"):
        reads = x[index], mx.take(x, index), mx.take_along_axis(x, index, 0)
        assert [read.tolist() for read in reads] == [[6, 0]] * 3


def test_the_gradient_of_an_embedding(stream):
    layer, ids = nn.Embedding(3, 2), mx.zeros(1000, mx.int32)
    layer.set_dtype(mx.bfloat16)
    with s64.patch(scope="all"):
        _, gradient = nn.value_and_grad(layer, lambda: layer(ids).sum())()
    assert gradient["weight"].tolist() == [[1000, 1000], [0, 0], [0, 0]]


def test_deterministic_covers_the_gradient_of_a_read(stream):
    rng = np.random.default_rng(0)
    index, terms = mx.array(rng.integers(0, 3, 400)), mx.array(rng.normal(size=400))
    wanted = s64.scatter_add(mx.zeros(3), index, terms, deterministic=True)
    with s64.patch(deterministic=True):
        for read in (lambda x: x[index], lambda x: mx.take(x, index)):
            assert_same(mx.vjp(read, [mx.zeros(3)], [terms])[1][0], to_numpy(wanted))


@pytest.mark.parametrize("scope", ["unsupported", "all"])
def test_a_read_can_still_be_exported_or_shapeless(stream, tmp_path, scope):
    def read(x, index):
        return mx.take_along_axis(x[index], index, 0)

    arguments, path = (
        (mx.array([5, 6, 7], mx.int64), rows()),
        str(tmp_path / "read.mlxfn"),
    )
    with s64.patch(scope=scope):
        mx.export_function(path, read, *arguments)
        with mx.exporter(path, read) as exporter:
            exporter(*arguments)
        assert mx.compile(read, shapeless=True)(*arguments).tolist() == [5, 7, 7]
    assert mx.import_function(path)(*arguments)[0].tolist() == [5, 7, 7]
