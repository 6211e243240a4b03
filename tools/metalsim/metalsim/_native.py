"""Loads the simulator's library. The structs mirror src/state.h."""

import ctypes
import functools
import importlib.util
import os
import shlex
import sys
from collections.abc import Sequence
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from types import ModuleType

from . import mlx_sources
from .paths import BUILD


class Settings(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_uint64) for name in ("seed", "schedule", "max_threads", "m1")
    )


M1_COUNT_NAMES = (
    "instructions",
    "cache_lines",
    "cycles",
    "memory_waits",
    "threadgroup_conflicts",
)
COUNT_NAMES = (
    "dispatches",
    "threadgroups",
    "device_atomics",
    "cas_retries",
    "hottest_address",
    "simd_ops",
    "device_bytes",
    "busiest_thread",
    "threadgroup_atomics",
    "mlx_ops",
    "mlx_bytes",
    *M1_COUNT_NAMES,
)


class Counts(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint64) for name in COUNT_NAMES)


class MetalBuildFinder:
    """Imports `metalsim._host` and `mlx_scatter64._ext` from the simulator's build.

    That `_ext` has the Metal backend, which the installed one lacks on Linux.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in ("mlx_scatter64._ext", "metalsim._host"):
            return None
        built = BUILD / (name.partition(".")[2] + EXTENSION_SUFFIXES[0])
        return importlib.util.spec_from_file_location(name, built)


def _command(*arguments: str) -> bytes:
    return os.fsencode(shlex.join([sys.executable, "-I", "-m", *arguments]))


COMPILE_COMMAND = _command("metalsim.compiler", str(BUILD / "shaders"))
M1_COMPILE_COMMAND = _command("metalsim.m1")


@functools.cache
def library() -> ctypes.CDLL:
    """Loads the library on the first call, which gives MLX its simulated GPU."""
    path = BUILD / "libmetalsim.so"
    if sys.platform != "linux":
        raise RuntimeError("The simulator runs on Linux. On a Mac, use the real GPU.")
    if not path.exists():
        raise RuntimeError(f"{path} is missing. Run `make setup`.")
    if "mlx.core" in sys.modules:
        raise RuntimeError(
            "The simulator must be loaded before MLX. "
            "Run the program with `python -m metalsim`."
        )
    native = ctypes.CDLL(str(path), mode=ctypes.RTLD_GLOBAL)
    native.metalsim_open_counters.restype = ctypes.POINTER(Counts)
    native.metalsim_take_fault.restype = ctypes.c_char_p
    native.metalsim_take_m1_profile.restype = ctypes.c_char_p
    native.metalsim_set_compile_commands(COMPILE_COMMAND, M1_COMPILE_COMMAND)
    native.metalsim_set_preamble(mlx_sources.preamble().encode())
    sys.meta_path.insert(0, MetalBuildFinder())
    return native
