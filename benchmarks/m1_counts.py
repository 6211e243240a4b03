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

import mlx.core as mx
import numpy as np
from m1_workloads import HEADLINES, VARIATIONS, WITH_TARGETS, Call
from numpy.typing import NDArray
from report import Targets, print_row, start_table

import metalsim
import mlx_scatter64 as s64
from metalsim import stock
from metalsim.bench import UPDATES
from mlx_scatter64._cli.check.cases import cases
from mlx_scatter64._cli.check.command import describe_mismatch
from mlx_scatter64._ext import metal_plan

ROOT = Path(__file__).resolve().parents[1]
RECORD = ROOT / "benchmarks/results/m1.md"
# Each counter's heading and number format. These are reported per update.
PER_UPDATE = {
    "instructions": ("Instructions", ".1f"),
    "cycles": ("Weighted cycles", ".1f"),
    "device_atomics": ("Device atomics", ".3f"),
    "cache_lines": ("Cache lines", ".2f"),
    "device_bytes": ("Device bytes", ".1f"),
    "threadgroup_conflicts": ("Threadgroup conflicts", ".1f"),
}
# And these for the whole call.
COLUMNS = PER_UPDATE | {
    "memory_waits": ("Serial waits", "d"),
    "threadgroups": ("Threadgroups", "d"),
    "dispatches": ("Dispatches", "d"),
}
# A call of 2^20 updates should have this many, to fill the largest GPUs.
FEWEST_THREADGROUPS = 512
# How much worse than its record a figure may get. Retries vary a little between runs.
TOLERANCE = 0.03

Figures = dict[str, float]


def with_numpy(method: str, *arrays: mx.array) -> NDArray[np.generic]:
    x, index, updates = map(np.array, arrays)
    if method == "sort":
        return np.argsort(updates, kind="stable")
    if method == "get":
        return np.take(x, index, axis=0)
    if x.dtype.kind == "f":
        x = x.astype(float)
    if method == "set":
        x[index] = updates
    else:
        is_sum = method in ("segment_sum", "atomic_add")
        getattr(np, "add" if is_sum else method).at(x, index, updates)
    return x


def figures_of(counters: metalsim.Counters, call: Call) -> Figures:
    counts = counters.as_dict()
    counts["dispatches"] += counts["mlx_ops"]
    return {
        name: counts[name] / call.updates if name in PER_UPDATE else counts[name]
        for name in COLUMNS
    }


def our_results(call: Call, *arrays: mx.array) -> tuple[mx.array, ...]:
    x, index, updates = arrays
    if call.method == "sort":
        return (s64.argsort(updates),)
    if call.method == "atomic_add":
        return s64.atomic_add(x, index, updates)
    if call.method == "segment_sum":
        return (s64.segment_sum(updates, index, len(x), **call.options),)  # type: ignore[arg-type]
    method = getattr(s64.at(x)[index], call.method)
    return (method() if call.method == "get" else method(updates, **call.options),)


def count_ours(call: Call) -> Figures:
    arrays = call.arrays()
    with metalsim.counters() as counters:
        mx.eval(results := our_results(call, *arrays))
    wanted = with_numpy(call.method, *arrays)
    if call.is_float_sum:
        tolerance = mx.finfo(call.dtype).eps * (1e3 if call.dtype.size > 2 else 1)
        np.testing.assert_allclose(
            results[0], wanted.astype(float), tolerance, tolerance
        )
    else:
        np.testing.assert_array_equal(results[0], wanted)
    return figures_of(counters, call)


def count_stock(call: Call) -> Figures:
    """Counts MLX's own kernel, on int32 values and without MLX's copy of the input."""
    x, index, updates = (mx.array(np.array(a).astype(np.int32)) for a in call.arrays())
    wanted = with_numpy(call.method, x, index, updates)
    with metalsim.settings(max_threads=stock.THREADS), metalsim.counters() as counters:
        stock.scatter(call.method, x, index, updates)
    np.testing.assert_array_equal(x, wanted)
    return figures_of(counters, call)


def counts_at(revision: str) -> dict[str, Figures]:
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


def cells(*runs: Figures) -> Iterator[str]:
    for name, (_, form) in COLUMNS.items():
        yield " -> ".join(f"{run[name]:{form}}" for run in runs)


def recorded() -> dict[str, dict[str, str]]:
    """The cells of each row that the last `make m1` wrote, by their counters."""
    rows = (line[2:-2].split(" | ") for line in RECORD.read_text().splitlines())
    return {
        name: dict(zip(COLUMNS, row, strict=True))
        for name, *row in rows
        if len(row) == len(COLUMNS) and name.startswith("`")
    }


def setbacks(call: Call, ours: Figures, record: dict[str, str]) -> Iterator[str]:
    """More threadgroups are better, and less of everything else."""
    for name, text in record.items():
        now = f"{ours[name]:{COLUMNS[name][1]}}"
        better, worse = (now, text) if name == "threadgroups" else (text, now)
        if float(worse) > float(better) * (1 + TOLERANCE):
            yield f"{call}: {COLUMNS[name][0].lower()} went from {text} to {now}"


def fewest_threadgroups(call: Call) -> int:
    [result] = our_results(call, *call.arrays())
    passes = metal_plan(result).passes
    return min(p.threadgroups for p in passes if p.items == call.updates)


def add_targets(targets: Targets, call: Call, ours: Figures) -> None:
    limits = call.limits._asdict() if call.limits else {}
    for name, limit in limits.items():
        if limit is not None:
            targets.at_most(f"{call}: {COLUMNS[name][0].lower()}", ours[name], limit)
    if call in HEADLINES:
        spills = sum(p.spills for p in metalsim.take_m1_profile().values())
        targets.at_most(f"{call}: spills", spills, 0)
        if call.updates == UPDATES:
            name = f"{call}: threadgroups of a pass over the updates"
            targets.at_least(name, fewest_threadgroups(call), FEWEST_THREADGROUPS)


def report(before: dict[str, Figures]) -> None:
    targets, records, worse = Targets(), recorded(), list[str]()
    for title, calls in [
        ("Beside MLX's int32 kernel", HEADLINES),
        ("Other calls with targets", WITH_TARGETS),
        ("Calls with no target", VARIATIONS),
    ]:
        headings = (heading for heading, _ in COLUMNS.values())
        start_table(f"{title}; Mesa {metalsim.mesa_version()}", "Workload", *headings)
        for call in calls:
            metalsim.take_m1_profile()
            ours = count_ours(call)
            print_row(call, *cells(*([before[str(call)]] if before else []), ours))
            add_targets(targets, call, ours)
            worse += setbacks(call, ours, records.get(str(call), {}))
            if call in HEADLINES:
                print_row("MLX's int32", *cells(count_stock(call)))
    targets.print()
    print("\nFigures that are worse than in the last record:", len(worse) or "none")
    print(*(f"\n- {line}" for line in worse), sep="")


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
        calls = HEADLINES + WITH_TARGETS + VARIATIONS
        print(json.dumps({str(call): count_ours(call) for call in calls}))
        return
    before = counts_at(options.base) if options.base else {}
    run_demo()
    run_check()
    report(before)


if __name__ == "__main__":
    main()
