"""Count the M1 instructions of whole calls. Run with `python -m metalsim --m1`."""

import argparse
import contextlib
import json
import os
import runpy
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray
from report import Targets, print_row, start_table

import metalsim
import mlx_scatter64 as s64
from metalsim import stock
from metalsim.bench import UPDATES
from mlx_scatter64._cli.bench.workloads import Pattern, format_count, make_workload
from mlx_scatter64._cli.check.cases import cases
from mlx_scatter64._cli.check.command import describe_mismatch
from mlx_scatter64._core.dtypes import dtype_name

ROOT = Path(__file__).resolve().parents[1]
# The counters that are reported per update, each with its heading and number format.
PER_UPDATE = {
    "instructions": ("Instructions", ".1f"),
    "device_atomics": ("Device atomics", ".3f"),
    "cache_lines": ("Cache lines", ".2f"),
    "device_bytes": ("Device bytes", ".1f"),
    "threadgroup_atomics": ("Threadgroup atomics", ".2f"),
}

Counts = dict[str, int]


class Call(NamedTuple):
    method: str
    pattern: Pattern
    # The most instructions and device atomics per update, if it has targets.
    limits: tuple[float, float] | None = None
    dtype: mx.Dtype = mx.int64
    index_dtype: mx.Dtype = mx.int32
    updates: int = UPDATES
    # If set, sorted runs of this length replace the pattern's indices.
    run_length: int = 0
    # The name of an option to turn on.
    flag: str = ""
    # If set, the updates have this narrower dtype.
    updates_dtype: mx.Dtype | None = None

    def __str__(self) -> str:
        parts = [
            f"sorted runs of {self.run_length}" if self.run_length else self.pattern
        ]
        parts += [dtype_name(self.dtype)] * (self.dtype != mx.int64)
        if self.updates_dtype is not None:
            parts.append(f"{dtype_name(self.updates_dtype)} updates")
        parts += [f"{dtype_name(self.index_dtype)} indices"] * (
            self.index_dtype != mx.int32
        )
        parts += [f"{format_count(self.updates)} updates"] * (self.updates != UPDATES)
        parts += [f"`{self.flag}`"] * bool(self.flag)
        return f"`{self.method}`: {', '.join(map(str, parts))}"

    def arrays(self) -> tuple[mx.array, mx.array, mx.array]:
        work = make_workload(
            self.pattern, self.updates, self.method, self.dtype, self.index_dtype
        )
        if self in FLOAT_SUMS:
            # The work of a fixed-point sum depends on the bits of its terms.
            normal = np.random.default_rng(0).normal(size=work.updates.shape)
            work.updates = mx.array(normal, self.dtype)
        if self.updates_dtype is not None:
            work.updates = mx.array(np.array(work.updates), self.updates_dtype)
        if self.run_length:
            work.index = mx.array(np.arange(self.updates) // self.run_length, mx.int32)
        if self.flag == "unique_indices":
            shuffled = np.random.default_rng(0).permutation(self.updates)
            work.index = mx.array(shuffled, self.index_dtype)
        return work.x, work.index, work.updates


UNIFORM, ZIPF = Pattern("uniform", 2**16), Pattern("Zipf", 2**20)
SMALL, ROWS = Pattern("uniform", 256), Pattern("uniform", 2**15, 64)
WITH_TARGETS = [
    Call("add", UNIFORM, (40, 2)),
    Call("add", SMALL, (32, 0.1)),
    Call("add", Pattern("uniform", 1), (40, 0.01)),
    Call("add", UNIFORM, (48, 0.15), run_length=64),
    Call("add", ZIPF, (72, 1.1)),
    Call("add", ROWS, (32, 2)),
    Call("maximum", Pattern("uniform", 2**14), (80, 0.5)),
    Call("set", UNIFORM, (80, 0.216)),
]
# These have no targets. They show whether a gain holds for other sizes and dtypes.
VARIATIONS = [
    Call("add", Pattern("uniform", 70_001), updates=1_000_003),
    Call("add", Pattern("uniform", 300), updates=1_000_003),
    Call("add", Pattern("uniform", 4)),
    Call("add", UNIFORM, run_length=50),
    Call("add", Pattern("sorted", 2**16)),
    Call("add", Pattern("sorted", 2**18)),
    Call("add", Pattern("uniform", 20_011, 50), updates=1_000_000),
    Call("add", Pattern("sorted", 2**10, 64)),
    Call("add", Pattern("uniform", 16, 64)),
    Call("add", Pattern("uniform", 2**14, 4)),
    Call("add", UNIFORM, updates=2**14),
    Call("add", UNIFORM, index_dtype=mx.int64),
    Call("add", ZIPF, index_dtype=mx.int64),
    Call("add", UNIFORM, dtype=mx.uint64),
    Call("subtract", UNIFORM),
    Call("bitwise_xor", UNIFORM),
    Call("multiply", UNIFORM),
    Call("add", UNIFORM, dtype=mx.int32),
    Call("add", UNIFORM, dtype=mx.int8),
    Call("add", UNIFORM, updates=2**16, flag="unique_indices"),
    Call("add", UNIFORM, dtype=mx.float32, updates=2**16, flag="unique_indices"),
    Call("multiply", SMALL, dtype=mx.float32, updates=2**16),
    Call("multiply", SMALL, dtype=mx.float16, updates=2**16),
    Call("add", UNIFORM, updates_dtype=mx.int32),
    Call("set", ROWS),
    Call("get", UNIFORM),
    Call("get", ROWS),
]
FLOAT_SUMS = [
    *(Call("add", p, dtype=mx.float32) for p in (UNIFORM, SMALL, ZIPF, ROWS)),
    *(Call("add", p, dtype=mx.float32, flag="deterministic") for p in (UNIFORM, ROWS)),
    *(Call("add", p, dtype=mx.float16) for p in (UNIFORM, ROWS)),
    *(
        Call("add", p, dtype=mx.float64)
        for p in (UNIFORM, SMALL, Pattern("uniform", 1), ZIPF, ROWS)
    ),
    Call("add", UNIFORM, dtype=mx.float64, run_length=64),
]


def with_numpy(method: str, *arrays: mx.array) -> NDArray[np.generic]:
    x, index, updates = map(np.array, arrays)
    if method == "get":
        return np.take(x, index, axis=0)
    if x.dtype.kind == "f":
        x = x.astype(float)
    if method == "set":
        x[index] = updates
    else:
        getattr(np, method).at(x, index, updates)
    return x


def count_ours(call: Call) -> Counts:
    x, index, updates = call.arrays()
    options = {call.flag: True} if call.flag else {}
    with metalsim.counters() as counters:
        method = getattr(s64.at(x)[index], call.method)
        result = method() if call.method == "get" else method(updates, **options)
        mx.eval(result)
    wanted = with_numpy(call.method, x, index, updates)
    if call in FLOAT_SUMS:
        tolerance = mx.finfo(call.dtype).eps * (1e3 if call.dtype.size > 2 else 1)
        np.testing.assert_allclose(result, wanted.astype(float), tolerance, tolerance)
    else:
        np.testing.assert_array_equal(result, wanted)
    return counters.as_dict()


def count_stock(call: Call) -> Counts:
    """Counts MLX's own kernel, on int32 values and without MLX's copy of the input."""
    x, index, updates = (mx.array(np.array(a).astype(np.int32)) for a in call.arrays())
    wanted = with_numpy(call.method, x, index, updates)
    with metalsim.settings(max_threads=stock.THREADS), metalsim.counters() as counters:
        stock.scatter(call.method, x, index, updates)
    np.testing.assert_array_equal(x, wanted)
    return counters.as_dict()


def counts_at(revision: str) -> dict[str, Counts]:
    """Builds the package of another commit, and runs today's workloads on it."""
    folder = ROOT / "build/m1/base"
    source = folder / "source"
    shutil.rmtree(source, ignore_errors=True)
    source.mkdir(parents=True)
    files = subprocess.check_output(["git", "archive", revision], cwd=ROOT)
    subprocess.run(["tar", "-xm"], input=files, cwd=source, check=True)
    env = os.environ | {
        "METALSIM_BUILD": str(folder / "simulator"),
        "PYTHONPATH": str(source / "python"),
    }
    build = [sys.executable, "-m", "metalsim.build", f"-DPRODUCT={source}"]
    subprocess.run(build, cwd=ROOT, env=env, check=True)
    command = [sys.executable, "-m", "metalsim", "--m1", __file__, "--json"]
    return dict(json.loads(subprocess.check_output(command, env=env)))


def cells(call: Call, *runs: Counts) -> Iterator[str]:
    for name, (_, form) in PER_UPDATE.items():
        yield " -> ".join(f"{run[name] / call.updates:{form}}" for run in runs)
    yield " -> ".join(f"{run['threadgroups']:,}" for run in runs)


def report(calls: list[Call], before: dict[str, Counts], targets: Targets) -> None:
    has_targets = calls[0].limits is not None
    start_table(
        f"Per update, with the operand's copy; Mesa {metalsim.mesa_version()}",
        "Workload",
        *(heading for heading, _ in PER_UPDATE.values()),
        "Threadgroups",
        *["MLX's int32: instructions", "MLX's int32: cache lines"] * has_targets,
    )
    for call in calls:
        metalsim.take_m1_profile()
        ours = count_ours(call)
        row = list(cells(call, *([before[str(call)]] if before else []), ours))
        if call.limits:
            spills = sum(p.spills for p in metalsim.take_m1_profile().values())
            for name, limit in zip(PER_UPDATE, call.limits, strict=False):
                figure = f"{call}: {PER_UPDATE[name][0].lower()}"
                targets.at_most(figure, ours[name] / call.updates, limit)
            targets.at_most(f"{call}: spills", spills, 0)
            instructions, _, lines, *_ = cells(call, count_stock(call))
            row += [instructions, lines]
        print_row(call, *row)


def run_demo() -> None:
    sys.argv = ["demo"]
    metalsim.take_m1_profile()
    with contextlib.redirect_stdout(sys.stderr):
        runpy.run_path(str(ROOT / "examples/directory_stats.py"), run_name="__main__")
    print(f"The demo compiles {len(metalsim.take_m1_profile())} kernels.")


def run_check() -> None:
    """Runs each case of `python -m mlx_scatter64 check` once, as M1 machine code."""
    for case in cases():
        problem = case.problem()
        if failure := describe_mismatch(problem.scatter(), problem):
            sys.exit(f"{case}: {failure}")
    print(f"`check` compiles {len(metalsim.take_m1_profile())} kernels.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", help="a commit whose figures to print first")
    parser.add_argument("--json", action="store_true", help="print our counts alone")
    options = parser.parse_args()
    if options.json:
        calls = WITH_TARGETS + VARIATIONS + FLOAT_SUMS
        print(json.dumps({str(call): count_ours(call) for call in calls}))
        return
    before = counts_at(options.base) if options.base else {}
    run_demo()
    run_check()
    targets = Targets()
    for calls in (WITH_TARGETS, VARIATIONS, FLOAT_SUMS):
        report(calls, before, targets)
    targets.print()


if __name__ == "__main__":
    main()
