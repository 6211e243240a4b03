"""Faults in the sort of each backend."""

from . import Mutation

CPU = "mlx_scatter64/backend/cpu/keys/sort.cpp"
DIGITS = "kernels/block/digits.metal"
ENTRIES = "mlx_scatter64/backend/cpu/keys/sort_entries.h"
GRAPH = "mlx_scatter64/ops/sort.cpp"
KEY = "kernels/shared/sort_key.h"
PLANNER = "mlx_scatter64/backend/metal/planner/algorithms/sort.cpp"
ROWS = "kernels/algorithms/sort_rows.metal"
SCAN = "kernels/block/scan.metal"
SORT = "kernels/algorithms/sort.metal"

GPU_SORT_MUTATIONS = [
    Mutation("an unstable sort", DIGITS, "low_bits(peers, lane)", "peers >> lane >> 1"),
    Mutation(
        "a mask of lanes that is never cleared", DIGITS, "  store_word(mask, 0u);\n", ""
    ),
    Mutation(
        "a mask read before all lanes are in it",
        DIGITS,
        "lane);\n  simd_barrier();\n",
        "lane);\n",
    ),
    Mutation(
        "the first lane's peers taken from a mask",
        DIGITS,
        "matches_first ? first_peers : peers",
        "matches_first ? first_peers & peers : peers",
    ),
    Mutation(
        "ranks that restart in each SIMD group",
        DIGITS,
        "order.start + earlier.items[i]",
        "order.start",
    ),
    Mutation(
        "counts that restart every 32 tiles",
        SCAN,
        "before += metal::simd_sum(count);",
        "",
    ),
    Mutation(
        "a sum that takes in its own SIMD group",
        SCAN,
        "lane < simd_group",
        "lane <= simd_group",
    ),
    Mutation(
        "a short sort with ties in one place",
        SORT,
        "from_words(i, high_word(entries[i]))",
        "from_words(index, high_word(entries[i]))",
    ),
    Mutation(
        "a last tile that is not padded",
        SORT,
        "* kSimdWidth >= count",
        "* kSimdWidth > count",
    ),
    Mutation(
        "a sort that ends in the wrong list",
        SORT,
        "skipped % 2u != 0u ?",
        "skipped > 4u ?",
    ),
    Mutation(
        "a copy that is not made",
        SORT,
        "copy_entries(to, from, first);",
        "copy_entries(to, to, first);",
    ),
    Mutation(
        "digits skipped by the first tile alone",
        SORT,
        "differences |= counts[row + tile]",
        "differences |= counts[row]",
    ),
    Mutation(
        "digits skipped by each tile's own first key",
        SORT,
        "high_word(first_list[0])",
        "high_word(first_list[top])",
    ),
    Mutation(
        "a replica of the tallies left out",
        SORT,
        "i < kReplicas;",
        "i < kReplicas - 1u;",
    ),
    Mutation(
        "a tile that overwrites ranks in use",
        SORT,
        "order.start;\n  group_barrier();\n",
        "order.start;\n",
    ),
    Mutation(
        "an unsorted last digit",
        PLANNER,
        "tiles_to_cover(bits, kDigitBits)",
        "tiles_to_cover(bits - 1, kDigitBits)",
    ),
    Mutation(
        "a key's top bits left unsorted",
        PLANNER,
        "list, 8 * std::min",
        "list, 6 * std::min",
    ),
    Mutation(
        "a sort that restarts at each word", PLANNER, "params.has_list = true;", ""
    ),
    Mutation("a sort that restarts at each array", PLANNER, "n < last);", "false);"),
    Mutation(
        "a column's words in the wrong order",
        ROWS,
        "word.is_high != 0u",
        "word.is_high == 0u",
    ),
    Mutation("few rows with ties reversed", ROWS, "row, i < index)", "row, i > index)"),
    Mutation(
        "few rows that tie by their numbers", ROWS, "row, i < index)", "row, own < row)"
    ),
    Mutation(
        "few rows sorted by their first column alone",
        ROWS,
        "column < keys.columns;",
        "column < 1u;",
    ),
    Mutation(
        "many floats sorted as integers",
        ROWS,
        "entries, matrix_of<true>",
        "entries, matrix_of<false>",
    ),
    Mutation(
        "keys loaded in whole batches alone",
        ROWS,
        "  load_words<1>(entries, keys, word, has_list, items);\n",
        "",
    ),
]

CPU_SORT_MUTATIONS = [
    Mutation(
        "an int rounded in a list of floats",
        "python/src/lists.cpp",
        "std::abs(value) < 0x1p53",
        "std::abs(value) <= 0x1p53",
    ),
    Mutation(
        "negative keys sorted last",
        KEY,
        "encoding == Encoding::Signed ? sign : 0u",
        "0u",
    ),
    Mutation("integers that never descend", KEY, "flip ^ all_bits(bytes)", "flip"),
    Mutation("-0 sorted before +0", KEY, "zero - magnitude", "zero - magnitude - 1u"),
    Mutation(
        "an infinity sorted as NaN",
        KEY,
        "magnitude > infinity",
        "magnitude >= infinity",
    ),
    Mutation("a NaN that ties with infinity", KEY, " | infinity >> 1", ""),
    Mutation(
        "a matrix with the direction of its first column",
        GRAPH,
        "a.dtype(), directions[column])",
        "a.dtype(), directions[0])",
    ),
    Mutation(
        "items of a batch that share a number",
        GRAPH,
        "*items <= 1 << 8",
        "*items <= 1 << 9",
    ),
    Mutation(
        "a descent between two threads' pieces missed",
        ENTRIES,
        "std::max(at - 1, places.begin)",
        "at",
    ),
    Mutation(
        "ties reversed with a descending column",
        ENTRIES,
        "key < std::exchange",
        "(key <= last && at > places.begin) + 0 * std::exchange",
    ),
    Mutation(
        "a column cut short and taken as whole",
        ENTRIES,
        "return kept == width;",
        "return true;",
    ),
    Mutation(
        "a sorted column that hides the later ones",
        CPU,
        " && is_last) {",
        " && (is_last || true)) {",
    ),
    Mutation(
        "tied rows split between two parts",
        CPU,
        "!has_whole_keys(part) && end < part.end",
        "false",
    ),
    Mutation(
        "a prefix taken for the whole key",
        CPU,
        "digit.is_last && has_whole_keys(part)",
        "digit.is_last",
    ),
    Mutation(
        "an insertion sort that moves by one place",
        CPU,
        "if (entry < second) {",
        "if (false) {",
    ),
    Mutation(
        "a part written at the start of the result",
        CPU,
        "whole.order + part.begin",
        "whole.order",
    ),
    Mutation(
        "listed rows cut to the bits of their count",
        CPU,
        "is_listed ? order[count - 1] : count - 1",
        "count - 1",
    ),
]
