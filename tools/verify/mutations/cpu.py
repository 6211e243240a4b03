"""Faults that a change to the CPU backend could plausibly bring."""

from . import Mutation

ATOMIC = "mlx_scatter64/backend/cpu/atomic.cpp"
BANDS = "mlx_scatter64/backend/cpu/bands.h"
BIDS = "mlx_scatter64/backend/cpu/arg_extremum.cpp"
FLAT = "mlx_scatter64/backend/cpu/flat.h"
GATHER = "mlx_scatter64/backend/cpu/gather.cpp"
GATHER_LOOPS = "mlx_scatter64/backend/cpu/gather_loops.h"
HISTOGRAM = "mlx_scatter64/backend/cpu/histogram.cpp"
INDICES = "mlx_scatter64/backend/cpu/indices.h"
JOB = "mlx_scatter64/backend/cpu/job.cpp"
ORDERED = "mlx_scatter64/backend/cpu/ordered.cpp"
RESOLVE = "mlx_scatter64/backend/cpu/resolve.cpp"
SCATTER = "mlx_scatter64/backend/cpu/scatter.cpp"
SPLIT = "mlx_scatter64/backend/cpu/split.cpp"

CPU_MUTATIONS = [
    Mutation(
        "a group taken for one slot by its ends",
        FLAT,
        "differences |= indices[i] ^ first;",
        "",
    ),
    Mutation(
        "unsigned indices that count from the end",
        FLAT,
        "line.is_signed ? loop(",
        "true ? loop(",
    ),
    Mutation(
        "a low index clipped to the far end",
        INDICES,
        "index > 0 ? size - 1 : 0",
        "size - 1",
    ),
    Mutation(
        "private differences that are subtracted again",
        SCATTER,
        "traits_of(reduction).merge",
        "reduction",
    ),
    Mutation(
        "a piece that starts at the first step",
        JOB,
        "piece.start_.advance(dim, begin);",
        "",
    ),
    Mutation(
        "pieces that leave out a remainder",
        JOB,
        "dim.size * (number + 1) / count - begin",
        "dim.size / count",
    ),
    Mutation(
        "a dropped update that a later axis brings back",
        RESOLVE,
        "slots[i] == kDropped ? kDropped : slots[i] + offset",
        "std::max<int64_t>(slots[i], 0) + offset",
    ),
    Mutation("the last targets left unvisited", JOB, "  queue.flush();\n", ""),
    Mutation("ranges that overlap", SPLIT, "ranges.back().end = boundary;", ""),
    Mutation(
        "atomics split along an inner dimension",
        SPLIT,
        "split->dimension = outermost - dims.begin();",
        "",
    ),
    Mutation(
        "a compare-and-swap that is split like an exchange",
        SPLIT,
        "split || spec.is_compare_and_swap() ?",
        "split ?",
    ),
    Mutation(
        "private copies that overlap",
        SCATTER,
        "(thread - 1) * pitch;",
        "(thread - 1) * pitch / 2;",
    ),
    Mutation(
        "a merge that leaves out a remainder",
        SCATTER,
        "size_ * (piece + 1) / pieces - begin",
        "size_ / pieces",
    ),
    Mutation(
        "a piece of atomics that starts from its own total",
        ATOMIC,
        "slots[slot] = start;",
        "",
    ),
    Mutation(
        "a group that begins with the last one's total",
        ORDERED,
        "begins ? part",
        "rank == kGroupSize ? part",
    ),
    Mutation(
        "a strided row gathered as if adjacent",
        GATHER_LOOPS,
        "(stride != 1)",
        "(stride < 1)",
    ),
    Mutation(
        "an index one past the end, resolved as in range",
        RESOLVE,
        "last = size - 1",
        "last = size",
    ),
    Mutation("a short row past the end", FLAT, "[step] < size", "[step] <= size"),
    Mutation("short rows from one source", GATHER_LOOPS, "sources[i] +", "*sources +"),
    Mutation("a dropped update that ties", GATHER, "width, false)", "0, false)"),
    Mutation("zeros that bid by their signs", BIDS, "magnitude == 0 ? 0 :", ""),
    Mutation("a band of rows with gaps", BANDS, "job.row().slot_stride == 1 && ", ""),
    Mutation("signed bytes counted as unsigned", HISTOGRAM, "int8_t(byte) :", "byte :"),
]
