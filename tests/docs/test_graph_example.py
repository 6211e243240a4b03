"""`examples/graph_attention.py`, which `make graph-demo` runs."""

import re
import runpy
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from pages import ROOT

pytestmark = pytest.mark.usefixtures("stream")

PATH = str(ROOT / "examples/graph_attention.py")


@pytest.mark.long
def test_the_loss_falls(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", "--steps", "10"])
    runpy.run_path(PATH, run_name="__main__")
    output = capsys.readouterr().out
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < losses[0] / 2
    assert int(re.search(r"(\d+)%", output)[1]) > 80


def test_the_first_step_matches_pytorch():
    """There the graph is a dense matrix, so that nothing is scattered."""
    torch = pytest.importorskip("torch")
    example = SimpleNamespace(**runpy.run_path(PATH))
    rng = np.random.default_rng(0)
    graph, network = example.make_graph(rng), example.make_network(rng)
    arrays = graph.features, graph.sources.ids, graph.targets.ids, graph.communities
    x, sources, targets, communities = (torch.tensor(np.array(a)) for a in arrays)
    edges = np.zeros((example.NODES, example.NODES, 1), np.float32)
    np.add.at(edges, (targets, sources), 1)
    layers = [
        {
            name: torch.tensor(np.array(a), requires_grad=True)
            for name, a in layer.items()
        }
        for layer in network
    ]

    def attend(layer, x):
        h = (x @ layer["projection"]).unflatten(1, layer["as_source"].shape)
        scores = (h * layer["as_target"]).sum(-1)[:, None] + (
            h * layer["as_source"]
        ).sum(-1)
        scores = torch.nn.functional.leaky_relu(scores, 0.2) + torch.tensor(edges).log()
        return torch.einsum("tsh,shc->thc", scores.softmax(1), h).flatten(1)

    logits, count = (
        attend(layers[1], attend(layers[0], x).relu()),
        example.TRAINING_NODES,
    )
    wanted = torch.nn.functional.cross_entropy(logits[:count], communities[:count])
    wanted.backward()
    parameters = [weights for layer in layers for weights in layer.values()]
    torch.optim.SGD(parameters, example.LEARNING_RATE).step()

    loss, stepped = example.step(network, graph)
    assert loss.item() == pytest.approx(wanted.item(), 1e-5)
    for ours, theirs in zip(stepped, layers, strict=True):
        for name in theirs:
            np.testing.assert_allclose(ours[name], theirs[name].detach(), atol=1e-6)
