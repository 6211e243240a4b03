"""The `check` command, which tests this machine's kernels against plain Python."""

import cmath
import time
from typing import cast

import mlx.core as mx

from ..machine import print_machine
from .cases import AnyCase, cases
from .problem import Problem

# A race may need many tries to show, so each case is repeated for this long.
_SECONDS_OF_REPEATS = 0.1


def _is_close(a: complex, b: complex, tolerance: float) -> bool:
    if cmath.isnan(b):
        return cmath.isnan(a)
    # Not `cmath.isclose`, which would round a large int.
    return a == b or abs(a - b) <= tolerance * max(abs(b), 1)


def describe_mismatch(result: mx.array, problem: Problem) -> str | None:
    """Says which output elements (slots) are wrong, or returns None if none is."""
    actual = cast(list[complex], result.flatten(stream=mx.cpu).tolist())
    wanted = problem.wanted
    if actual == wanted:
        return None
    wrong = [
        slot
        for slot, pair in enumerate(zip(actual, wanted, strict=True))
        if not _is_close(*pair, problem.tolerance)
    ]
    if not wrong:
        return None
    return (
        f"{len(wrong)} of {len(wanted)} slots are wrong; "
        f"slot {wrong[0]} is {actual[wrong[0]]}, not {wanted[wrong[0]]}"
    )


def _run_case(case: AnyCase) -> str | None:
    """Returns what went wrong, or None if the case passes."""
    try:
        problem = case.problem()
        # The first run compiles the kernels, so the repeats are timed from after it.
        failure = describe_mismatch(problem.scatter(), problem)
        deadline = time.monotonic() + _SECONDS_OF_REPEATS
        while problem.has_races and not failure and time.monotonic() < deadline:
            failure = describe_mismatch(problem.scatter(), problem)
    except Exception as error:
        # For example, a shader did not compile. The other cases may still work.
        return f"{type(error).__name__}: {error}"
    return failure


def run() -> int:
    """Prints progress and a report, and returns the exit status."""
    # Print this first, so that a bug report has it even if the process crashes.
    print_machine()
    all_cases = list(cases())
    failures = 0
    started = time.monotonic()
    for number, case in enumerate(all_cases, start=1):
        print(f"[{number:3}/{len(all_cases)}] {case!s:52}", end="", flush=True)
        failure = _run_case(case)
        print(f"FAILED: {failure}" if failure else "ok", flush=True)
        failures += failure is not None

    passed = len(all_cases) - failures
    seconds = time.monotonic() - started
    print(f"\n{passed} of {len(all_cases)} cases passed ({seconds:.0f} s).")
    if mx.default_device() == mx.cpu:
        print("The default device is the CPU, so no Metal kernel was checked.")
    if failures:
        print("Please paste all of this output into a bug report.")
    return int(failures > 0)
