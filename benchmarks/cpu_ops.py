"""Time the segment and index ops on the CPU, beside other libraries (the *peers*).

The ops are `segment_sum`, `bincount`, `scatter_elements` and `atomic_add`.
"""

from collections.abc import Callable, Iterator
from statistics import geometric_mean
from typing import Any

import jax
import mlx.core as mx
import numba
import numpy as np
import torch
from peers import PEERS, best_peer_over_ours, in_jax, time_fastest_calls
from report import Targets, print_row, start_table

import mlx_scatter64 as s64
from mlx_scatter64._cli.bench.contenders import OURS, evaluated
from mlx_scatter64._cli.bench.pytorch import expanded
from mlx_scatter64._cli.bench.timing import Timing
from mlx_scatter64._cli.bench.workloads import (
    PATTERNS,
    Pattern,
    Workload,
    format_count,
    make_workload,
)

UPDATES = 2**22
ROUNDS = 11

# For each library, its ways to compute one result. The first library's first call
# gives the result that all the others are checked against.
Calls = dict[str, list[Callable[[], Any]]]


def time_libraries(ours: Callable[[], mx.array], peers: Calls) -> dict[str, Timing]:
    wanted = np.asarray(next(iter(peers.values()))[0]())

    def is_right(result: Any) -> bool:
        return bool(np.array_equal(result, wanted))

    calls = {OURS: [lambda: evaluated(ours())], **peers}
    return time_fastest_calls(calls, is_right, ROUNDS)


def add_at(shape: tuple[int, ...], ids: Any, data: Any) -> Any:
    result = np.zeros(shape, data.dtype)
    np.add.at(result, ids, data)
    return result


def segment_sum(work: Workload) -> dict[str, Timing]:
    ids, data, shape = np.array(work.index), np.array(work.updates), work.x.shape
    index, source = torch.tensor(ids), torch.tensor(data)
    full = expanded(index, source)
    return time_libraries(
        lambda: s64.segment_sum(work.updates, work.index, shape[0]),
        {
            "NumPy": [lambda: add_at(shape, ids, data)],
            "PyTorch": [
                lambda: source.new_zeros(shape).index_add_(0, index, source),
                lambda: source.new_zeros(shape).scatter_add_(0, full, source),
            ],
            "JAX": [
                in_jax(lambda d, i: jax.ops.segment_sum(d, i, shape[0]), data, ids)
            ],
        },
    )


def bincount(work: Workload, *, infer_length: bool) -> dict[str, Timing]:
    """Times `bincount`, which finds the number of bins itself if `infer_length`.

    JAX's `bincount` and PyTorch's `scatter_add_` need that number up front, so they
    are always given it.
    """
    ids = np.array(work.index)
    size = int(ids.max()) + 1
    torch_ids, ids64 = torch.tensor(ids), ids.astype(np.int64)
    torch_ids64 = torch.tensor(ids64)
    ones = torch_ids64.new_ones(1).expand_as(torch_ids64)
    return time_libraries(
        lambda: s64.bincount(work.index, length=None if infer_length else size),
        {
            "NumPy": [lambda: np.bincount(ids), lambda: np.bincount(ids64)],
            "PyTorch": [
                lambda: torch.bincount(torch_ids),
                lambda: torch_ids64.new_zeros(size).scatter_add_(0, torch_ids64, ones),
            ],
            "JAX": [in_jax(lambda i: jax.numpy.bincount(i, length=size), ids)],
        },
    )


def segment_sum_and_bincount(targets: Targets) -> None:
    jobs: dict[str, Callable[[Pattern], dict[str, Timing]]] = {
        "`segment_sum`, int64": lambda p: segment_sum(make_workload(p, UPDATES)),
        "`segment_sum`, float32": lambda p: segment_sum(
            make_workload(p, UPDATES, dtype=mx.float32)
        ),
        "`bincount`": lambda p: bincount(make_workload(p, UPDATES), infer_length=True),
        "`bincount` with a `length`": lambda p: bincount(
            make_workload(p, UPDATES), infer_length=False
        ),
    }
    start_table(
        f"{format_count(UPDATES)} updates: "
        f"best of {', '.join(PEERS)} / ours (ours in ms)",
        *("Call", *map(str, PATTERNS), "Geometric mean"),
    )
    for name, job in jobs.items():
        timings = [job(p) for p in PATTERNS if p.width == 1 or "segment" in name]
        ratios = list(map(best_peer_over_ours, timings))
        cells = [
            f"{r:.2f} ({t[OURS].median_ms:.1f})"
            for r, t in zip(ratios, timings, strict=True)
        ]
        blanks = [""] * (len(PATTERNS) - len(cells))
        print_row(name, *cells, *blanks, f"{geometric_mean(ratios):.2f}")
        targets.at_least(f"{name}: best peer / ours, worst row", min(ratios), 1)


@numba.njit
def _fetch_and_add(size: int, ids: Any) -> Any:
    counts, old_values = np.zeros(size, np.int64), np.empty(ids.size, np.int64)
    for i in range(ids.size):
        old_values[i] = counts[ids[i]]
        counts[ids[i]] += 1
    return old_values


def scatter_elements(axis: int) -> dict[str, Timing]:
    work = make_workload(Pattern("uniform", 2**11), UPDATES)
    index, updates = (a.reshape(2**11, -1) for a in (work.index, work.updates))
    mx.eval(index, updates)
    torch_index = torch.tensor(np.array(index)).long()
    torch_updates = torch.tensor(np.array(updates))
    start = torch_updates.clone()
    x = mx.array(start.numpy())
    return time_libraries(
        lambda: s64.scatter_elements(x, index, updates, axis, "add"),
        {"PyTorch": [lambda: start.scatter_add(axis, torch_index, torch_updates)]},
    )


def atomic_add(slots: int) -> dict[str, Timing]:
    index = make_workload(Pattern("uniform", slots), UPDATES).index
    ids, zeros = np.array(index), mx.zeros(slots, mx.int64)
    return time_libraries(
        lambda: s64.atomic_add(zeros, index, 1)[1],
        {"Numba loop": [lambda: _fetch_and_add(slots, ids)]},
    )


def other_ops() -> Iterator[tuple[str, dict[str, Timing]]]:
    for axis in (0, 1):
        yield f"`scatter_elements`, 2,048 by 2,048, axis {axis}", scatter_elements(axis)
    for slots in (1, 2**8, 2**16, 2**24):
        yield f"`atomic_add` of 1, {Pattern('uniform', slots)}", atomic_add(slots)


def main() -> None:
    mx.set_default_device(mx.cpu)
    targets = Targets()
    segment_sum_and_bincount(targets)
    start_table("int64 add in ms", "Call", "Ours", "Peer", "Its time", "Peer / ours")
    for name, timings in other_ops():
        (_, ours), (peer, theirs) = timings.items()
        ratio = theirs.median_ms / ours.median_ms
        print_row(
            name,
            f"{ours.median_ms:.1f}",
            peer,
            f"{theirs.median_ms:.1f}",
            f"{ratio:.2f}",
        )
    targets.print()


if __name__ == "__main__":
    main()
