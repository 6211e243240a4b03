"""Breaks a copy of the native source in one way at a time, and runs the suite on it."""

import re
import shutil
import sys

from commands import ROOT, attempt
from mutations import FAMILY_MUTATIONS, FLOAT_MUTATIONS, MUTATIONS
from path_mutations import CONTENTION_MUTATIONS, PATH_MUTATIONS

FOLDER = ROOT / "build" / "mutants"
SOURCE = FOLDER / "source"
NATIVE = ["cmake", "kernels", "mlx_scatter64", "python/src"]
# Tests of results alone, so that no mutant is caught just for its plan's text.
TESTS = [
    *(f"tests/test_{name}.py" for name in ("values", "collisions", "indexing")),
    *(f"tests/test_{name}.py" for name in ("dtypes", "options", "layouts")),
    *(f"tests/test_{name}.py" for name in ("strategies", "planner", "kernels")),
]
PATH_TESTS = ["tests/test_paths.py"]
CONTENTION_TESTS = ["tests/simulator/test_contention.py"]
FLOAT_TESTS = [
    f"tests/test_{name}.py" for name in ("soft_float", "deterministic", "wide_floats")
]
FAMILY_TESTS = [f"tests/family/test_{name}.py" for name in ("atomics", "onnx")]
CHOSEN = (
    "gpu-random or fewer_threads or test_contention.py "
    "or matches_the_hardware or agree_on_any_bits"
)


def in_simulator(*arguments: str) -> tuple[int, str]:
    done = attempt(
        sys.executable,
        *arguments,
        METALSIM_BUILD=str(FOLDER / "simulator"),
        COLUMNS="1000",
    )
    return done.returncode, done.stdout


def first_failure(tests: list[str]) -> str | None:
    """Builds the copy and tests it. A copy that does not build proves nothing."""
    status, log = in_simulator("tools/metalsim/build.py", f"-DPRODUCT={SOURCE}")
    if not status:
        options = ["-qx", "--tb=no", "-p", "no:cacheprovider"]
        status, log = in_simulator("-m", "pytest", *options, "-k", CHOSEN, *tests)
        if not status:
            return None
        failure = re.search(r"(?m)^FAILED \S+::(\w+).*? - (.*)", log)
        if failure and "Unable to build" not in log:
            return f"{failure[1]}: {failure[2]}"
    sys.exit(f"The tests could not run:\n{log}")


def main() -> int:
    # A run ends at its first failure, so the likelier tests go first.
    trials = [
        *((mutation, PATH_TESTS + TESTS) for mutation in PATH_MUTATIONS),
        *((mutation, CONTENTION_TESTS) for mutation in CONTENTION_MUTATIONS),
        *((mutation, TESTS + FLOAT_TESTS) for mutation in MUTATIONS),
        *((mutation, FLOAT_TESTS + TESTS) for mutation in FLOAT_MUTATIONS),
        *((mutation, FAMILY_TESTS) for mutation in FAMILY_MUTATIONS),
    ]
    # Arguments pick the faults that have one of them in their descriptions.
    if words := sys.argv[1:]:
        trials = [t for t in trials if any(word in t[0].fault for word in words)]
    for mutation, _ in trials:
        if (ROOT / mutation.file).read_text().count(mutation.right) != 1:
            sys.exit(f"'{mutation.fault}' no longer fits {mutation.file}.")
    shutil.rmtree(SOURCE, ignore_errors=True)
    # With fresh times, so that nothing of an interrupted run is left in the build.
    for folder in NATIVE:
        shutil.copytree(ROOT / folder, SOURCE / folder, copy_function=shutil.copy)
    shutil.copy(ROOT / "CMakeLists.txt", SOURCE)
    if failure := first_failure(sorted({t for _, tests in trials for t in tests})):
        sys.exit(f"The tests fail with no mutation: {failure}")

    caught = 0
    for mutation, tests in trials:
        path = SOURCE / mutation.file
        original = path.read_text()
        path.write_text(original.replace(mutation.right, mutation.wrong))
        failure = first_failure(tests)
        path.write_text(original)
        caught += failure is not None
        print(f"{mutation.fault}\n    {failure or 'SURVIVED'}", flush=True)
    print(f"caught {caught} of {len(trials)}")
    return int(caught < len(trials))


if __name__ == "__main__":
    sys.exit(main())
