"""Faults that a change to the CPU backend could plausibly bring."""

from . import Mutation

ATOMIC = "mlx_scatter64/backend/cpu/scatter/atomic.cpp"
BANDS = "mlx_scatter64/backend/cpu/sums/bands.h"
ARG_EXTREMUM = "mlx_scatter64/backend/cpu/segments/arg_extremum.cpp"
FLAT = "mlx_scatter64/backend/cpu/scatter/flat.h"
GATHER = "mlx_scatter64/backend/cpu/gather/gather.cpp"
GATHER_LOOPS = "mlx_scatter64/backend/cpu/gather/gather_loops.h"
HISTOGRAM = "mlx_scatter64/backend/cpu/scatter/histogram.h"
INDICES = "mlx_scatter64/backend/cpu/indexing/indices.h"
JOB = "mlx_scatter64/backend/cpu/indexing/loop_nest.cpp"
ORDERED = "mlx_scatter64/backend/cpu/scatter/ordered.cpp"
RESOLVE = "mlx_scatter64/backend/cpu/indexing/resolve.cpp"
SCATTER = "mlx_scatter64/backend/cpu/scatter/task.cpp"
SPLIT = "mlx_scatter64/backend/cpu/indexing/split.cpp"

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
        "traits_of(task.reduction).merge",
        "task.reduction",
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
        "split || !can_scan",
        "split.has_value()",
    ),
    Mutation(
        "private copies that overlap",
        "mlx_scatter64/backend/cpu/indexing/private_copies.h",
        "(number - owned_from_) * pitch_",
        "(number - owned_from_) * pitch_ / 2",
    ),
    Mutation(
        "a merge that leaves out a remainder",
        "mlx_scatter64/backend/cpu/runtime/threads.h",
        "for (; begin < end; begin += most)",
        "for (; begin + most <= end; begin += most)",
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
        "earlier == kGroupSize ? part",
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
    Mutation("zeros that bid by their signs", ARG_EXTREMUM, "magnitude == 0 ? 0 :", ""),
    Mutation("a band of rows with gaps", BANDS, "nest.row().slot_stride == 1 && ", ""),
    Mutation("signed bytes counted as unsigned", HISTOGRAM, "int8_t(byte) :", "byte :"),
]
