"""Breaks a copy of the source in one way at a time, and runs the suite on it.

A run that is stopped goes on from there the next time. Each mutant first meets the test
that last caught it, which `mutations/caught_by.json` records.
"""

import argparse
import filecmp
import json
import os
import queue
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

from commands import ROOT, attempt
from mutations import Mutation
from mutations.cpu import CPU_MUTATIONS
from mutations.distributed import RANK_MUTATIONS
from mutations.engines import FLOAT_MUTATIONS, MUTATIONS, OLD_VALUE_MUTATIONS
from mutations.entries import CPU_ENTRY_MUTATIONS, GPU_ENTRY_MUTATIONS
from mutations.graph import (
    CHECK_MUTATIONS,
    DERIVATIVE_MUTATIONS,
    GUARD_MUTATIONS,
    VMAP_MUTATIONS,
)
from mutations.keys import CPU_KEY_MUTATIONS, GPU_KEY_MUTATIONS
from mutations.paths import (
    CONTENTION_MUTATIONS,
    PATH_MUTATIONS,
    RUN_MUTATIONS,
    TILING_MUTATIONS,
)
from mutations.python import INPUT_MUTATIONS, OP_MUTATIONS
from mutations.repeats import CPU_REPEAT_MUTATIONS, GPU_REPEAT_MUTATIONS
from mutations.segments import SEGMENT_MUTATIONS
from mutations.sorts import CPU_SORT_MUTATIONS, GPU_SORT_MUTATIONS
from mutations.sums import COMPENSATED_MUTATIONS, CPU_SUM_MUTATIONS, GPU_SUM_MUTATIONS
from mutations.tables import CPU_TABLE_MUTATIONS, GPU_TABLE_MUTATIONS

FOLDER = ROOT / "build" / "mutants"
PROGRESS = FOLDER / "progress.json"
CAUGHT_BY = Path(__file__).with_name("mutations") / "caught_by.json"
COPIED = ["cmake", "kernels", "mlx_scatter64", "python/src", "python/mlx_scatter64"]
COPIED += ["CMakeLists.txt"]
MOST_WORKERS = 4
# The status of pytest if a recorded test has been renamed.
NO_SUCH_TEST = 4
ON_GPU = (
    "gpu-random or fewer_threads or test_contention.py or no_word_hot "
    "or matches_the_hardware or agree_on_any_bits"
)
ON_CPU = "not gpu-"


class Suite(NamedTuple):
    # "ops/mean" stands for tests/ops/test_mean.py. A run ends at its first failure, so
    # the files that are likelier to fail go first.
    names: str
    # For pytest's -k.
    chosen: str

    @property
    def arguments(self) -> list[str]:
        paths = [Path("tests", name) for name in self.names.split()]
        files = [str(path.with_name(f"test_{path.name}.py")) for path in paths]
        return ["-k", self.chosen, *files]


# Tests of results alone, so that no mutant is caught just for changing a plan.
RESULTS = """ops/values kernels/collisions indexing/index_arrays ops/axis ops/dtypes
    core/options ops/get backend/layouts backend/strategies backend/metal/planner
    kernels/kernels"""
FLOATS = "kernels/soft_float ops/deterministic ops/wide_floats"
CPU = """backend/cpu/flat_loop backend/cpu/vector_loops backend/cpu/threads
    ops/thread_limit core/options ops/get backend/strategies ops/dtypes ops/atomics
    ops/deterministic"""
CPU_KEYS = """ops/keys ops/key_matrices ops/nonzero backend/cpu/key_threads
    transforms/vmap_sweep"""
CPU_REPEATS = "ops/repeat backend/cpu/sort_threads transforms/vmap_sweep"
TABLES = "ops/key_table backend/in_place"
ERRORS = """ops/at_errors ops/segment_and_index_errors
    transforms/segment_and_index_ops"""
INPUTS = """core/foreign_arrays core/conversion ops/at_errors core/options core/memory
    ops/segment_memory ops/get"""
OPS = """ops/segments ops/mean ops/bincount indexing/grammar patch/mlx/patch ops/onnx
    ops/segment_memory core/memory core/options ops/at_errors"""
SEGMENTS = """ops/segment_statistics ops/float_rule ops/torch_scatter ops/power
    patch/mlx/scopes"""
