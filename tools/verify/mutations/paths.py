"""Faults in the ways that kernels find their updates and share them out."""

from . import Mutation

ADDRESSING = "mlx_scatter64/backend/metal/planner/scatter/builder.cpp"
SITE = "kernels/scatter/paths/site.metal"
BATCH = "kernels/core/batch.metal"
COPY = "kernels/algorithms/copy.metal"
COPY_PLANNER = "mlx_scatter64/backend/metal/planner/scatter/copy.cpp"
FLAT = "kernels/scatter/paths/flat.metal"
REDUCE = "kernels/scatter/launch/reduce.metal"
REDUCE_ROWS = "kernels/scatter/launch/reduce_rows.metal"
ROWS = "kernels/scatter/paths/rows.metal"
RUNS = "kernels/scatter/launch/runs.metal"
SAMPLE = "kernels/scatter/launch/sample.metal"
TABLE = "kernels/scatter/launch/private_table.metal"
TILING = "mlx_scatter64/backend/metal/planner/scatter/tiling.cpp"

PATH_MUTATIONS = [
    Mutation(
        "no bounds check", SITE, "index < size ? index : Offset(axis.if_above)", "index"
    ),
    Mutation("a bound that is one too high", SITE, "index < size ?", "index <= size ?"),
    Mutation(
        "a huge uint64 index taken as negative",
        SITE,
        "value < 0 && !is_signed ? most : fitted",
        "fitted",
    ),
    Mutation(
        "an index that wraps into 32 bits", SITE, "Offset(value) == value ?", "true ?"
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
        "layout.dims[0].index_strides[0] == 1 &&",
        "",
    ),
    Mutation(
        "a flat bound that is one too high",
        FLAT,
        "index < path.size,",
        "index <= path.size,",
    ),
    Mutation(
        "an unsigned index that wraps",
        TILING,
        "axis.index_is_signed ? axis.size : 0",
        "axis.size",
    ),
    Mutation(
        "an int64 index cut to 32 bits",
        FLAT,
        "index >> 32 == 0u ? uint(index) : ~0u",
        "uint(index)",
    ),
    Mutation(
        "flat updates taken as contiguous",
        FLAT,
        " || path.layout->middle.update_stride == 1",
        " || true",
    ),
    Mutation(
        "a batch that runs past the end",
        FLAT,
        "(count - 1u) * path.stride <",
        "count / 2u * path.stride <",
    ),
    Mutation(
        "a batch of indices taken for slots in a slice",
        TILING,
        "params.origin == 0 && ",
        "",
    ),
    Mutation(
        "a batch of 64-bit values in the wrong order",
        BATCH,
        "uint2(b.z, b.w)",
        "uint2(b.x, b.y)",
    ),
    Mutation(
        "spare threads that take a short row too",
        FLAT,
        "rank < layout.rows_per_step ? end : 0u",
        "end",
    ),
    Mutation(
        "a short row's number rounded down",
        TILING,
        "tiles_to_cover(1 << kPerColumnBits, width)",
        "(1 << kPerColumnBits) / width",
    ),
    Mutation(
        "a value read for a slot out of range",
        "kernels/scatter/gather.metal",
        "site.is_kept ? site.slot : site.update",
        "site.slot",
    ),
    Mutation(
        "a copy without its last words", COPY, "= from[word];", "= 0u * from[word];"
    ),
    Mutation(
        "a copy of whole batches alone",
        COPY,
        "  copy_pieces<1>(to, from, pieces);\n",
        "",
    ),
    Mutation(
        "a fill of whole batches alone", COPY, "    pieces[at.first] = piece;\n", ""
    ),
    Mutation(
        "a fill that repeats the low word",
        COPY,
        "uint4(low, high, low, high)",
        "uint4(low, high, low, low)",
    ),
    Mutation(
        "a fill whose last words are swapped",
        COPY,
        "word % 2u == 0u ? low",
        "word % 2u != 0u ? low",
    ),
    Mutation("a fill of every other 16-bit element", COPY, "0x10001u", "1u"),
    Mutation(
        "a copy of words that are not aligned",
        COPY_PLANNER,
        "input.offset() % kWordBytes == 0 &&",
        "",
    ),
    Mutation("a lane past the last column", ROWS, "exists ? 1u << 31 : 0u", "1u << 31"),
    Mutation(
        "a repeated row that is taken once",
        REDUCE_ROWS,
        "(same ^= 1u << step) != 0u",
        "false",
    ),
    Mutation(
        "an odd number of rows that is folded", ROWS, " && path.steps % 2u == 0u", ""
    ),
    Mutation(
        "a fold of too many columns",
        ROWS,
        "left <= kFoldedWidth",
        "left <= kFoldedWidth + 1u",
    ),
    Mutation(
        "a fold whose halves take the same rows", ROWS, "path.steps + step);", "step);"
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
        "Monoid::combine_lanes(all.hot_value)",
        "all.hot_value",
    ),
    Mutation(
        "a hot slot that every lane passes on",
        REDUCE,
        "if (lane == 0u)",
        "if (lane < 32u)",
    ),
    Mutation(
        "a miss of the cache that is lost",
        TABLE,
        "entry), value);\n    } else {",
        "entry), value);\n    } else if (slot < 0) {",
    ),
    Mutation(
        "a claimed cell that is not cleared",
        TABLE,
        "slot);\n  PrivateCell<Action>::reset(private_cell<Action>(table, entry));",
        "slot);",
    ),
    Mutation(
        "a cache entry that two threads flush",
        TABLE,
        "metal::atomic_exchange_explicit(\n"
        "      table.keys + entry, uint(kNoSlot), RELAXED)",
        "load_word(table.keys + entry)",
    ),
    Mutation(
        "a second cache entry that is never flushed",
        SAMPLE,
        "entry = second, sample.slot",
        "second, sample.slot",
    ),
    Mutation(
        "a sample's keys left in the cache",
        SAMPLE,
        "    fill_entries(table.keys, kNoSlot, context);\n",
        "",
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
        "vote);\n  }\n  group_barrier();\n",
        "vote);\n  }\n",
    ),
    Mutation(
        "no room for the samples",
        "mlx_scatter64/backend/metal/planner/scatter/strategy.cpp",
        "private_words(pass.kernel.id), entries)",
        "private_words(pass.kernel.id), cells)",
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
        "kScoreForTable = 44",
        "kScoreForTable = 44000",
    ),
    Mutation(
        "a hot row that goes unnoticed",
        REDUCE_ROWS,
        "!rows_repeat(path, context.layout->steps)",
        "path.steps < 99u",
    ),
]

