"""A Metal simulator that runs the shipped host code and shaders on Linux.

See docs/dev/simulator.md.
"""

import contextlib
import ctypes
from collections.abc import Iterator

from . import _native
from .m1.profile import Profile, read_profiles
from .m1.toolchain import mesa_version

__all__ = [
    "SCHEDULES",
    "Counters",
    "Profile",
    "counters",
    "install",
    "mesa_version",
    "runs_m1_code",
    "settings",
    "take_fault",
    "take_m1_profile",
]

SCHEDULES = ("random", "lockstep", "forward", "reverse")
# The default limit on a threadgroup. See Settings in src/state.h.
MAX_THREADS = 768


def install() -> None:
    """Give MLX a simulated GPU as its default device. Call before importing MLX."""
    _native.library()


def take_fault() -> str:
    """Return the message of the first rule broken since the last call, or "".

    A broken rule also raises, but NumPy swallows an exception that is raised while it
    converts an unevaluated array. Call this to be sure that none was lost.
    """
    return str(_native.library().metalsim_take_fault().decode())


@contextlib.contextmanager
def settings(
    *,
    seed: int = 0,
    schedule: str = "random",
    max_threads: int = MAX_THREADS,
    m1: bool | None = None,
) -> Iterator[None]:
    """Choose how threads interleave, and how many a threadgroup may have.

    `m1` says whether to run dispatches as M1 machine code. None leaves that as it is.
    """
    if schedule not in SCHEDULES:
        raise ValueError(f"Unknown schedule {schedule!r}. Use one of {SCHEDULES}.")
    m1 = runs_m1_code() if m1 is None else m1
    if m1:
        mesa_version()  # Raises if Mesa is not set up.
    swapped = _native.Settings(seed, SCHEDULES.index(schedule), max_threads, m1)
    swap = _native.library().metalsim_swap_settings
    swap(ctypes.byref(swapped))
    try:
        yield
    finally:
        swap(ctypes.byref(swapped))


def runs_m1_code() -> bool:
    """Whether dispatches currently run as M1 machine code."""
    return bool(_native.library().metalsim_runs_m1_code())


def take_m1_profile() -> dict[str, Profile]:
    """The kernels that have run as M1 code since the last call, by name."""
    return read_profiles(_native.library().metalsim_take_m1_profile().decode())


class Counters:
    """What the simulated GPU has done so far in a `counters()` block.

    docs/dev/simulator.md defines each counter.
    """

    dispatches: int
    threadgroups: int
    device_atomics: int
    cas_retries: int
    hottest_address: int
    simd_ops: int
    device_bytes: int
    busiest_thread: int
    threadgroup_atomics: int
    mlx_ops: int
    mlx_bytes: int
    instructions: int
    cache_lines: int
    cycles: int
    memory_waits: int
    threadgroup_conflicts: int

    def __init__(self, counts: _native.Counts) -> None:
        self._counts = counts
        self._names = [
            name
            for name in _native.COUNT_NAMES
            if runs_m1_code() or name not in _native.M1_COUNT_NAMES
        ]

    def __getattr__(self, name: str) -> int:
        if name in self._names:
            return int(getattr(self._counts, name))
        if name in _native.M1_COUNT_NAMES:
            raise AttributeError(f"{name} is counted only under --m1")
        raise AttributeError(name)

    def as_dict(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in self._names}

    def __repr__(self) -> str:
        fields = (f"{name}={count}" for name, count in self.as_dict().items())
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
