"""Real processes under `mlx.launch`, on the ring backend over loopback."""

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

import mlx.core as mx
import numpy as np
import pytest

import mlx_scatter64 as s64
from reference import (
    ALL,
    assert_same,
    assert_same_bits,
    expected,
    methods_of,
    values_for,
)

HERE = Path(__file__).parent


def serial(method, x, shares, axis=0, mode="drop"):
    for index, updates in shares:
        x = expected(method, x, (*[ALL] * (axis % x.ndim), index), updates, mode)
    return x


def make_problems(ranks):
    """Each is a transform, x, every rank's share, the options, and the answer."""
    rng = np.random.default_rng(0)
    problems = {}

    def add(name, method, dtype, counts, transform=None, shape=(9, 2), **options):
        axis = options.get("axis", 0)
        x, shares = values_for(method, rng, shape, dtype, 8), []
        for count in counts[-ranks:]:
            sides = list(shape)
            sides[axis] = count
            index = rng.integers(-shape[axis] - 1, shape[axis] + 1, count)
            shares.append((index, values_for(method, rng, sides, dtype, 8)))
        wanted = serial(method, x, shares, **options)
        problems[name] = transform, x, shares, {"reduction": method, **options}, wanted

    dtypes = ["int64", "uint64", "int8", "bool", "float32", "float64", "complex64"]
    for dtype in dtypes if ranks == 2 else []:
        for method in sorted(set(methods_of(dtype)) - {"subtract", "divide"}):
            add(f"{method} {dtype}", method, dtype, [4, 11, 6])
    for method in ("add", "set"):
        add(f"{method}, one rank idle", method, "int64", [3, 9, 0])
        add(f"{method}, another idle", method, "int64", [3, 0, 9])
        add(f"{method}, all idle", method, "int64", [0, 0, 0])
        add(
            f"{method}, clipped columns",
            method,
            "int64",
            [5, 7, 9],
            axis=-1,
            mode="clip",
        )
        add(f"{method}, compiled", method, "int64", [5, 7, 9], "compile")
        add(f"{method}, large", method, "int64", [900] * 3, shape=(2**17,))
        add(f"{method}, no slots", method, "int64", [2] * 3, shape=(0,))

        x = values_for(method, rng, (4, 9), "int64")
        shares = [
            (rng.integers(0, 9, (4, n)), values_for(method, rng, (4, n), "int64"))
            for n in range(3, 3 + ranks)
        ]
        wanted = [
            serial(method, x[n], [(i[n], u[n]) for i, u in shares]) for n in range(4)
        ]
        problems[f"{method}, batched"] = (
            "vmap",
            x,
            shares,
            {"reduction": method},
            np.stack(wanted),
        )

    for method, x in [
        ("add", np.float32([-0.0, 1])),
        ("mul", np.complex64([np.inf, 1])),
    ]:
        shares = [([1], [1])] + [([], [])] * (ranks - 1)
        wanted = np.array([x[0], 2 if method == "add" else 1], x.dtype)
        problems[f"{method} leaves the rest alone"] = (
            None,
            x,
            shares,
            {"reduction": method},
            wanted,
        )
    # No rank's own total is a float16, and none alone changes the second slot.
    share = np.repeat([0, 1], [2049, 1]), np.ones(2050, np.float16)
    problems["a half-precision sum is rounded once"] = (
        None,
        np.float16([-2048 * ranks, 2048]),
        [share] * ranks,
        {},
        np.float16([ranks, 2048 + ranks]),
    )
    problems["a slot with no update keeps its whole gradient"] = (
        "grad of x",
        np.float32([-np.inf, 1]),
        [(np.int32([1]), np.float32([2]))] * ranks,
        {"reduction": "max"},
        np.float32([1, 0]),
    )
    return problems


def first_of_free_ports(count):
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
            return port


def launch(folder, ranks, problems, devices):
    """Runs rank.py in each of `ranks` processes, and returns their results."""
    (folder / "problems").write_bytes(pickle.dumps(problems))
    simulator = ["-m", "metalsim"] if "metalsim" in sys.modules else []
    command = [
        Path(sysconfig.get_path("scripts"), "mlx.launch"),
        *("--backend", "ring", "--hosts", "127.0.0.1", "-n", str(ranks)),
        *("--starting-port", str(first_of_free_ports(ranks))),
        *("--env", f"PYTHONPATH={os.pathsep.join(sys.path)}"),
        # Older launchers run any path that comes first as a Python script.
        *("--", "env", sys.executable, *simulator, HERE / "rank.py", folder, *devices),
    ]
    with (folder / "log").open("w") as log:
        options = {"stdout": log, "stderr": log, "start_new_session": True}
        with subprocess.Popen(command, stdin=subprocess.PIPE, **options) as launcher:
            try:
                launcher.wait(timeout=600)
            finally:
                # No rank outlives the test, whatever it is waiting for.
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(launcher.pid, signal.SIGKILL)
    # The launcher's status is 0 even if a rank fails.
    files = [folder / f"rank{rank}" for rank in range(ranks)]
    assert all(map(Path.exists, files)), (folder / "log").read_text()
    return [pickle.loads(file.read_bytes()) for file in files]


@pytest.mark.parametrize("ranks", [2, 3])
def test_every_rank_gets_the_serial_result(request, tmp_path, ranks):
    devices = [] if request.config.getoption("--no-cpu-stream") else ["cpu"]
    devices += ["gpu"] * mx.metal.is_available()
    assert devices
    problems = make_problems(ranks)
    sent = {name: problem[:-1] for name, problem in problems.items()}
    shares = [(np.int32([rank, 0]), np.float32([2, 3])) for rank in range(ranks)]
    sent["gradient"] = "grad", np.ones(3, np.float32), shares, {}
    total = serial("add", np.ones(3, np.float32), shares)

    for rank, results in enumerate(launch(tmp_path, ranks, sent, devices)):
        for device in devices:
            for name, (*_, wanted) in problems.items():
                compare = assert_same_bits if "alone" in name else assert_same
                compare(results[device, name], wanted)
            of_x, of_updates = results[device, "gradient"]
            assert_same(of_x, total)
            assert_same(of_updates, total[[rank, 0]])


@pytest.mark.quick("distributed.scatter")
@pytest.mark.one_schedule
def test_one_process_is_a_group_of_one(stream):
    x, index, updates = np.array([[1, 2]]), [1, 1], [2**40, 3]
    found = s64.distributed.scatter(mx.array(x), index, updates, axis=1)
    assert_same(found, expected("add", x, (ALL, index), updates))
    assert_same(s64.distributed.scatter(mx.array(x), [], [], "set"), x)
