"""Faults in the GPU's sort."""

from . import Mutation

DIGITS = "kernels/block/digits.metal"
PLANNER = "mlx_scatter64/backend/metal/planner/algorithms/sort.cpp"
ROWS = "kernels/algorithms/sort_rows.metal"
SCAN = "kernels/block/scan.metal"
SORT = "kernels/algorithms/sort.metal"

SORT_MUTATIONS = [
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
        "list, 8 * kWordBytes",
        "list, 6 * kWordBytes",
    ),
    Mutation(
        "a sort that restarts at each word",
        PLANNER,
        "std::exchange(has_list, true)",
        "has_list",
    ),
    Mutation(
        "negative keys sorted last", ROWS, "uint(has_sign) << 31", "0u * uint(has_sign)"
    ),
    Mutation("a low word with a sign", ROWS, " && (word & last_in_column) == 0u", ""),
    Mutation(
        "a column's words in the wrong order", ROWS, "(word ^ last_in_column)", "word"
    ),
    Mutation(
        "few rows with ties reversed",
        ROWS,
        "return row < other;",
        "return row > other;",
    ),
    Mutation(
        "keys loaded in whole batches alone",
        ROWS,
        "  load_words<1>(entries, keys, word, has_list != 0u, items);\n",
        "",
    ),
]
