"""Train a graph attention network to tell which community each node is in.

A node's own features say little, but most of its neighbors share its community. So the
network has to learn to combine them. It is scored on nodes that it was not trained on.
"""

import argparse
from typing import NamedTuple

import mlx.core as mx
import numpy as np

import mlx_scatter64 as s64

NODES, NEIGHBORS, COMMUNITIES, FEATURES = 256, 8, 4, 16
HEADS, CHANNELS = 4, 4
# The first nodes are for training, and the rest for scoring.
TRAINING_NODES = NODES // 2
LEARNING_RATE = 0.5

Layer = dict[str, mx.array]


class Graph(NamedTuple):
    features: mx.array
    # Edge k carries a message from node sources.ids[k] to node targets.ids[k]. They
    # are grouped once, for every layer and step. The gradient needs them by source.
    sources: s64.Segments
    targets: s64.Segments
    communities: mx.array


def make_graph(rng: np.random.Generator) -> Graph:
    nodes = np.arange(NODES)
    communities = nodes % COMMUNITIES
    targets = np.repeat(nodes, NEIGHBORS)
    strangers = rng.integers(0, NODES, targets.size)
    friends = strangers - communities[strangers] + communities[targets]
    sources = np.where(rng.random(targets.size) < 0.85, friends, strangers)
    centers = rng.normal(size=(COMMUNITIES, FEATURES))
    features = centers[communities] + 3 * rng.normal(size=(NODES, FEATURES))
    return Graph(
        features=mx.array(features / 3, mx.float32),
        # Each node also sends a message to itself.
        sources=s64.Segments.from_ids(np.concatenate([sources, nodes]), NODES),
        targets=s64.Segments.from_ids(np.concatenate([targets, nodes]), NODES),
        communities=mx.array(communities),
    )


def make_network(rng: np.random.Generator) -> list[Layer]:
    def weights(*shape: int) -> mx.array:
        return mx.array(rng.normal(size=shape) / np.sqrt(shape[0]), mx.float32)

    def layer(inputs: int, heads: int, channels: int) -> Layer:
        return {
            "projection": weights(inputs, heads * channels),
            "as_source": weights(channels, heads).T,
            "as_target": weights(channels, heads).T,
        }

    return [layer(FEATURES, HEADS, CHANNELS), layer(HEADS * CHANNELS, 1, COMMUNITIES)]


def attend(layer: Layer, x: mx.array, graph: Graph) -> mx.array:
    """Each node takes a weighted mean of its neighbors, with weights for each head."""
    h = (x @ layer["projection"]).reshape(NODES, *layer["as_source"].shape)
    scores = s64.at((h * layer["as_source"]).sum(-1))[graph.sources.ids].get()
    scores += s64.at((h * layer["as_target"]).sum(-1))[graph.targets.ids].get()
    leaky_relu = mx.maximum(scores, 0.2 * scores)
    attention = s64.segment_softmax(leaky_relu, graph.targets)
    # This reads, weights and adds the rows of h, and never holds a row for each edge.
    sums = s64.segment_sum(h, graph.targets, indices=graph.sources, weights=attention)
    return sums.reshape(NODES, -1)


def predict(network: list[Layer], graph: Graph) -> mx.array:
    hidden = mx.maximum(attend(network[0], graph.features, graph), 0)
    return attend(network[1], hidden, graph)


def cross_entropy(network: list[Layer], graph: Graph) -> mx.array:
    logits = predict(network, graph)[:TRAINING_NODES]
    is_right = graph.communities[:TRAINING_NODES, None] == mx.arange(COMMUNITIES)
    return (mx.logsumexp(logits, 1) - (logits * is_right).sum(1)).mean()


def step(network: list[Layer], graph: Graph) -> tuple[mx.array, list[Layer]]:
    """Returns the loss, and the network after one step of gradient descent."""
    loss, gradients = mx.value_and_grad(cross_entropy)(network, graph)
    return loss, [
        {name: layer[name] - LEARNING_RATE * gradient[name] for name in layer}
        for layer, gradient in zip(network, gradients, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=30)
    steps = parser.parse_args().steps
    rng = np.random.default_rng(0)
    graph, network = make_graph(rng), make_network(rng)
    edges = len(graph.sources.ids)
    print(f"{NODES} nodes and {edges} edges, on {mx.default_device()}")
    for number in range(1, steps + 1):
        loss, network = step(network, graph)
        mx.eval(loss, network)
        if number == 1 or number % 5 == 0:
            print(f"Step {number:3}: loss {float(loss):.3f}", flush=True)
    is_right = mx.argmax(predict(network, graph), 1) == graph.communities
    print(f"Accuracy on the other nodes: {float(is_right[TRAINING_NODES:].mean()):.0%}")


if __name__ == "__main__":
    main()
