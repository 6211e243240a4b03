"""`python -m mlx_scatter64 check`."""

import time
from typing import cast

import mlx.core as mx

from .check_cases import Case, cases
from .machine import print_machine

# A race may need many tries to show, so each case is repeated for this long.
_SECONDS_OF_REPEATS = 0.1


def _mismatch(result: mx.array, wanted: list[complex]) -> str | None:
    found = cast(list[complex], result.flatten(stream=mx.cpu).tolist())
    if found == wanted:
        return None
    wrong = [slot for slot, value in enumerate(wanted) if found[slot] != value]
    return (
        f"{len(wrong)} of {len(wanted)} slots are wrong; "
        f"slot {wrong[0]} is {found[wrong[0]]}, not {wanted[wrong[0]]}"
    )


def _fault_in(case: Case) -> str | None:
    try:
        problem = case.problem()
        # The first run compiles the kernels, so it is not on the clock.
        fault = _mismatch(problem.scatter(), problem.wanted)
        deadline = time.monotonic() + _SECONDS_OF_REPEATS
        while not fault and time.monotonic() < deadline:
            fault = _mismatch(problem.scatter(), problem.wanted)
    except (RuntimeError, ValueError) as error:
        # Such as a shader that does not compile. Other cases may still work.
        return f"{type(error).__name__}: {error}"
    return fault


def run() -> int:
    """Prints progress and a report, and returns the exit status."""
    # First, so that it is there to paste even if the process dies.
    print_machine()
    all_cases = list(cases())
    failures = 0
    started = time.monotonic()
    for number, case in enumerate(all_cases, start=1):
        print(f"[{number:3}/{len(all_cases)}] {case!s:42}", end="", flush=True)
        fault = _fault_in(case)
        print(f"FAILED: {fault}" if fault else "ok", flush=True)
        failures += fault is not None

    passed = len(all_cases) - failures
    seconds = time.monotonic() - started
    print(f"\n{passed} of {len(all_cases)} cases are exact ({seconds:.0f} s).")
    if mx.default_device() == mx.cpu:
        print("The default device is the CPU, so no Metal kernel was checked.")
    if failures:
        print("Please paste all of this output into a bug report.")
    return int(failures > 0)