RUN_MUTATIONS = [
    Mutation(
        "a last run that never ends",
        RUNS,
        "neighbor == 0u || merge",
        "neighbor != 0u && merge",
    ),
    Mutation(
        "a run that forgets its earlier updates",
        RUNS,
        "combine(run.value, value)",
        "combine(Monoid::identity(), value)",
    ),
    Mutation(
        "a run committed to the next one's slot",
        RUNS,
        "(run.arrays, run.slot, run.value)",
        "(run.arrays, site.slot, run.value)",
    ),
    Mutation(
        "a scan past the end of a run",
        RUNS,
        "goes_on &= goes_on >> reach;",
        "goes_on = reach < 16u ? goes_on : 0u;",
    ),
    Mutation(
        "a run that goes on past the last lane",
        RUNS,
        " && lane + neighbor < kSimdWidth",
        "",
    ),
    Mutation(
        "runs of short rows merged with the wrong column",
        RUNS,
        "goes_on << neighbor",
        "goes_on << 1",
    ),
    Mutation(
        "one run that every lane commits",
        RUNS,
        "return lane == 0u;",
        "return lane < 2u;",
    ),
    Mutation(
        "stretches that overlap",
        FLAT,
        "is_interleaved ? top + tile_size : at + layout.steps",
        "top + tile_size",
    ),
]
