"""`python -m mlx_scatter64 bench`. No test here depends on how long anything takes."""

import json
import re
import sys
import types

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64._cli.bench
from mlx_scatter64._cli.bench import command, contenders
from mlx_scatter64._cli.bench.timing import Contender
from mlx_scatter64._cli.bench.workloads import PATTERNS, Pattern, make_workload
from programs import python
from reference import ENGINES, assert_same, expected, to_numpy

FEWEST = command.UPDATE_COUNTS[0]


@pytest.fixture(params=[pytest.param("cpu", marks=pytest.mark.cpu_only), "gpu"])
def device(request, monkeypatch):
    monkeypatch.setattr(command, "_ROUNDS", 2)
    monkeypatch.setitem(sys.modules, "torch", None)
    device = request.getfixturevalue("gpu") if request.param == "gpu" else mx.cpu
    with mx.stream(device):
        yield device


def results(capsys, strategies=False):
    assert command.run(as_json=True, strategies=strategies, updates=FEWEST) == 0
    return json.loads(capsys.readouterr().out)["results"]


def test_each_workload_is_timed_beside_its_rivals(device, capsys):
    rivals = {"ours", "stock MLX, CPU"}
    if device == mx.gpu:
        rivals |= {"stock MLX, GPU, int32", "ours, CPU"}
    found = results(capsys)
    stock = "stock MLX, GPU" if device == mx.gpu else "stock MLX, CPU"
    others = {
        "sorted, 2^16 slots": {*rivals, "sorted hint"},
        "float32, uniform, 2^16 slots": {"ours", stock, "ours, deterministic"},
        "float32, sorted, 2^16 slots": {"ours", stock, "ours, deterministic"},
        "a fused sum of float32 rows of 64": {"ours", "ours, from plain ids", stock},
        "a sort of int64 keys": {"ours", stock},
    }
    assert len(found) == len(PATTERNS) + 4
    for result in found:
        table = result["contenders"]
        names = {name for name in table if "MPS" not in name}
        assert names == others.pop(result["workload"], rivals)
        for figures in table.values():
            ratio = figures["median_ms"] / table["ours"]["median_ms"]
            assert figures["ratio"] == pytest.approx(ratio)
    assert not others


def test_every_strategy_is_forced(device, capsys):
    found = results(capsys, strategies=True)
    own = (
        {"plain", "combined", "cached", "sampled", "rows", "walk"}
        if device == mx.gpu
        else {"serial", "sliced", "partitioned"}
    )
    names = {name for result in found for name in result["contenders"]}
    assert names == own | {"ours", "privatized", "sorted hint"}
    for result in found:
        # A single row cannot collide with another, so it takes no strategy.
        forced = set(result["contenders"]) - {"ours", "sorted hint"}
        assert result["strategy"] in (forced or {"none"})
        # One thread would do all the work, under the name of a split.
        if "one slot" in result["workload"]:
            assert not {"sliced", "partitioned", "rows"} & set(result["contenders"])
    assert any("one slot" in result["workload"] for result in found)
    assert len({result["updates"] for result in found}) == 3


def test_a_wrong_result_stops_it(device, capsys, monkeypatch):
    monkeypatch.setattr(contenders, "our_call", lambda work, **options: work.x)
    assert command.run(as_json=True, strategies=False, updates=FEWEST) == 1
    output, error = capsys.readouterr()
    assert output == ""
    assert re.match("ours.* returned a wrong result. Please run `check`", error)


@pytest.mark.cpu_only
def test_what_pytorch_cannot_do_on_mps_is_left_out(capsys, monkeypatch):
    def unsupported():
        raise RuntimeError("not supported for Long")

    calls = [
        Contender("good", int, lambda _: True),
        Contender("wrong", int, bool),
        Contender("absent", unsupported, bool),
    ]
    pytorch = types.SimpleNamespace(has_mps=lambda: True, contenders=lambda *_: calls)
    monkeypatch.setattr(mlx_scatter64._cli.bench, "pytorch", pytorch, raising=False)
    assert [c.name for c in command._on_mps(None)] == ["good, MPS"]
    assert "Left out absent: not supported for Long" in capsys.readouterr().err


def test_the_command_needs_only_mlx(tmp_path):
    for name in ("numpy", "torch"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    is_simulated = "metalsim" in sys.modules
    arguments = ["-m", "mlx_scatter64", "bench", "--updates", str(FEWEST)]
    done = python(*["-m", "metalsim"] * is_simulated, *arguments, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("; 2^14 updates; ours is ") == len(PATTERNS) + 4
    # A time in the simulator would say nothing about a GPU.
    assert ("median_ms" in done.stdout) != is_simulated
    assert ("device_atomics" in done.stdout) == is_simulated


@pytest.mark.cpu_only
@pytest.mark.parametrize("method", ENGINES)
@pytest.mark.parametrize("width", [1, 4])
def test_results_are_checked_against_the_right_values(method, width):
    work = make_workload(Pattern("Zipf", 50, width), 4000, method)
    x, index, updates = to_numpy((work.x, work.index, work.updates))
    assert_same(work.wanted, expected(method, x, index, updates))
    assert np.array_equal(to_numpy(work.x), x)


@pytest.mark.cpu_only
def test_the_zipf_workload_follows_its_law():
    index = to_numpy(make_workload(Pattern("Zipf", 2**20), 2**18).index)
    weights = np.arange(1, 2**20 + 1) ** -1.2
    for below in (1, 2, 100, 2**19):
        share = weights[:below].sum() / weights.sum()
        assert (index < below).mean() == pytest.approx(share, abs=0.005)
