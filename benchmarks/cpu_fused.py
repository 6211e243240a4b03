"""Time out[s] = sum of w[e] * h[src[e]] on the CPU, and its gradients in h and w.

The edges are sorted by target, and every library has what it can prepare in advance.
Words on the command line pick the rows whose titles contain all of them.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple

import jax
import mlx.core as mx
import numpy as np
import scipy.sparse
import torch
import torch_scatter
from graph_workloads import draw_targets
from peers import in_jax, time_fastest_calls
from report import Targets, print_row, start_table

import mlx_scatter64 as s64
from mlx_scatter64._cli.bench.contenders import OURS, evaluated
from mlx_scatter64._cli.bench.workloads import format_count

warnings.filterwarnings("ignore", "Sparse")

ROUNDS = 9
DEGREE = 16
PEERS = ("`embedding_bag`", "PyTorch CSR", "torch_scatter", "SciPy", "JAX")
# A peer that builds a row for each edge is left out past this many elements.
MOST_BUILT = 2**26

Calls = dict[str, list[Callable[[], Any]]]


class Product(NamedTuple):
    edges: int
    width: int
    degrees: str

    def __str__(self) -> str:
        return f"{format_count(self.edges)} edges by {self.width}, {self.degrees}"


PRODUCTS = [
    Product(edges, width, degrees)
    for edges, widths in [
        (2**15, (8, 50, 128)),
        (2**18, (8, 32, 100)),
        (2**21, (8, 24, 128)),
    ]
    for width in widths
    for degrees in ("uniform", "power-law")
]


class Graph(NamedTuple):
    features: Any
    weights: Any
    cotangent: Any
    sources: Any
    targets: Any
    offsets: Any


def draw_graph(work: Product) -> Graph:
    rng, nodes = np.random.default_rng(0), work.edges // DEGREE
    sources, targets = (
        draw_targets(rng, work.degrees, work.edges, nodes) for _ in range(2)
    )
    order = np.lexsort((sources, targets))
    sources, targets = (a[order].astype(np.int32) for a in (sources, targets))
    features, cotangent = rng.standard_normal((2, nodes, work.width), np.float32)
    weights = rng.random(work.edges, np.float32)
    offsets = np.searchsorted(targets, np.arange(nodes + 1)).astype(np.int32)
    return Graph(features, weights, cotangent, sources, targets, offsets)


def ours(graph: Graph, with_gradient: bool) -> list[Callable[[], Any]]:
    """As it is, and compiled."""
    h, w, cotangent, sources, _, offsets = map(mx.array, graph)
    by_target = s64.Segments.from_offsets(offsets)
    by_source = s64.Segments.from_ids(sources, len(h))
    mx.eval(by_target, by_source)

    def run(h: mx.array, w: mx.array, *rest: Any) -> list[mx.array]:
        def product(h: mx.array, w: mx.array) -> mx.array:
            return s64.segment_sum(h, rest[0], indices=rest[1], weights=w)

        if not with_gradient:
            return [product(h, w)]
        outputs, gradients = mx.vjp(product, [h, w], [rest[2]])
        return [*outputs, *gradients]

    arrays, compiled = (h, w, by_target, by_source, cotangent), mx.compile(run)
    return [lambda: evaluated(run(*arrays)), lambda: evaluated(compiled(*arrays))]


def in_pytorch(graph: Graph, with_gradient: bool) -> Calls:
    h, w, cotangent, sources, _, offsets = map(torch.tensor, graph)
    h, w = (a.requires_grad_(with_gradient) for a in (h, w))
    long_sources, long_offsets = sources.long(), offsets.long()
    # With int32, its gradient in the weights is wrong for the largest graphs.
    structure = (long_offsets, long_sources) if with_gradient else (offsets, sources)
    matrix = torch.sparse_csr_tensor(*structure, w.detach(), (len(h), len(h)))
    matrix.requires_grad_(with_gradient)

    def call(product: Callable[[], Any], weights: Any = w) -> list[Any]:
        result = product()
        if not with_gradient:
            return [result]
        of_h, of_w = torch.autograd.grad(result, (h, weights), cotangent)
        return [result.detach(), of_h, of_w if weights is w else of_w.values()]

    def bag() -> Any:
        return torch.nn.functional.embedding_bag(
            sources,
            h,
            offsets,
            mode="sum",
            per_sample_weights=w,
            include_last_offset=True,
        )

    def by_segments() -> Any:
        messages = h.index_select(0, long_sources) * w[:, None]
        return torch_scatter.segment_csr(messages, long_offsets)

    products = [lambda: matrix @ h, lambda: torch.sparse.mm(matrix, h, "sum")]
    return {
        PEERS[0]: [partial(call, bag)],
        # The first one's gradient goes through a dense matrix.
        PEERS[1]: [partial(call, p, matrix) for p in products[with_gradient:]],
        PEERS[2]: [partial(call, by_segments)],
    }


def in_scipy(graph: Graph, with_gradient: bool) -> Callable[[], Any]:
    h, w, cotangent, sources, targets, offsets = graph
    matrix = scipy.sparse.csr_array((w, sources, offsets), (len(h), len(h)))
    if not with_gradient:
        return lambda: [matrix @ h]
    return lambda: [
        matrix @ h,
        matrix.T @ cotangent,
        np.einsum("ij,ij->i", h.take(sources, 0), cotangent.take(targets, 0)),
    ]


def jitted(graph: Graph, with_gradient: bool) -> Callable[[], Any]:
    def run(h: Any, w: Any, cotangent: Any, sources: Any, targets: Any) -> Any:
        def product(h: Any, w: Any) -> Any:
            messages = h[sources] * w[:, None]
            return jax.ops.segment_sum(
                messages, targets, len(h), indices_are_sorted=True
            )

        if not with_gradient:
            return [product(h, w)]
        result, pull_back = jax.vjp(product, h, w)
        return [result, *pull_back(cotangent)]

    return in_jax(run, *graph[:5])


def compare(work: Product, with_gradient: bool) -> float:
    graph = draw_graph(work)
    calls = {OURS: ours(graph, with_gradient), **in_pytorch(graph, with_gradient)}
    calls |= {"SciPy": [in_scipy(graph, with_gradient)]}
    calls |= {"JAX": [jitted(graph, with_gradient)]}
    if work.edges * work.width > MOST_BUILT:
        for name in ("torch_scatter", "JAX", *["SciPy"] * with_gradient):
            del calls[name]
    wanted = [np.asarray(a) for a in calls[PEERS[0]][0]()]

    def is_right(found: list[Any]) -> bool:
        return all(
            np.abs(np.asarray(a) - b).max() < 1e-3 * np.abs(b).max()
            for a, b in zip(found, wanted, strict=True)
        )

    mx.clear_cache()
    timings = time_fastest_calls(calls, is_right, ROUNDS)
    times = {name: timing.median_ms for name, timing in timings.items()}
    ratio = min(times[name] for name in PEERS if name in times) / times[OURS]
    cells = (f"{times[n]:.2f}" if n in times else "" for n in (OURS, *PEERS))
    print_row(f"{work}{', with gradients' * with_gradient}", *cells, f"{ratio:.2f}")
    return ratio


def temporary_words(width: int) -> float:
    """For each edge, what grouping, a product and its gradients hold beside results."""
    work = Product(2**18, width, "power-law")
    h, w, cotangent, sources, targets, _ = map(mx.array, draw_graph(work))

    def product(h: mx.array, w: mx.array) -> mx.array:
        return s64.segment_sum(h, targets, len(h), indices=sources, weights=w)

    mx.synchronize()
    mx.reset_peak_memory()
    results = evaluated(mx.vjp(product, [h, w], [cotangent]))
    mx.synchronize()
    words = (mx.get_peak_memory() - mx.get_active_memory()) / 4 / work.edges
    del results
    return words


def main() -> None:
    mx.set_default_device(mx.cpu)
    start_table(
        f"float32, {DEGREE} edges for each node, median in ms",
        *("Product", "Ours", *PEERS, "Best peer / ours"),
    )
    ratios = {
        (work, with_gradient): compare(work, with_gradient)
        for work in PRODUCTS
        for with_gradient in (False, True)
        if all(word in f"{work}{' gradients' * with_gradient}" for word in sys.argv[1:])
    }
    targets, name = Targets(), "Fused sums: best peer / ours"
    targets.at_least(f"{name}, worst row", min(ratios.values()), 0.9)
    targets.at_least(f"{name}, geometric mean", geometric_mean(ratios.values()), 2)
    for width in (8, 128):
        name = f"Temporary words for each edge, from plain ids, width {width}"
        targets.at_most(name, temporary_words(width), 8)
    targets.print()


if __name__ == "__main__":
    main()
