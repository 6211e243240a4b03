"""Ordinary calls, each written for us and in the fastest ways that the peers have.

Every function here takes a `Data` and returns a `Call`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mlx.core as mx
import numpy as np
import torch
from peers import in_jax

import mlx_scatter64 as s64
from mlx_scatter64._cli.bench.pytorch import expanded


class Call(NamedTuple):
    ours: Callable[[], Any]
    # The first of the peers' ways gives the result that the rest are checked against.
    numpy: list[Callable[[], Any]]
    pytorch: list[Callable[[], Any]]
    jax: list[Callable[[], Any]]


class Arrays(NamedTuple):
    """The same values in each library."""

    numpy: Any
    mlx: mx.array
    torch: Any


class Data:
    """Makes seeded inputs. Floats are whole numbers, so that every sum is exact."""

    def __init__(self, elements: int, segments: int, index_dtype: str = "int64"):
        self.elements, self.segments, self.index_dtype = elements, segments, index_dtype
        self.rng = np.random.default_rng(0)

    def ids(self, width: int = 1, below: int | None = None) -> Arrays:
        ids = self.rng.integers(below or self.segments, size=self.elements // width)
        return self.arrays(ids, self.index_dtype)

    def values(self, shape: tuple[int, ...], dtype: str, most: int = 1000) -> Arrays:
        most = 4 if dtype.endswith(("8", "16")) else most
        return self.arrays(self.rng.integers(-most, most + 1, shape), dtype)

    def rows(self, width: int, dtype: str) -> Arrays:
        count = self.elements // width
        return self.values((count, width) if width > 1 else (count,), dtype)

    @staticmethod
    def arrays(values: Any, dtype: str) -> Arrays:
        name = "bool_" if dtype == "bool" else dtype
        mx.eval(in_mlx := mx.array(values).astype(getattr(mx, name)))
        in_torch = torch.tensor(values).to(getattr(torch, dtype))
        return Arrays(values.astype(jnp.dtype(dtype)), in_mlx, in_torch)


def numpy_at(ufunc: Any, start: Any, index: Any, updates: Any) -> Any:
    result = start.copy()
    ufunc.at(result, index, updates)
    return result


def segment_sum(data: Data, width: int, dtype: str) -> Call:
    ids, x, count = data.ids(width), data.rows(width, dtype), data.segments
    shape, index = (count, *x.numpy.shape[1:]), expanded(ids.torch, x.torch)
    zeros = np.zeros(shape, x.numpy.dtype)
    return Call(
        lambda: s64.segment_sum(x.mlx, ids.mlx, count),
        [lambda: numpy_at(np.add, zeros, ids.numpy, x.numpy)],
        [
            lambda: x.torch.new_zeros(shape).index_add_(0, ids.torch, x.torch),
            lambda: x.torch.new_zeros(shape).scatter_add_(0, index, x.torch),
        ],
        [in_jax(lambda x, i: jax.ops.segment_sum(x, i, count), x.numpy, ids.numpy)],
    )


def torch_maxima(x: Any, index: Any, count: int) -> Any:
    start = x.new_full((count, *x.shape[1:]), -np.inf)
    return start.scatter_reduce_(0, index, x, "amax")


def segment_max(data: Data, width: int, dtype: str) -> Call:
    ids, x, count = data.ids(width), data.rows(width, dtype), data.segments
    start = np.full((count, *x.numpy.shape[1:]), -np.inf, x.numpy.dtype)
    like = x.torch.new_full(start.shape, -np.inf)
    return Call(
        lambda: s64.segment_max(x.mlx, ids.mlx, count),
        [lambda: numpy_at(np.maximum, start, ids.numpy, x.numpy)],
        [
            partial(torch_maxima, x.torch, expanded(ids.torch, x.torch), count),
            lambda: like.index_reduce(0, ids.torch, x.torch, "amax"),
        ],
        [in_jax(lambda x, i: jax.ops.segment_max(x, i, count), x.numpy, ids.numpy)],
    )


def segment_mean(data: Data, width: int, dtype: str) -> Call:
    ids, x, count = data.ids(width), data.rows(width, dtype), data.segments
    shape, index = (count, *x.numpy.shape[1:]), expanded(ids.torch, x.torch)
    zeros = np.zeros(shape, x.numpy.dtype)

    def divided(sums: Any, counts: Any) -> Any:
        counts = counts.clip(min=1).reshape(-1, *[1] * (sums.ndim - 1))
        return sums // counts if "int" in dtype else sums / counts

    def with_numpy() -> Any:
        counts = np.bincount(ids.numpy, minlength=count).astype(zeros.dtype)
        return divided(numpy_at(np.add, zeros, ids.numpy, x.numpy), counts)

    def with_torch(add: Callable[[Any], Any]) -> Any:
        counts = torch.bincount(ids.torch, minlength=count)
        return divided(add(x.torch.new_zeros(shape)), counts)

    def with_jax(x: Any, ids: Any) -> Any:
        counts = jnp.bincount(ids, length=count).astype(x.dtype)
        return divided(jax.ops.segment_sum(x, ids, count), counts)

    return Call(
        lambda: s64.segment_mean(x.mlx, ids.mlx, count),
        [with_numpy],
        [
            partial(with_torch, lambda z: z.index_add_(0, ids.torch, x.torch)),
            partial(with_torch, lambda z: z.scatter_add_(0, index, x.torch)),
        ],
        [in_jax(with_jax, x.numpy, ids.numpy)],
    )


def segment_argmax(data: Data, width: int, dtype: str) -> Call:
    """No peer has it. Each finds the maxima, and then the first row that equals one."""
    ids, x, count = data.ids(width), data.rows(width, dtype), data.segments
    shape, index = (count, *x.numpy.shape[1:]), expanded(ids.torch, x.torch)
    none = len(ids.numpy)
    rows = data.arrays(np.arange(none).reshape(-1, *[1] * (len(shape) - 1)), "int32")

    def with_numpy() -> Any:
        start = np.full(shape, -np.inf, x.numpy.dtype)
        maxima = numpy_at(np.maximum, start, ids.numpy, x.numpy)
        ties = np.where(x.numpy == maxima[ids.numpy], rows.numpy, none)
        first = numpy_at(np.minimum, np.full(shape, none, np.int32), ids.numpy, ties)
        return np.where(first < none, first, -1)

    def with_torch() -> Any:
        maxima = torch_maxima(x.torch, index, count).index_select(0, ids.torch)
        ties = torch.where(x.torch == maxima, rows.torch, none)
        first = ties.new_full(shape, none).scatter_reduce_(0, index, ties, "amin")
        return first.masked_fill_(first == none, -1)

    def with_jax(x: Any, ids: Any, rows: Any) -> Any:
        ties = jnp.where(x == jax.ops.segment_max(x, ids, count)[ids], rows, none)
        first = jax.ops.segment_min(ties, ids, count)
        return jnp.where(first < none, first, -1)

    return Call(
        lambda: s64.segment_argmax(x.mlx, ids.mlx, count),
        [with_numpy],
        [with_torch],
        [in_jax(with_jax, x.numpy, ids.numpy, rows.numpy)],
    )


def add_at_pairs(data: Data, dtype: str) -> Call:
    side = round(data.segments**0.5)
    i, j = data.ids(below=side), data.ids(below=side)
    x, v = data.values((side, side), dtype), data.rows(1, dtype)
    return Call(
        lambda: s64.at(x.mlx)[i.mlx, j.mlx].add(v.mlx),
        [lambda: numpy_at(np.add, x.numpy, (i.numpy, j.numpy), v.numpy)],
        [lambda: x.torch.index_put((i.torch, j.torch), v.torch, accumulate=True)],
        [
            in_jax(
                lambda x, i, j, v: x.at[i, j].add(v), x.numpy, i.numpy, j.numpy, v.numpy
            )
        ],
    )


def add_at(data: Data, dtype: str, update_dtype: str, mode: Any = "drop") -> Call:
    """NumPy and PyTorch always check the indices. JAX cannot, and is timed anyway."""
    i, v = data.ids(), data.rows(1, update_dtype)
    x, index = data.values((data.segments,), dtype), i.torch.long()
    return Call(
        lambda: s64.at(x.mlx)[i.mlx].add(v.mlx, mode=mode),
        [lambda: numpy_at(np.add, x.numpy, i.numpy, v.numpy.astype(dtype, copy=False))],
        [
            lambda: x.torch.index_add(0, i.torch, v.torch.to(x.torch.dtype)),
            lambda: x.torch.scatter_add(0, index, v.torch.to(x.torch.dtype)),
        ],
        [in_jax(lambda x, i, v: x.at[i].add(v), x.numpy, i.numpy, v.numpy)],
    )


def bincount(data: Data, dtype: str, bins: int) -> Call:
    x = data.arrays(data.ids(below=bins).numpy, dtype)
    return Call(
        lambda: s64.bincount(x.mlx),
        [lambda: np.bincount(x.numpy)],
        [lambda: torch.bincount(x.torch)],
        [in_jax(lambda x: jnp.bincount(x.astype("int32"), length=bins), x.numpy)],
    )


def get(data: Data, width: int, dtype: str) -> Call:
    shape = (data.segments, width) if width > 1 else (data.segments,)
    x, i = data.values(shape, dtype), data.ids(width)
    return Call(
        lambda: s64.at(x.mlx)[i.mlx].get(),
        [lambda: x.numpy.take(i.numpy, 0)],
        [lambda: x.torch.index_select(0, i.torch), lambda: x.torch[i.torch]],
        [in_jax(lambda x, i: x[i], x.numpy, i.numpy)],
    )


def get_masked(data: Data, share: float, dtype: str) -> Call:
    """JAX has to be told the count, which the others find for themselves."""
    x = data.rows(1, dtype)
    mask = data.arrays(data.rng.random(data.elements) < share, "bool")
    count = int(mask.numpy.sum())
    return Call(
        lambda: s64.at(x.mlx)[mask.mlx].get(),
        [lambda: x.numpy[mask.numpy], lambda: x.numpy.compress(mask.numpy)],
        [lambda: x.torch.masked_select(mask.torch)],
        [in_jax(lambda x, m: x[jnp.nonzero(m, size=count)], x.numpy, mask.numpy)],
    )


def add_lists(data: Data, dtype: str) -> Call:
    length = data.elements * 300_000 // 2**21
    x, i = data.values((data.segments,), dtype), data.ids().numpy[:length].tolist()
    v = data.values((length,), dtype).numpy.tolist()
    add, in_device = jax.jit(lambda x, i, v: x.at[i].add(v)), jnp.array(x.numpy)

    def arrays() -> tuple[Any, Any]:
        return np.fromiter(i, np.int64, length), np.fromiter(v, dtype, length)

    def tensors() -> tuple[Any, Any]:
        return torch.tensor(i, dtype=torch.int64), torch.tensor(v, dtype=x.torch.dtype)

    return Call(
        lambda: s64.at(x.mlx)[i].add(v),
        [
            lambda: numpy_at(np.add, x.numpy, i, v),
            lambda: numpy_at(np.add, x.numpy, *arrays()),
        ],
        [lambda: x.torch.index_add(0, *tensors())],
        [lambda: add(in_device, *arrays()).block_until_ready()],
    )


def graph_layer(data: Data, width: int, name: str) -> Call:
    """Each node reduces its neighbors' rows. Gives that, and its input's gradient."""
    count, sources, targets = data.segments, data.ids(width), data.ids(width)
    x, cotangent = (data.values((count, width), "float32") for _ in range(2))
    x.torch.requires_grad_()
    index = targets.torch.long()[:, None].expand(-1, width)

    def ours() -> Any:
        def layer(x: mx.array) -> Any:
            messages = s64.at(x)[sources.mlx].get()
            return getattr(s64, f"segment_{name}")(messages, targets.mlx, count)

        outputs, gradients = mx.vjp(layer, [x.mlx], [cotangent.mlx])
        return *outputs, *gradients

    def with_torch(reduce: Callable[[Any], Any]) -> Any:
        output = reduce(x.torch.index_select(0, sources.torch))
        return output.detach(), *torch.autograd.grad(output, x.torch, cotangent.torch)

    def with_jax(x: Any, cotangent: Any, sources: Any, targets: Any) -> Any:
        reduce = getattr(jax.ops, f"segment_{name}")
        output, pull_back = jax.vjp(lambda x: reduce(x[sources], targets, count), x)
        return output, *pull_back(cotangent)

    reductions: list[Callable[[Any], Any]] = [lambda m: torch_maxima(m, index, count)]
    if name == "sum":
        reductions = [
            lambda m: m.new_zeros(count, width).index_add_(0, targets.torch, m),
            lambda m: m.new_zeros(count, width).scatter_add_(0, index, m),
        ]
    return Call(
        ours,
        [],
        [partial(with_torch, reduce) for reduce in reductions],
        [in_jax(with_jax, x.numpy, cotangent.numpy, sources.numpy, targets.numpy)],
    )
