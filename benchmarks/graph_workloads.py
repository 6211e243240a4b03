"""A softmax over each node's edges, and a graph attention layer, in any library."""

from collections.abc import Callable
from typing import Any, NamedTuple

import mlx.core as mx
import numpy as np

import mlx_scatter64 as s64
from mlx_scatter64._cli.bench.contenders import evaluated
from mlx_scatter64._cli.bench.workloads import format_count


def draw_targets(rng: Any, degrees: str, edges: int, nodes: int) -> Any:
    """The node of each edge. In a power law, node k's share falls as 1 / k."""
    if degrees == "uniform":
        return rng.integers(nodes, size=edges)
    if degrees == "power-law":
        ranks = ((nodes + 1) ** rng.random(edges)).astype(int) - 1
        return rng.permutation(nodes)[ranks]
    spread = {"equal": nodes, "one segment": 1}[degrees]
    return rng.permutation(edges) % spread


class Library(NamedTuple):
    """The ops of a layer that libraries spell differently."""

    take: Callable[[Any, Any], Any]
    # These two take the data, the ids and the number of segments.
    softmax: Callable[[Any, Any, int], Any]
    sum: Callable[..., Any]
    leaky_relu: Callable[[Any], Any]
    # Whether `sum` takes indices and weights.
    is_fused: bool = False


def take(x: mx.array, ids: mx.array | s64.Segments) -> mx.array:
    return s64.at(x)[ids.ids if isinstance(ids, s64.Segments) else ids].get()


SLOPE = 0.2
IN_MLX = Library(
    take, s64.segment_softmax, s64.segment_sum, lambda x: mx.maximum(x, SLOPE * x)
)


class Softmax(NamedTuple):
    nodes: int
    edges: int
    heads: int
    # The standard deviation of the scores.
    scale: int = 1

    def __str__(self) -> str:
        wide = f", scores times {self.scale}" * (self.scale != 1)
        return f"Softmax: {format_count(self.edges)} edges by {self.heads}{wide}"

    def arrays(self) -> tuple[list[Any], list[Any]]:
        """The floats and the integers that `run` takes."""
        rng = np.random.default_rng(0)
        shape = (self.edges, self.heads) if self.heads > 1 else (self.edges,)
        scores = self.scale * rng.standard_normal(shape, np.float32)
        return [scores], [rng.integers(0, self.nodes, self.edges)]

    def run(self, library: Library, floats: list[Any], integers: list[Any]) -> Any:
        return library.softmax(floats[0], integers[0], self.nodes)


class Layer(NamedTuple):
    """Its result is a loss, whose gradient is taken for every float input."""

    nodes: int
    edges: int
    heads: int
    channels: int
    # Whether it begins with a dense matrix product.
    projects: bool = False

    def __str__(self) -> str:
        size = f"{format_count(self.edges)} edges by {self.heads} by {self.channels}"
        return f"Layer: {size}" + ", with a projection" * self.projects

    def arrays(self) -> tuple[list[Any], list[Any]]:
        rng, width = np.random.default_rng(0), self.heads * self.channels
        shapes = [(self.nodes, width), *[(self.heads, self.channels)] * 2]
        shapes += [(width, width)] * self.projects
        floats = [rng.standard_normal(shape, np.float32) / 4 for shape in shapes]
        return floats, list(rng.integers(0, self.nodes, (2, self.edges)))

    def run(self, library: Library, floats: list[Any], integers: list[Any]) -> Any:
        x, as_source, as_target = floats[:3]
        sources, targets = integers
        x = x @ floats[3] if self.projects else x
        h = x.reshape(self.nodes, self.heads, self.channels)
        scores = library.take((h * as_source).sum(-1), sources)
        scores = scores + library.take((h * as_target).sum(-1), targets)
        attention = library.softmax(library.leaky_relu(scores), targets, self.nodes)
        if library.is_fused:
            result = library.sum(h, targets, indices=sources, weights=attention)
        else:
            messages = attention[..., None] * library.take(h, sources)
            result = library.sum(messages, targets, self.nodes)
        return (result * result).sum()


def in_mlx(
    work: Softmax | Layer, *, is_compiled: bool, is_grouped: bool = False
) -> Callable[[], list[mx.array]]:
    """A call that returns the softmax, or the layer's gradients, evaluated.

    With `is_grouped`, it is given `Segments` that are made in advance.
    """
    floats, ids = ([mx.array(a) for a in part] for part in work.arrays())
    integers = [s64.Segments.from_ids(a, work.nodes) if is_grouped else a for a in ids]
    mx.eval(integers)
    library = IN_MLX._replace(is_fused=is_grouped)

    def function(floats: list[mx.array], integers: list[Any]) -> list[mx.array]:
        if isinstance(work, Softmax):
            return [work.run(library, floats, integers)]
        return list(mx.grad(lambda f: work.run(library, f, integers))(floats))

    chosen = mx.compile(function) if is_compiled else function
    return lambda: evaluated(chosen(floats, integers))
