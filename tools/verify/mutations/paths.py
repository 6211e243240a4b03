"""Faults in the ways that kernels find their updates and share them out."""

from . import Mutation

ADDRESSING = "mlx_scatter64/backend/metal/planner/scatter/builder.cpp"
SITE = "kernels/scatter/paths/site.metal"
COPY = "kernels/algorithms/copy.metal"
FLAT = "kernels/scatter/paths/flat.metal"
REDUCE = "kernels/scatter/launch/reduce.metal"
REDUCE_ROWS = "kernels/scatter/launch/reduce_rows.metal"
ROWS = "kernels/scatter/paths/rows.metal"
RUNS = "kernels/scatter/launch/runs.metal"
SAMPLE = "kernels/scatter/launch/sample.metal"
TABLE = "kernels/scatter/launch/private_table.metal"
TILING = "mlx_scatter64/backend/metal/planner/scatter/tiling.cpp"

PATH_MUTATIONS = [
    Mutation("no bounds check", SITE, "ulong(index) < ulong(axis.size)", "index >= 0"),
    Mutation("a bound that is one too high", SITE, "ulong(index) <", "ulong(index) <="),
    Mutation(
        "a huge uint64 index taken as negative",
        SITE,
        "long(bits) < 0 ? out_of_range_index() : long(bits)",
        "long(bits)",
    ),
    Mutation(
        "32-bit offsets for every size", ADDRESSING, "!fits_32_bits(layout)", "false"
    ),
    Mutation(
        "a flat path that never clips", ADDRESSING, " && layout.mode == Mode::Drop", ""
    ),
    Mutation(
        "a flat path for a strided index",
        ADDRESSING,
        "dim.index_strides[0] == 1 && ",
        "",
    ),
    Mutation(
        "a flat bound that is one too high",
        FLAT,
        "slot < path.size",
        "slot <= path.size",
    ),
    Mutation(
        "an unsigned index that wraps", FLAT, "!= 0 ? size : 0u", "!= 0 ? size : size"
    ),
    Mutation(
        "an int64 index cut to 32 bits",
        FLAT,
        "index >> 32 == 0u ? uint(index) : ~0u",
        "uint(index)",
    ),
    Mutation("flat updates taken as contiguous", FLAT, "at * path.update_stride", "at"),
    Mutation(
        "an idle lane that repeats the first update",
        FLAT,
        "site.is_kept && exists",
        "site.is_kept",
    ),
    Mutation(
        "a value read for a slot out of range",
        FLAT,
        "  site.slot = site.is_kept ? site.slot : 0;\n",
        "",
    ),
    Mutation(
        "a copy without its last words",
        COPY,
        "< count % kCopyPieceWords",
        "< count % 2u",
    ),
    Mutation(
        "a copy of words that are not aligned",
        "mlx_scatter64/backend/metal/planner/scatter/copy.cpp",
        "(input.nbytes() | input.offset()) % kWordBytes",
        "input.nbytes() % kWordBytes",
    ),
    Mutation("a lane past the last column", ROWS, "exists ? 1u << 31 : 0u", "1u << 31"),
    Mutation(
        "a repeated row that is taken once",
        REDUCE_ROWS,
        "(steps ^= 1u << step) != 0u",
        "false",
    ),
    Mutation(
        "a dropped row that is combined",
        REDUCE_ROWS,
        "waiting = ballot(path.own_row >= 0)",
        "waiting = ballot(path.own_row >= -1)",
    ),
    Mutation("rows that ignore their first column", ROWS, "int(layout.origin) + ", ""),
    Mutation(
        "a hot slot that one lane keeps",
        REDUCE,
        "    hot_value = Monoid::combine_lanes(hot_value);\n",
        "",
    ),
    Mutation(
        "a hot slot that every lane passes on",
        REDUCE,
        "if (lane == 0u)",
        "if (lane < 32u)",
    ),
    Mutation(
        "a last run that never ends", RUNS, "    park(parked, open, lane == 0u);\n", ""
    ),
    Mutation(
        "two runs parked in one lane",
        RUNS,
        "lane == closed",
        "lane == closed / 2u * 2u",
    ),
    Mutation(
        "more runs parked than there are lanes",
        RUNS,
        "metal::min(step + kSimdWidth, steps)",
        "steps",
    ),
    Mutation(
        "a scan past the end of a run",
        RUNS,
        "goes_on &= goes_on >> reach;",
        "goes_on = reach < 16u ? goes_on : 0u;",
    ),
    Mutation(
        "a shuffle that only some lanes reach",
        RUNS,
        "if (waiting != 0u && neighbor != 0u)",
        "if (own.slot >= 0 && neighbor != 0u)",
    ),
    Mutation(
        "a miss of the cache that is lost",
        TABLE,
        "entry), value);\n    } else {",
        "entry), value);\n    } else if (slot < 0) {",
    ),
    Mutation(
        "a free entry used without a claim",
        TABLE,
        "(Claims && owner == kNoSlot);",
        "owner == kNoSlot;",
    ),
    Mutation(
        "a claim given up at a spurious failure",
        TABLE,
        "while (Claims &&",
        "if (Claims &&",
    ),
    Mutation(
        "a replica that is never flushed",
        TABLE,
        "entry + table.replicas;",
        "entry + (table.replicas + 1u) / 2u;",
    ),
    Mutation(
        "no barrier after clearing threadgroup memory",
        TABLE,
        "  }\n  group_barrier();\n",
        "  }\n",
    ),
    Mutation(
        "no barrier before flushing threadgroup memory",
        TABLE,
        "Monoid;\n  group_barrier();\n",
        "Monoid;\n",
    ),
    Mutation(
        "votes read before all are in",
        SAMPLE,
        "votes);\n  }\n  group_barrier();\n",
        "votes);\n  }\n",
    ),
    Mutation(
        "no room for the samples",
        "mlx_scatter64/backend/metal/planner/scatter/strategy.cpp",
        "kCacheEntries + tuning::kThreads",
        "kCacheEntries",
    ),
]

TILING_MUTATIONS = [
    Mutation("a walk that ignores its origin", TILING, "layout.origin", "0"),
    Mutation(
        "index arrays that are all read as signed",
        TILING,
        "mx::issubdtype(axis.dtype, mx::signedinteger)",
        "true",
    ),
    Mutation(
        "a grid that leaves out the last outer tile",
        TILING,
        "tiles_to_cover(params.outer_size, 1 << params.outer_bits)",
        "std::max<int64_t>(params.outer_size >> params.outer_bits, 1)",
    ),
    Mutation(
        "a tile with more bits than a thread's number",
        TILING,
        "bits - middle_bits - params.inner_bits",
        "bits - middle_bits",
    ),
]

# These change no result, but leave one word hot.
CONTENTION_MUTATIONS = [
    Mutation("one entry for each slot", TABLE, "first ^ 1u", "first"),
    Mutation(
        "a sample of the first step alone",
        SAMPLE,
        "fraction * context.layout->steps >> 16",
        "fraction >> 16",
    ),
    Mutation(
        "repeats that go unnoticed",
        SAMPLE,
        "> threads / kSamplesPerRepeat",
        "> threads / 2u",
    ),
    Mutation(
        "a hot row that goes unnoticed",
        REDUCE_ROWS,
        "if (!rows_repeat(path))",
        "if (path.steps < 99u)",
    ),
]
