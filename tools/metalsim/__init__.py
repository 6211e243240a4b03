"""A Metal simulator that runs the shipped host code and shaders on Linux.

See docs/simulator.md.
"""

import contextlib
import ctypes
from collections.abc import Iterator

from . import _native

__all__ = ["SCHEDULES", "Counters", "counters", "install", "settings", "take_fault"]

SCHEDULES = ("random", "lockstep", "forward", "reverse")
MAX_THREADS = 768


def install() -> None:
    """Give MLX a simulated GPU as its default device. Call before importing MLX."""
    _native.library()


def take_fault() -> str:
    """The first rule broken since the last call, or "".

    Its exception may never have been seen: NumPy swallows any that it meets while
    converting an array that is not yet evaluated.
    """
    return str(_native.library().metalsim_take_fault().decode())


@contextlib.contextmanager
def settings(
    *, seed: int = 0, schedule: str = "random", max_threads: int = MAX_THREADS
) -> Iterator[None]:
    """Choose how threads interleave, and how many a pipeline allows in a group."""
    if schedule not in SCHEDULES:
        raise ValueError(f"Unknown schedule {schedule!r}. Use one of {SCHEDULES}.")
    swapped = _native.Settings(seed, SCHEDULES.index(schedule), max_threads)
    swap = _native.library().metalsim_swap_settings
    swap(ctypes.byref(swapped))
    try:
        yield
    finally:
        swap(ctypes.byref(swapped))


class Counters:
    """What the simulated GPU has done so far in a `counters()` block."""

    dispatches: int
    threadgroups: int
    device_atomics: int
    cas_retries: int
    hottest_address: int
    simd_ops: int
    device_bytes: int
    busiest_thread: int

    def __init__(self, counts: _native.Counts) -> None:
        self._counts = counts

    def __getattr__(self, name: str) -> int:
        if name not in _native.COUNT_NAMES:
            raise AttributeError(name)
        return int(getattr(self._counts, name))

    def __repr__(self) -> str:
        fields = (f"{name}={getattr(self, name)}" for name in _native.COUNT_NAMES)
        return f"Counters({', '.join(fields)})"


@contextlib.contextmanager
def counters() -> Iterator[Counters]:
    """Count what is evaluated inside the block."""
    native = _native.library()
    live = native.metalsim_open_counters()
    result = Counters(live.contents)
    try:
        yield result
    finally:
        result._counts = _native.Counts.from_buffer_copy(live.contents)
        native.metalsim_close_counters(live)
