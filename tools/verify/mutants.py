"""Breaks a copy of the source in one way at a time, and runs the suite on it."""

import os
import queue
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from commands import ROOT, attempt
from mutations import Mutation
from mutations.cpu import CPU_MUTATIONS
from mutations.distributed import RANK_MUTATIONS
from mutations.engines import FLOAT_MUTATIONS, MUTATIONS, OLD_VALUE_MUTATIONS
from mutations.graph import (
    CHECK_MUTATIONS,
    DERIVATIVE_MUTATIONS,
    GUARD_MUTATIONS,
    VMAP_MUTATIONS,
)
from mutations.keys import CPU_KEY_MUTATIONS, GPU_KEY_MUTATIONS
from mutations.paths import CONTENTION_MUTATIONS, PATH_MUTATIONS, TILING_MUTATIONS
from mutations.python import INPUT_MUTATIONS, OP_MUTATIONS
from mutations.segments import SEGMENT_MUTATIONS
from mutations.sums import CPU_SUM_MUTATIONS, GPU_SUM_MUTATIONS

FOLDER = ROOT / "build" / "mutants"
COPIED = ["cmake", "kernels", "mlx_scatter64", "python/src", "python/mlx_scatter64"]
MOST_WORKERS = 4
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
    def files(self) -> list[str]:
        paths = [Path("tests", name) for name in self.names.split()]
        return [str(path.with_name(f"test_{path.name}.py")) for path in paths]


# Tests of results alone, so that no mutant is caught just for changing a plan.
RESULTS = """ops/values kernels/collisions indexing/index_arrays ops/axis ops/dtypes
    core/options ops/get backend/layouts backend/strategies backend/metal/planner
    kernels/kernels"""
FLOATS = "kernels/soft_float ops/deterministic ops/wide_floats"
CPU = """backend/cpu/flat_loop backend/cpu/vector_loops backend/cpu/threads
    ops/thread_limit core/options ops/get backend/strategies ops/dtypes ops/atomics
    ops/deterministic"""
CPU_KEYS = "ops/keys ops/nonzero backend/cpu/key_table transforms/vmap_sweep"
ERRORS = """ops/at_errors ops/segment_and_index_errors
    transforms/segment_and_index_ops"""
INPUTS = """core/foreign_arrays core/conversion ops/at_errors core/options core/memory
    ops/segment_memory ops/get"""
OPS = """ops/segments ops/mean ops/bincount indexing/grammar patch/mlx/patch ops/onnx
    ops/segment_memory core/memory core/options ops/at_errors"""
SEGMENTS = """ops/segment_statistics ops/float_rule ops/torch_scatter ops/power
    patch/mlx/scopes"""
GROUPS = [
    (PATH_MUTATIONS + TILING_MUTATIONS, Suite(f"kernels/paths {RESULTS}", ON_GPU)),
    (CONTENTION_MUTATIONS, Suite("simulator/contention", ON_GPU)),
    (MUTATIONS, Suite(f"{RESULTS} {FLOATS}", ON_GPU)),
    (FLOAT_MUTATIONS, Suite(f"{FLOATS} {RESULTS}", ON_GPU)),
    (OLD_VALUE_MUTATIONS, Suite("ops/atomics ops/onnx", ON_GPU)),
    (GPU_SUM_MUTATIONS, Suite("kernels/fixed_point ops/sums ops/widening", ON_GPU)),
    (CPU_SUM_MUTATIONS, Suite("backend/cpu/threads ops/sums ops/float_rule", ON_CPU)),
    (GPU_KEY_MUTATIONS, Suite("simulator/key_counts ops/nonzero ops/keys", ON_GPU)),
    (CPU_KEY_MUTATIONS, Suite(CPU_KEYS, ON_CPU)),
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
    (RANK_MUTATIONS, Suite("distributed/ranks", "gpu-random-2")),
]


