"""Faults in `group`, `lookup` and `nonzero`."""

from . import Mutation

COLUMNS = "python/mlx_scatter64/_ops/key_columns.py"
CPU_GROUPS = "mlx_scatter64/backend/cpu/keys/keys.cpp"
CPU_KEYS = "mlx_scatter64/backend/cpu/keys/key_list.h"
CPU_MARKS = "mlx_scatter64/backend/cpu/keys/bitmap.h"
CPU_TABLE = "mlx_scatter64/backend/cpu/keys/key_table.h"
GRAPH = "mlx_scatter64/ops/keys.cpp"
MARKS = "kernels/block/bitmap.metal"
OPS = "python/mlx_scatter64/_ops/keys.py"
PLANNER = "mlx_scatter64/backend/metal/planner/algorithms/keys.cpp"
TABLE = "kernels/algorithms/key_table.metal"

GPU_KEY_MUTATIONS = [
    Mutation(
        "an entry kept by a later row", TABLE, "if (own < seen) {", "if (own == seen) {"
    ),
    Mutation(
        "an entry lowered by a store",
        TABLE,
        "metal::atomic_fetch_min_explicit(entry, own, RELAXED);",
        "store_word(entry, own);",
    ),
    Mutation(
        "an entry claimed by a store",
        TABLE,
        "!compare_exchange(entry, seen, own)",
        "(store_word(entry, own), false)",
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
        "uint hash = params.seed;",
        "uint hash = ~params.seed;",
    ),
    Mutation(
        "a hash of the low word alone", TABLE, "sizeof(T) == 8 ?", "sizeof(T) == 0 ?"
    ),
    Mutation(
        "a sample that a periodic key escapes",
        TABLE,
        "| hash_key(i) >> (32u - bits)",
        "",
    ),
    Mutation(
        "no sample of the keys", PLANNER, "rows >= tuning::kSampledRows", "rows < 0"
    ),
    Mutation(
        "a tag left in a found row", TABLE, "~0u : seen ^ probe.tag", "~0u : seen"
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
        "          held < row ||",
        "          is_row(held) ||",
    ),
    Mutation("a displaced row forgotten", CPU_TABLE, "displaced.push_back(held);", ""),
    Mutation(
        "a tag taken for the key in an insert",
        CPU_TABLE,
        "held > row || !probe.keys.has_key(held, block.at(i))",
        "held > row",
    ),
    Mutation(
        "a search that ends at another key", CPU_TABLE, "is_hit + is_miss == 0", "false"
    ),
    Mutation(
        "a full small table kept",
        CPU_TABLE,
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
        "keys sorted by their first column alone",
        CPU_GROUPS,
        "i < keys.columns;",
        "i < 1;",
    ),
    Mutation(
        "sorted runs left unmerged",
        CPU_GROUPS,
        "runs < threads;",
        "2 * runs <= threads;",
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
        OPS,
        "for mask in never_found:",
        "for mask in []:",
    ),
    Mutation(
        "a uint64 column sorted as signed",
        COLUMNS,
        "filled((), 2**63,",
        "filled((), 0,",
    ),
]
