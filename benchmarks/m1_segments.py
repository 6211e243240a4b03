"""Count the M1 instructions of segment ops on rows, and of softmaxes.

Run with `python -m metalsim --m1`. A count includes making the `Segments`.
"""

import sys
from typing import Any, NamedTuple

import mlx.core as mx
import numpy as np
from graph_workloads import draw_targets
from report import Targets, print_row, start_table

import metalsim
import mlx_scatter64 as s64
from mlx_scatter64._cli.bench.workloads import format_count

SIZES = (2**18, 2**20)
WIDTHS = (32, 50, 100, 128)
# The average number of rows in a segment.
DEGREE = 16


class Call(NamedTuple):
    op: str
    elements: int
    width: int
    by_offsets: bool
    is_fused: bool = False
    degrees: str = "uniform"
    dtype: str = "float32"
    # Of the ids, the offsets and the indices.
    integers: str = "int32"
    # The most instructions for each element, and the most dispatches.
    limits: tuple[int, int] | None = None

    def __str__(self) -> str:
        rows = f"rows of {self.width}" if self.width > 1 else "elements"
        return (
            f"`{self.op}`{', fused' * self.is_fused}, {self.dtype} {rows} by "
            f"{'offsets' if self.by_offsets else 'unsorted ids'}, {self.degrees}, "
            f"{format_count(self.elements)}{', int64 ids' * (self.integers == 'int64')}"
        )


def on_rows(by_offsets: bool, is_fused: bool, limits: tuple[int, int]) -> list[Call]:
    return [
        Call("sum", size, width, by_offsets, is_fused, integers=name, limits=limits)
        for size in SIZES
        for width, name in [*((w, "int32") for w in WIDTHS), (WIDTHS[0], "int64")]
    ]


CALLS = [
    *on_rows(True, False, (8, 3)),
    *on_rows(False, False, (14, 10)),
    *on_rows(True, True, (10, 3)),
    *on_rows(False, True, (16, 10)),
    *(
        Call("softmax", size, 1, False, integers=name, limits=(150, 6))
        for size in SIZES
        for name in ("int32", "int64")
    ),
    *(Call("softmax", n, 1, True, degrees="equal", limits=(115, 3)) for n in SIZES),
    *(
        Call(op, SIZES[1], width, True, op == "sum", degrees)
        for op, width in [("sum", 64), ("softmax", 1)]
        for degrees in ("power-law", "one segment")
    ),
    Call("sum", SIZES[0], 1, True),
    *(Call(op, SIZES[0], 64, True, True) for op in ("mean", "max")),
    *(Call("sum", SIZES[0], 64, True, True, dtype=t) for t in ("float16", "int64")),
]


def with_numpy(op: str, entries: Any, ids: Any, count: int) -> Any:
    def reduce(ufunc: Any, start: float, values: Any) -> Any:
        ufunc.at(result := np.full((count, values.shape[1]), start), ids, values)
        return result

    if op == "max":
        return reduce(np.maximum, -np.inf, entries)
    if op == "softmax":
        return np.exp(entries) / reduce(np.add, 0.0, np.exp(entries))[ids]
    counts = np.bincount(ids, minlength=count).clip(1)[:, None] if op == "mean" else 1
    return reduce(np.add, 0.0, entries) / counts


def count(call: Call) -> metalsim.Counters:
    rng, size = np.random.default_rng(0), call.elements // call.width
    segments = size // DEGREE
    ids = draw_targets(rng, call.degrees, size, segments)
    ids = np.sort(ids) if call.by_offsets else ids
    offsets = np.searchsorted(ids, np.arange(segments + 1))
    entries = rng.integers(-3, 4, (segments if call.is_fused else size, call.width))
    data, keywords = mx.array(entries.astype(call.dtype)), dict[str, Any]()
    if call.is_fused:
        indices, weights = rng.integers(segments, size=size), rng.integers(3, size=size)
        entries = entries[indices] * weights[:, None]
        keywords["indices"] = mx.array(indices.astype(call.integers))
        keywords["weights"] = mx.array(weights.astype(call.dtype))
    given = mx.array((offsets if call.by_offsets else ids).astype(call.integers))
    with metalsim.counters() as counters:
        by = s64.Segments.from_offsets(given) if call.by_offsets else given
        result = getattr(s64, f"segment_{call.op}")(data, by, segments, **keywords)
        mx.eval(result)
    wanted = with_numpy(call.op, entries.astype(float), ids, segments)
    np.testing.assert_allclose(result, wanted, 1e-4)
    return counters


def main() -> None:
    targets = Targets()
    start_table(
        f"Segments have {DEGREE} rows on average. The first three figures are per "
        f"element; Mesa {metalsim.mesa_version()}",
        *("Call", "Instructions", "Cache lines", "Device bytes", "Serial waits"),
        *("Spills", "Dispatches"),
    )
    for call in CALLS:
        if not all(word in str(call) for word in sys.argv[1:]):
            continue
        c = count(call)
        spills = sum(p.spills for p in metalsim.take_m1_profile().values())
        each, dispatches = c.instructions / call.elements, c.dispatches + c.mlx_ops
        print_row(
            *(call, f"{each:.1f}", f"{c.cache_lines / call.elements:.3f}"),
            *(f"{c.device_bytes / call.elements:.1f}", c.memory_waits),
            *(spills, dispatches),
        )
        if call.limits:
            targets.at_most(f"{call}: instructions", each, call.limits[0])
            targets.at_most(f"{call}: dispatches", dispatches, call.limits[1])
    targets.print()


if __name__ == "__main__":
    main()
