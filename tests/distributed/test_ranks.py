"""Real processes, on the ring backend over loopback.

They run the scenarios of the files beside this one.
"""

import contextlib
import inspect
import json
import os
import signal
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

import backends
import order
import pytest
import results
import safety

from mlx_versions import needs_mlx
from pages import ROOT

TIMEOUT_SECONDS = 300
RANK = Path(__file__).with_name("rank.py")
DEATH = "death.the_last_rank_dies"
SIMULATED = "metalsim" in sys.modules
PYTHON = [sys.executable, *["-m", "metalsim"] * SIMULATED]


def scenarios_in(module):
    return [
        f"{module.__name__}.{name}"
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if list(inspect.signature(function).parameters) == ["group"]
    ]


def free_ports(count):
    """They are consecutive, as `mlx.launch` needs."""
    while True:
        with (
            contextlib.ExitStack() as stack,
            contextlib.suppress(OSError, OverflowError),
        ):
            first, *others = (
                stack.enter_context(socket.socket()) for _ in range(count)
            )
            first.bind(("127.0.0.1", 0))
            port = first.getsockname()[1]
            for offset, other in enumerate(others, start=1):
                other.bind(("127.0.0.1", port + offset))
            return range(port, port + count)


@contextlib.contextmanager
def started(folder, ranks, device, scenarios):
    """Yields the processes. Unlike `mlx.launch`, this lets them outlive one another."""
    hosts = folder / "hosts.json"
    hosts.write_text(json.dumps([[f"127.0.0.1:{p}"] for p in free_ports(ranks)]))
    command = [*PYTHON, RANK, folder, device.name]
    shared = {"MLX_HOSTFILE": str(hosts), "PYTHONPATH": os.pathsep.join(sys.path)}
    with contextlib.ExitStack() as stack:
        processes = []
        for rank in range(ranks):
            log = stack.enter_context((folder / f"log{rank}").open("w"))
            env = os.environ | shared | {"MLX_RANK": str(rank)}
            process = subprocess.Popen(
                [*command, *scenarios], env=env, stdout=log, stderr=log, cwd=folder
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        yield processes


def launched(ranks, *program):
    """Returns all that `mlx.launch` and its ranks print."""
    command = [Path(sysconfig.get_path("scripts"), "mlx.launch"), "-n", str(ranks)]
    command += ["--starting-port", str(free_ports(ranks)[0])]
    command += ["--", "env", *PYTHON, *program]
    return subprocess.check_output(
        command, input="", stderr=subprocess.STDOUT, text=True, timeout=TIMEOUT_SECONDS
    )


def passed_in(folder):
    return {path.name for path in folder.glob("* passed on *")}


def logs_in(folder):
    return "\n".join(path.read_text() for path in sorted(folder.glob("log*")))


@pytest.mark.parametrize("ranks", [2, "more"])
def test_every_scenario(stream, tmp_path, ranks):
    # Ranks busy-wait, which is slow on few cores. So each stream tries one more count.
    ranks = 2 if ranks == 2 else {"gpu": 3, "cpu": 4}[stream.name]
    scenarios = scenarios_in(results) + scenarios_in(safety)
    scenarios += scenarios_in(order) if ranks == 2 else []
    scenarios += scenarios_in(backends) if ranks == 2 and SIMULATED else []
    with (
        started(tmp_path, ranks, stream, scenarios) as processes,
        contextlib.suppress(subprocess.TimeoutExpired),
    ):
        # After one has failed, the others might wait for it.
        all(process.wait(TIMEOUT_SECONDS) == 0 for process in processes)
    wanted = {f"{name} passed on {n}" for name in scenarios for n in range(ranks)}
    assert passed_in(tmp_path) == wanted, logs_in(tmp_path)
    assert [process.returncode for process in processes] == [0] * ranks


@needs_mlx("0.32.1", "notices that a rank has died")
@pytest.mark.parametrize("ranks", [2, 4])
def test_a_dead_rank_is_an_error_on_the_others(stream, tmp_path, ranks):
    with started(tmp_path, ranks, stream, [DEATH]) as processes:
        *survivors, dead = [process.wait(TIMEOUT_SECONDS) for process in processes]
    assert (survivors, dead) == ([1] * (ranks - 1), -signal.SIGKILL)
    logs = logs_in(tmp_path)
    assert logs.count("RuntimeError: [ring] connection to a peer was lost") == ranks - 1
    assert not passed_in(tmp_path)


def test_the_launcher_stops_the_others_when_a_rank_dies(stream, tmp_path):
    output = launched(3, RANK, tmp_path, stream.name, DEATH)
    assert "rank 2 exited with code" in output
    assert not passed_in(tmp_path)


def test_the_example(stream):
    output = launched(4, ROOT / "examples/sharded_counters.py")
    assert "All 4 shards match NumPy bit for bit." in output
