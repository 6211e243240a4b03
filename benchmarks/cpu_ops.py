"""Time `segment_sum`, `bincount` and their kin on the CPU, beside the peers."""

from collections.abc import Callable, Iterator
from statistics import geometric_mean
from typing import Any

import jax
import mlx.core as mx
import numba
import numpy as np
import torch
from peers import PAUSE_SECONDS, PEERS, best_peer_over_ours, in_jax
from report import Targets, print_row, start_table

import mlx_scatter64 as s64
from mlx_scatter64._cli.bench.contenders import OURS
from mlx_scatter64._cli.bench.timing import Contender, Timing, time_together
from mlx_scatter64._cli.bench.workloads import (
    PATTERNS,
    Pattern,
    Workload,
    make_workload,
    power,
)

UPDATES = 2**22
ROUNDS = 11

# Each library's ways to do a job. The first of the first library is the right answer.
Calls = dict[str, list[Callable[[], Any]]]


def timed(ours: Callable[[], mx.array], peers: Calls) -> dict[str, Timing]:
    """A library's time is that of its fastest call."""
    wanted = np.asarray(next(iter(peers.values()))[0]())

    def evaluated() -> mx.array:
        mx.eval(result := ours())
        return result

    def is_right(result: Any) -> bool:
        return bool(np.array_equal(result, wanted))

    calls = {OURS: [evaluated], **peers}
    contenders = [
        Contender(f"{name} {number}", call, is_right)
        for name in calls
        for number, call in enumerate(calls[name])
    ]
    timings = time_together(contenders, ROUNDS, PAUSE_SECONDS)
    return {
        name: min(timings[f"{name} {number}"] for number in range(len(calls[name])))
        for name in calls
    }


def add_at(shape: tuple[int, ...], ids: Any, data: Any) -> Any:
    result = np.zeros(shape, data.dtype)
    np.add.at(result, ids, data)
    return result


def segment_sum(work: Workload) -> dict[str, Timing]:
    ids, data, shape = np.array(work.index), np.array(work.updates), work.x.shape
    own_ids, own_data = torch.tensor(ids), torch.tensor(data)
    wide = own_ids.long().reshape(-1, *[1] * (data.ndim - 1)).expand_as(own_data)
    return timed(
        lambda: s64.segment_sum(work.updates, work.index, shape[0]),
        {
            "NumPy": [lambda: add_at(shape, ids, data)],
            "PyTorch": [
                lambda: own_data.new_zeros(shape).index_add_(0, own_ids, own_data),
                lambda: own_data.new_zeros(shape).scatter_add_(0, wide, own_data),
            ],
            "JAX": [
                in_jax(lambda d, i: jax.ops.segment_sum(d, i, shape[0]), data, ids)
            ],
        },
    )


def bincount(work: Workload, *, finds_length: bool) -> dict[str, Timing]:
    """JAX, and the scatters that stand in for a count, are always told the length."""
    ids = np.array(work.index)
    size = int(ids.max()) + 1
    own, wide_ids = torch.tensor(ids), ids.astype(np.int64)
    wide = torch.tensor(wide_ids)
    ones = wide.new_ones(1).expand_as(wide)
    return timed(
        lambda: s64.bincount(work.index, length=None if finds_length else size),
        {
            "NumPy": [lambda: np.bincount(ids), lambda: np.bincount(wide_ids)],
            "PyTorch": [
                lambda: torch.bincount(own),
                lambda: wide.new_zeros(size).scatter_add_(0, wide, ones),
            ],
            "JAX": [in_jax(lambda i: jax.numpy.bincount(i, length=size), ids)],
        },
    )


def rows(targets: Targets) -> None:
    jobs: dict[str, Callable[[Pattern], dict[str, Timing]]] = {
        "`segment_sum`, int64": lambda p: segment_sum(make_workload(p, UPDATES)),
        "`segment_sum`, float32": lambda p: segment_sum(
            make_workload(p, UPDATES, dtype=mx.float32)
        ),
        "`bincount`": lambda p: bincount(make_workload(p, UPDATES), finds_length=True),
        "`bincount` with a `length`": lambda p: bincount(
            make_workload(p, UPDATES), finds_length=False
        ),
    }
    start_table(
        f"{power(UPDATES)} updates: best of {', '.join(PEERS)} / ours (ours in ms)",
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
    counts, found = np.zeros(size, np.int64), np.empty(ids.size, np.int64)
    for i in range(ids.size):
        found[i] = counts[ids[i]]
        counts[ids[i]] += 1
    return found


def elements(axis: int) -> dict[str, Timing]:
    work = make_workload(Pattern("uniform", 2**11), UPDATES)
    index, updates = (a.reshape(2**11, -1) for a in (work.index, work.updates))
    mx.eval(index, updates)
    wide, own = torch.tensor(np.array(index)).long(), torch.tensor(np.array(updates))
    start = own.clone()
    x = mx.array(start.numpy())
    return timed(
        lambda: s64.scatter_elements(x, index, updates, axis, "add"),
        {"PyTorch": [lambda: start.scatter_add(axis, wide, own)]},
    )


def ranks(slots: int) -> dict[str, Timing]:
    index = make_workload(Pattern("uniform", slots), UPDATES).index
    ids, zeros = np.array(index), mx.zeros(slots, mx.int64)
    return timed(
        lambda: s64.atomic_add(zeros, index, 1)[1],
        {"Numba loop": [lambda: _fetch_and_add(slots, ids)]},
    )


def others() -> Iterator[tuple[str, dict[str, Timing]]]:
    for axis in (0, 1):
        yield f"`scatter_elements`, 2,048 by 2,048, axis {axis}", elements(axis)
    for slots in (1, 2**8, 2**16, 2**24):
        yield f"`atomic_add` of 1, {Pattern('uniform', slots)}", ranks(slots)


def main() -> None:
    mx.set_default_device(mx.cpu)
    targets = Targets()
    rows(targets)
    start_table("int64 add in ms", "Call", "Ours", "Peer", "Its time", "Peer / ours")
    for name, timings in others():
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
