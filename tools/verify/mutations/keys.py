"""Faults in `group`, `lookup` and `nonzero`."""

from . import Mutation

COLUMNS = "python/mlx_scatter64/_ops/key_columns.py"
CPU_GROUPS = "mlx_scatter64/backend/cpu/keys/keys.cpp"
CPU_KEYS = "mlx_scatter64/backend/cpu/keys/key_list.h"
CPU_MARKS = "mlx_scatter64/backend/cpu/keys/bitmap.h"
CPU_ROWS = "mlx_scatter64/backend/cpu/keys/first_rows.h"
CPU_TABLE = "mlx_scatter64/backend/cpu/keys/key_table.h"
GRAPH = "mlx_scatter64/ops/keys.cpp"
MARKS = "kernels/block/bitmap.metal"
MATCHES = "kernels/algorithms/matches.metal"
PLANNER = "mlx_scatter64/backend/metal/planner/algorithms/key_table.cpp"
TABLE = "kernels/algorithms/key_table.metal"

GPU_KEY_MUTATIONS = [
    Mutation(
        "an entry kept by a later row", TABLE, "if (own > seen) {", "if (own == seen) {"
    ),
    Mutation(
        "an entry lowered by a store",
        TABLE,
        "metal::atomic_fetch_max_explicit(entry, own, RELAXED);",
        "store_word(entry, own);",
    ),
    Mutation(
        "an entry claimed by a store",
        TABLE,
        "!compare_exchange(entry, seen, value)",
        "(store_word(entry, value), false)",
    ),
    Mutation(
        "a spurious failure taken for a claim",
        TABLE,
        "while (seen == kEmptyEntry && !comp",
        "if (seen == kEmptyEntry && !comp",
    ),
    Mutation(
        "a search that runs off the table",
        TABLE,
        "low_bits(probe.entry + 1u, params.bits)",
        "probe.entry + 1u + 0u * params.bits",
    ),
    Mutation(
        "keys compared by their low words",
        TABLE,
        "return a == b;",
        "return uint(a) == uint(b);",
    ),
    Mutation(
        "wide keys compared by their last words",
        TABLE,
        "differences |= a[i]",
        "differences = a[i]",
    ),
    Mutation(
        "a sample with another hash",
        TABLE,
        "uint hash = seed;",
        "uint hash = ~seed;",
    ),
    Mutation(
        "a hash of the low word alone", TABLE, "sizeof(T) == 8 ?", "sizeof(T) == 0 ?"
    ),
    Mutation(
        "a sample that a periodic key escapes",
        TABLE,
        "| hash_key(sample) >> (32u - bits)",
        "",
    ),
    Mutation(
        "no sample of the keys", PLANNER, "rows >= tuning::kSampledRows", "rows < 0"
    ),
    Mutation(
        "a tag left in a found row",
        TABLE,
        "kNoRow : seen ^ probe.tag",
        "kNoRow : ~seen",
    ),
    Mutation(
        "a match raised by a store",
        MATCHES,
        "metal::atomic_fetch_max_explicit(matches + found.next, ~row, RELAXED);",
        "store_word(matches + found.next, ~row);",
    ),
    Mutation(
        "a match that every row writes",
        MATCHES,
        " && ~row > load_word(matches + found.next)",
        "",
    ),
    Mutation("a miss taken for a match", MATCHES, "found.row != kNoRow && ", ""),
    Mutation(
        "a lookup that always inserts its keys",
        "mlx_scatter64/backend/common/key_table.h",
        "kMargin <= keys",
        "kMargin <= -keys",
    ),
    Mutation(
        "marks past the end",
        MARKS,
        "first + i < params.length",
        "first + i <= params.length",
    ),
    Mutation(
        "a list that overflows",
        "kernels/algorithms/nonzero.metal",
        "place < sink.size",
        "place <= sink.size",
    ),
    Mutation(
        "gaps in the padding",
        MARKS,
        "list_params.simd_groups * kSimdWidth",
        "list_params.simd_groups * kSimdWidth + 1u",
    ),
]

CPU_KEY_MUTATIONS = [
    Mutation(
        "a row that never displaces a later one",
        CPU_TABLE,
        "(held < row ||",
        "(is_row(held) ||",
    ),
    Mutation("a displaced row forgotten", CPU_ROWS, "displaced.push_back(held);", ""),
    Mutation(
        "a tag taken for the key in an insert",
        CPU_ROWS,
        "held > row || !probe.keys.has_key(held, block.at(i))",
        "held > row",
    ),
    Mutation(
        "a search that ends at another key", CPU_TABLE, "is_hit + is_miss == 0", "false"
    ),
    Mutation(
        "a full small table kept",
        CPU_ROWS,
        "return key_count_ <= most_keys;",
        "return true;",
    ),
    Mutation(
        "a displaced row left without a number",
        CPU_GROUPS,
        "numbers[row] = numbers[ids[row]];",
        "numbers[row] = 0;",
    ),
    Mutation(
        "a query matched by its last row",
        CPU_GROUPS,
        "while (first + i < seen &&",
        "while (first + i != seen &&",
    ),
    Mutation(
        "a lookup in a table that gave up",
        CPU_GROUPS,
        "table.is_complete()",
        "keys.rows < 1 << 20 ? table.is_complete() : true",
    ),
    Mutation("a key's last word left out", CPU_KEYS, "size() % 8 != 0", "size() == 4"),
    Mutation(
        "marks listed past the size",
        CPU_MARKS,
        "chunk != 0 && next < end",
        "chunk != 0",
    ),
    Mutation(
        "-0 taken for nonzero",
        "mlx_scatter64/ops/nonzero.cpp",
        "is_float(encoding) ? ~signs :",
        "signs == 1 ? 0 :",
    ),
    Mutation(
        "ids that run on through a batch",
        GRAPH,
        "ids = mx::subtract(ids, starts, s);",
        "",
    ),
    Mutation(
        "a batch's misses below -1", GRAPH, "mx::maximum(own, mx::array(-1), s)", "own"
    ),
    Mutation(
        "uint64 equal to a negative query",
        COLUMNS,
        "for mask in never_found:",
        "for mask in []:",
    ),
    Mutation(
        "a key missed only if all its columns are",
        COLUMNS,
        "mx.any(mask",
        "mx.all(mask",
    ),
    Mutation(
        "a list of columns taken for rows",
        COLUMNS,
        "isinstance(value, list) and value",
        "False and value",
    ),
    Mutation(
        "a matrix checked by its first dtype alone",
        "python/mlx_scatter64/_ops/key_table.py",
        " and len(set(dtypes)) == 1",
        "",
    ),
    Mutation(
        "a uint64 column sorted as signed",
        COLUMNS,
        "filled((), 2**63,",
        "filled((), 0,",
    ),
]