ENTRIES = "ops/fused_segments ops/grouped transforms/fused_transforms"
GROUPS = [
    (PATH_MUTATIONS + TILING_MUTATIONS, Suite(f"kernels/paths {RESULTS}", ON_GPU)),
    (RUN_MUTATIONS, Suite("kernels/runs kernels/paths", ON_GPU)),
    (CONTENTION_MUTATIONS, Suite("simulator/contention", ON_GPU)),
    (MUTATIONS, Suite(f"{RESULTS} {FLOATS}", ON_GPU)),
    (FLOAT_MUTATIONS, Suite(f"{FLOATS} {RESULTS}", ON_GPU)),
    (OLD_VALUE_MUTATIONS, Suite("ops/atomics ops/onnx", ON_GPU)),
    (GPU_SUM_MUTATIONS, Suite("kernels/fixed_point ops/sums ops/widening", ON_GPU)),
    (COMPENSATED_MUTATIONS, Suite("kernels/float_sum ops/sums ops/dtypes", ON_GPU)),
    (GPU_SORT_MUTATIONS, Suite("kernels/sort ops/argsort", ON_GPU)),
    (
        CPU_SORT_MUTATIONS,
        Suite("ops/argsort backend/cpu/sort_threads ops/keys", ON_CPU),
    ),
    (GPU_REPEAT_MUTATIONS, Suite("ops/repeat", ON_GPU)),
    (CPU_REPEAT_MUTATIONS, Suite(CPU_REPEATS, ON_CPU)),
    (CPU_SUM_MUTATIONS, Suite("backend/cpu/threads ops/sums ops/float_rule", ON_CPU)),
    (GPU_KEY_MUTATIONS, Suite("simulator/key_counts ops/nonzero ops/keys", ON_GPU)),
    (CPU_KEY_MUTATIONS, Suite(CPU_KEYS, ON_CPU)),
    (GPU_TABLE_MUTATIONS, Suite(f"{TABLES} simulator/key_counts", ON_GPU)),
    (
        CPU_TABLE_MUTATIONS,
        Suite(f"{TABLES} backend/cpu/key_threads transforms/vmap_sweep", ON_CPU),
    ),
    (CPU_MUTATIONS, Suite(CPU, ON_CPU)),
    (CHECK_MUTATIONS, Suite(ERRORS, ON_CPU)),
    (GUARD_MUTATIONS, Suite("core/guards", ON_GPU)),
    (VMAP_MUTATIONS, Suite("transforms/vmap transforms/vmap_sweep", ON_CPU)),
    (
        DERIVATIVE_MUTATIONS,
        Suite("transforms/derivatives transforms/product_gradients", ON_CPU),
    ),
    (INPUT_MUTATIONS, Suite(INPUTS, ON_CPU)),
    (OP_MUTATIONS, Suite(OPS, ON_CPU)),
    (SEGMENT_MUTATIONS, Suite(SEGMENTS, ON_CPU)),
    (GPU_ENTRY_MUTATIONS, Suite(ENTRIES, ON_GPU)),
    (CPU_ENTRY_MUTATIONS, Suite(f"{ENTRIES} backend/cpu/grouped_loops", ON_CPU)),
    (RANK_MUTATIONS, Suite("distributed/ranks", "gpu-random-2")),
]
SUITES = {mutation: suite for group, suite in GROUPS for mutation in group}
FAULTS = {mutation.fault for mutation in SUITES}


class Copy:
    """The source, with a build of its own."""

    def __init__(self, folder: Path) -> None:
        self.source, self.build = folder / "source", folder / "simulator"
        self.unbroken = folder / "unbroken"
        # An interrupted run may have left a mutant in the build, and in the source.
        if self.unbroken.exists():
            mirror(self.unbroken, self.build)
        for name in COPIED:
            refresh(ROOT / name, self.source / name)
        self._build()
        mirror(self.build, self.unbroken)

    def catch(self, mutation: Mutation, *choices: list[str]) -> str | None:
        """Runs each choice of tests until one fails, and returns that test."""
        path = self.source / mutation.file
        original, times = path.read_text(), path.stat()
        path.write_text(original.replace(mutation.right, mutation.wrong))
        try:
            if path.suffix != ".py":
                self._build()
            return next(filter(None, map(self.first_failure, choices)), None)
        finally:
            # Putting the old files back is far quicker than building them again.
            path.write_text(original)
            os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
            mirror(self.unbroken, self.build)

    def test(self, choice: list[str]) -> tuple[int, str]:
        options = ["-vx", "--tb=line", "-p", "no:cacheprovider", "-p", "no:xdist"]
        return self._python("-m", "pytest", *options, *choice)

    def first_failure(self, choice: list[str]) -> str | None:
        status, log = self.test(choice)
        if status in (0, NO_SUCH_TEST):
            return None
        # The last test to start is the one that failed, or that crashed the process.
        started = re.findall(r"(?m)^(tests/\S+::\w+(?:\[.*?\])?) (?:[A-Z]|$)", log)
        if not started or "Unable to build" in log:
            raise RuntimeError(f"The tests could not run:\n{log}")
        return str(started[-1])

    def _build(self) -> None:
        """A copy that does not build proves nothing."""
        status, log = self._python("-m", "metalsim.build", f"-DPRODUCT={self.source}")
        if status:
            raise RuntimeError(f"It does not build:\n{log}")

    def _python(self, *arguments: str) -> tuple[int, str]:
        done = attempt(
            sys.executable,
            *arguments,
            METALSIM_BUILD=str(self.build),
            PYTHONPATH=str(self.source / "python"),
            # A cached module could outlive an edit in the same second.
            PYTHONDONTWRITEBYTECODE="1",
        )
        return done.returncode, done.stdout


