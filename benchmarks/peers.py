"""Runs a workload in the *peers*, which are NumPy, PyTorch and JAX on the CPU.

Two references can run beside them: a plain loop compiled with Numba, and a pass that
only moves the memory that any scatter must.
"""

import os
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import mlx.core as mx
import numba
import numpy as np

from mlx_scatter64._cli.bench import pytorch
from mlx_scatter64._cli.bench.contenders import OURS, ours, stock
from mlx_scatter64._cli.bench.timing import Contender, Timing, time_together
from mlx_scatter64._cli.bench.workloads import Workload

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")
warnings.filterwarnings("ignore", "index_reduce.. is in beta")

STOCK, NUMBA, FLOOR = "Stock MLX", "Numba loop", "Memory floor"
PEERS = ("NumPy", "PyTorch", "JAX")
# The threads of PyTorch and JAX keep spinning after a call, which would slow down the
# next contender. This pause outlasts that.
PAUSE_SECONDS = 0.02


def compare(work: Workload, rounds: int, *, with_references: bool) -> dict[str, Timing]:
    """Times every library on `work`. PyTorch's time is that of its fastest call."""
    # Each library gets its own copy of the inputs.
    arrays = [np.array(a) for a in (work.x, work.index, work.updates)]
    wanted = np.array(work.wanted)

    def contender(name: str, run: Callable[[], Any]) -> Contender:
        return Contender(name, run, lambda result: np.array_equal(result, wanted))

    torch_calls = pytorch.contenders(work, "cpu")
    contenders = [
        ours(work, stream=mx.cpu),
        contender("NumPy", lambda: _with_numpy(work.method, *arrays)),
        contender("JAX", _jitted(work.method, arrays)),
        *torch_calls,
    ]
    if with_references:
        numba_arrays = [a.copy() for a in arrays]
        loop = _add_rows if work.x.ndim > 1 else _add_elements
        contenders += [
            stock(STOCK, work, mx.cpu),
            contender(NUMBA, lambda: loop(*numba_arrays)),
            _floor(*[a.copy() for a in arrays]),
        ]
    timings = time_together(contenders, rounds, PAUSE_SECONDS)
    timings["PyTorch"] = min(timings.pop(call.name) for call in torch_calls)
    return timings


def time_fastest_calls(
    calls: dict[str, list[Callable[[], Any]]],
    is_right: Callable[[Any], bool],
    rounds: int,
) -> dict[str, Timing]:
    """Each library has several ways to a result. Its time is that of the fastest."""
    contenders = [
        Contender(f"{name} {number}", call, is_right)
        for name in calls
        for number, call in enumerate(calls[name])
    ]
    timings = time_together(contenders, rounds, PAUSE_SECONDS)
    return {
        name: min(timings[f"{name} {number}"] for number in range(len(calls[name])))
        for name in calls
    }


def best_peer_over_ours(timings: dict[str, Timing]) -> float:
    return min(timings[peer] for peer in PEERS).median_ms / timings[OURS].median_ms


def in_jax(function: Callable[..., Any], *arrays: Any) -> Callable[[], Any]:
    jitted, jax_arrays = jax.jit(function), [jax.numpy.array(a) for a in arrays]
    return lambda: jax.block_until_ready(jitted(*jax_arrays))


def _with_numpy(method: str, x: Any, index: Any, updates: Any) -> Any:
    result = x.copy()
    if method == "set":
        result[index] = updates
    else:
        getattr(np, method).at(result, index, updates)
    return result


def _jitted(method: str, arrays: list[Any]) -> Callable[[], Any]:
    name = "max" if method == "maximum" else method
    return in_jax(lambda x, index, u: getattr(x.at[index], name)(u), *arrays)


def _floor(x: Any, index: Any, updates: Any) -> Contender:
    """Copies `x` and reads the other inputs, on every core, and scatters nothing."""
    threads = os.cpu_count() or 1
    pool = ThreadPoolExecutor(threads)
    words = [a.reshape(-1).view(np.uint32) for a in (index, updates)]
    wanted = np.bitwise_xor.reduce(np.concatenate(words))

    def move(copy: Any, source: Any, *parts: Any) -> int:
        np.copyto(copy, source)
        return int(_xor(parts[0]) ^ _xor(parts[1]))

    def run() -> list[int]:
        first, *rest = zip(
            *(np.array_split(a, threads) for a in (np.empty_like(x), x, *words)),
            strict=True,
        )
        others = [pool.submit(move, *share) for share in rest]
        return [move(*first), *(other.result() for other in others)]

    return Contender(FLOOR, run, lambda xors: np.bitwise_xor.reduce(xors) == wanted)


@numba.njit(nogil=True)
def _xor(words: Any) -> Any:
    total = np.uint32(0)
    for i in range(words.size):
        total = np.uint32(total ^ words[i])
    return total


@numba.njit
def _add_elements(x: Any, index: Any, updates: Any) -> Any:
    result = x.copy()
    for i in range(index.size):
        result[index[i]] += updates[i]
    return result


@numba.njit
def _add_rows(x: Any, index: Any, updates: Any) -> Any:
    result = x.copy()
    for i in range(index.size):
        row = result[index[i]]
        for j in range(row.size):
            row[j] += updates[i, j]
    return result