class Copy:
    """The source, with a build of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.source = folder, folder / "source"
        shutil.rmtree(self.source, ignore_errors=True)
        (folder / "tmp").mkdir(parents=True, exist_ok=True)
        # With fresh times, so that nothing of an interrupted run is left in the build.
        for name in COPIED:
            shutil.copytree(
                ROOT / name,
                self.source / name,
                copy_function=shutil.copy,
                ignore=shutil.ignore_patterns("__pycache__"),
            )
        shutil.copy(ROOT / "CMakeLists.txt", self.source)

    def first_failure(self, suite: Suite, mutation: Mutation | None) -> str | None:
        if mutation is None:
            return self._build_and_test(suite)
        path = self.source / mutation.file
        original = path.read_text()
        path.write_text(original.replace(mutation.right, mutation.wrong))
        try:
            return self._build_and_test(suite)
        finally:
            path.write_text(original)

    def _build_and_test(self, suite: Suite) -> str | None:
        """A copy that does not build proves nothing."""
        status, log = self._python("-m", "metalsim.build", f"-DPRODUCT={self.source}")
        if not status:
            options = ["-qx", "--tb=no", "-p", "no:cacheprovider", "-k", suite.chosen]
            status, log = self._python("-m", "pytest", *options, *suite.files)
            if not status:
                return None
            if crash := re.search(
                r"(?s)Fatal Python error: (.*?)\n.* in (test_\w+)", log
            ):
                return f"{crash[2]}: {crash[1]}"
            failure = re.search(r"(?m)^FAILED \S+::(\w+).*? - (.*)", log)
            if failure and "Unable to build" not in log:
                return f"{failure[1]}: {failure[2]}"
        raise RuntimeError(f"The tests could not run:\n{log}")

    def _python(self, *arguments: str) -> tuple[int, str]:
        done = attempt(
            sys.executable,
            *arguments,
            METALSIM_BUILD=str(self.folder / "simulator"),
            PYTHONPATH=str(self.source / "python"),
            # A cached module could outlive an edit in the same second.
            PYTHONDONTWRITEBYTECODE="1",
            TMPDIR=str(self.folder / "tmp"),
            COLUMNS="1000",
        )
        return done.returncode, done.stdout


def main() -> int:
    trials = [(suite, mutation) for group, suite in GROUPS for mutation in group]
    # Arguments pick the faults that have one of them in their descriptions or paths.
    if words := sys.argv[1:]:
        trials = [
            (suite, mutation)
            for suite, mutation in trials
            if any(word in mutation.fault or word in mutation.file for word in words)
        ]
    for _, mutation in trials:
        if (ROOT / mutation.file).read_text().count(mutation.right) != 1:
            sys.exit(f"'{mutation.fault}' no longer fits {mutation.file}.")

    workers = min(os.cpu_count() or 1, MOST_WORKERS)
    idle: queue.SimpleQueue[Copy] = queue.SimpleQueue()
    for number in range(workers):
        idle.put(Copy(FOLDER / str(number)))

    def first_failure(trial: tuple[Suite, Mutation | None]) -> str | None:
        copy = idle.get()
        try:
            return copy.first_failure(*trial)
        finally:
            idle.put(copy)

    files = {
        (name, suite.chosen) for suite, _ in trials for name in suite.names.split()
    }
    unbroken = [(Suite(*file), None) for file in sorted(files)]
    caught = 0
    with ThreadPoolExecutor(workers) as pool:
        if failure := next(filter(None, pool.map(first_failure, unbroken)), None):
            sys.exit(f"The tests fail with no mutation: {failure}")
        failures = pool.map(first_failure, trials)
        for (_, mutation), failure in zip(trials, failures, strict=True):
            caught += failure is not None
            print(f"{mutation.fault}\n    {failure or 'SURVIVED'}", flush=True)
    print(f"caught {caught} of {len(trials)}")
    return int(caught < len(trials))


if __name__ == "__main__":
    sys.exit(main())