def refresh(source: Path, target: Path) -> None:
    """Syncs `target` to `source`. Equal files keep their times, to save a rebuild."""
    if source.is_dir():
        target.mkdir(parents=True, exist_ok=True)
        for name in {*os.listdir(source), *os.listdir(target)} - {"__pycache__"}:
            refresh(source / name, target / name)
    elif not source.exists():
        shutil.rmtree(target) if target.is_dir() else target.unlink()
    elif not (target.exists() and filecmp.cmp(source, target, shallow=False)):
        shutil.copy(source, target)


def mirror(source: Path, target: Path) -> None:
    """Copies the files whose times differ, apart from the caches that tests fill."""

    def copy_if_changed(old: str, new: str) -> None:
        if not os.path.exists(new) or os.path.getmtime(new) != os.path.getmtime(old):
            shutil.copy2(old, new)

    caches = shutil.ignore_patterns("shaders", "tmp")
    shutil.copytree(
        source, target, ignore=caches, copy_function=copy_if_changed, dirs_exist_ok=True
    )


def load(path: Path) -> dict[str, str]:
    return json.loads(path.read_text()) if path.exists() else {}


def save(path: Path, records: dict[str, str]) -> None:
    path.write_text(json.dumps(records, indent=0, sort_keys=True) + "\n")


def misfits() -> list[str]:
    faults = [mutation.fault for mutation in SUITES]
    return [
        f"'{fault}' must be the only one of its name, and fit {file} exactly once."
        for fault, file, right, _ in SUITES
        if faults.count(fault) > 1
        or not (ROOT / file).exists()
        or (ROOT / file).read_text().count(right) != 1
    ]


def run(mutations: list[Mutation], progress: dict[str, str]) -> None:
    """Adds to `progress` the test that catches each mutation, if any does."""
    caught_by = load(CAUGHT_BY)
    workers = min(os.cpu_count() or 1, MOST_WORKERS)
    idle: queue.SimpleQueue[Copy] = queue.SimpleQueue()

    def catch(mutation: Mutation) -> str | None:
        copy = idle.get()
        last = [[caught_by[mutation.fault]]] if mutation.fault in caught_by else []
        try:
            return copy.catch(mutation, *last, SUITES[mutation].arguments)
        except RuntimeError as error:
            print(f"{mutation.fault}\n    {error}", flush=True)
            return None
        finally:
            idle.put(copy)

    with ThreadPoolExecutor(workers) as pool:
        for copy in pool.map(Copy, (FOLDER / str(n) for n in range(workers))):
            idle.put(copy)
        faults = {pool.submit(catch, m): m.fault for m in mutations}
        try:
            for done in as_completed(faults):
                fault, test = faults[done], done.result()
                print(f"{fault}\n    {test or 'SURVIVED'}", flush=True)
                if test:
                    progress[fault] = caught_by[fault] = test
                    save(PROGRESS, progress)
                    save(
                        CAUGHT_BY, {f: caught_by[f] for f in caught_by.keys() & FAULTS}
                    )
        finally:
            pool.shutdown(cancel_futures=True)
    # A test that also fails with no mutation has caught nothing.
    if progress:
        status, log = idle.get().test(sorted(set(progress.values())))
        if status:
            sys.exit(
                f"{log}\nA test fails with no mutation, or is gone. Try --restart."
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="pick faults by description or path")
    parser.add_argument("--check", action="store_true", help="only check that all fit")
    parser.add_argument("--restart", action="store_true", help="forget a stopped run")
    arguments = parser.parse_args()
    if (problems := misfits()) or arguments.check:
        sys.exit("\n".join(problems) or None)

    words = arguments.words or [""]
    chosen = [m for m in SUITES if any(w in m.fault or w in m.file for w in words)]
    progress = {} if arguments.restart else load(PROGRESS)
    if arguments.words:
        progress = {f: progress[f] for f in progress.keys() - {m.fault for m in chosen}}
    run([m for m in chosen if m.fault not in progress], progress)
    caught = sum(m.fault in progress for m in chosen)
    print(f"caught {caught} of {len(chosen)}")
    if progress.keys() >= FAULTS:
        PROGRESS.unlink()
    return int(caught < len(chosen))


if __name__ == "__main__":
    sys.exit(main())
