"""Time a segment softmax, and an attention layer with its gradient, on the CPU.

The peers are plain PyTorch, PyTorch with torch_scatter, and jitted JAX.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import mlx.core as mx
import numpy as np
import torch
import torch_scatter
from graph_workloads import SLOPE, Layer, Library, Softmax, in_mlx
from peers import time_fastest_calls
from report import Targets, print_row, start_table, with_spread

from mlx_scatter64._cli.bench.contenders import OURS
from mlx_scatter64._cli.bench.pytorch import expanded

NODES = 10_000
ROUNDS = 11
WORKLOADS: list[Softmax | Layer] = [
    *(Softmax(NODES, 2**21 // heads, heads) for heads in (1, 4, 8, 64)),
    Softmax(NODES, 2**18, 8, scale=30),
    Layer(NODES, 2**16, 4, 8),
    Layer(NODES, 2**16, 4, 8, projects=True),
    Layer(NODES, 2**18, 4, 16),
]


def scatter_add(x: Any, ids: Any, count: int) -> Any:
    return x.new_zeros(count, *x.shape[1:]).scatter_add_(0, expanded(ids, x), x)


def index_add(x: Any, ids: Any, count: int) -> Any:
    return x.new_zeros(count, *x.shape[1:]).index_add_(0, ids, x)


def torch_softmax(add: Callable[..., Any], x: Any, ids: Any, count: int) -> Any:
    maxima = x.new_zeros(count, *x.shape[1:]).scatter_reduce_(
        0, expanded(ids, x), x.detach(), "amax", include_self=False
    )
    terms = (x - maxima.index_select(0, ids)).exp()
    return terms / add(terms, ids, count).index_select(0, ids)


def jax_softmax(x: Any, ids: Any, count: int) -> Any:
    maxima = jax.ops.segment_max(jax.lax.stop_gradient(x), ids, count)
    terms = jax.numpy.exp(x - maxima[ids])
    return terms / jax.ops.segment_sum(terms, ids, count)[ids]


def pytorch(softmax: Callable[..., Any], add: Callable[..., Any]) -> Library:
    leaky_relu = partial(torch.nn.functional.leaky_relu, negative_slope=SLOPE)
    return Library(lambda x, ids: x.index_select(0, ids), softmax, add, leaky_relu)


PYTORCH = [
    pytorch(partial(torch_softmax, add), add) for add in (scatter_add, index_add)
]
TORCH_SCATTER = pytorch(
    lambda x, ids, count: torch_scatter.scatter_softmax(x, ids, 0, count),
    lambda x, ids, count: torch_scatter.scatter_sum(x, ids, 0, None, count),
)
JAX = Library(
    take=lambda x, ids: x[ids],
    softmax=jax_softmax,
    sum=jax.ops.segment_sum,
    leaky_relu=partial(jax.nn.leaky_relu, negative_slope=SLOPE),
)


def in_pytorch(work: Softmax | Layer, library: Library) -> Callable[[], Any]:
    floats, integers = ([torch.tensor(a) for a in part] for part in work.arrays())
    if isinstance(work, Softmax):
        return lambda: [work.run(library, floats, integers)]
    floats = [tensor.requires_grad_() for tensor in floats]
    return lambda: torch.autograd.grad(work.run(library, floats, integers), floats)


def in_jax(work: Softmax | Layer) -> Callable[[], Any]:
    arrays = [[jax.numpy.array(a) for a in part] for part in work.arrays()]
    run = partial(work.run, JAX)
    jitted = jax.jit(jax.grad(run) if isinstance(work, Layer) else lambda *a: [run(*a)])
    return lambda: jax.block_until_ready(jitted(*arrays))


def is_close(wanted: list[Any], found: list[Any]) -> bool:
    return all(
        np.abs(np.asarray(ours) - theirs).max() < 1e-3 * np.abs(theirs).max()
        for ours, theirs in zip(found, wanted, strict=True)
    )


def compare(title: str, work: Softmax | Layer, targets: Targets) -> None:
    calls: dict[str, list[Callable[[], Any]]] = {
        name: [
            in_mlx(work, is_compiled=flag, is_grouped=name != OURS)
            for flag in (False, True)
        ]
        for name in (OURS, "With `Segments`")
    } | {
        "PyTorch": [in_pytorch(work, library) for library in PYTORCH],
        "torch_scatter": [in_pytorch(work, TORCH_SCATTER)],
        "JAX": [in_jax(work)],
    }
    wanted = [tensor.numpy() for tensor in calls["PyTorch"][0]()]
    timings = time_fastest_calls(calls, partial(is_close, wanted), ROUNDS)
    plain, grouped, *peers = timings.values()
    ratios = [min(peers).median_ms / ours.median_ms for ours in (plain, grouped)]
    print_row(title, *map(with_spread, timings.values()), *(f"{r:.2f}" for r in ratios))
    if isinstance(work, Softmax):
        targets.at_least(f"{title}: best peer / plain ids", ratios[0], 1)
    targets.at_least(f"{title}: best peer / `Segments`", ratios[1], 0.9)


def main() -> None:
    mx.set_default_device(mx.cpu)
    targets = Targets()
    start_table(
        f"float32, {NODES:,} nodes, median in ms (spread)",
        *("Workload", "Plain ids", "`Segments`", "PyTorch", "torch_scatter", "JAX"),
        *("Best peer / plain ids", "Best peer / `Segments`"),
    )
    for work in WORKLOADS:
        compare(str(work), work, targets)
    # On Linux MLX keeps only 32 MiB of freed buffers, and gets the rest anew each time.
    mx.set_cache_limit(2**30)
    compare(f"{WORKLOADS[-1]}, with a cache of 1 GiB", WORKLOADS[-1], targets)
    targets.print()


if __name__ == "__main__":
    main()
