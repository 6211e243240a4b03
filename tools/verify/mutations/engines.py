"""Faults that a change to the shaders or the encoder could plausibly bring."""

from . import Mutation

ENCODER = "mlx_scatter64/backend/metal/encoder.cpp"
LAYOUT = "mlx_scatter64/backend/common/layout.cpp"
PLANNER = "mlx_scatter64/backend/metal/planner/scatter/scatter.cpp"
ORDERED_PLANNER = "mlx_scatter64/backend/metal/planner/scatter/ordered.cpp"
STRATEGY = "mlx_scatter64/backend/metal/planner/scatter/strategy.cpp"
MOVE = "kernels/scatter/move.metal"
ELEMENTS = "kernels/core/elements.metal"
FLOAT_PRODUCT = "kernels/core/float_product.metal"
FIXED_ORDER = "kernels/shared/fixed_order.h"
RANKING = "kernels/shared/ordered_key.h"
ORDERED = "kernels/scatter/engines/ordered.metal"
PAIR = "kernels/core/pair_atomics.metal"
PAIR_ACTIONS = "kernels/scatter/engines/pair.metal"
PREFIX = "kernels/scatter/engines/prefix.metal"
PRODUCT = "kernels/scatter/engines/product.metal"
SOFT_FLOAT = "kernels/shared/soft_float.h"
TABLE = "kernels/algorithms/hash_table.metal"
TICKET = "kernels/scatter/engines/ticket.metal"
UNIQUE = "kernels/scatter/engines/unique.metal"
ARITHMETIC = "kernels/core/arithmetic.metal"
WORD = "kernels/scatter/engines/word.metal"
UPDATES = "kernels/core/values.metal"
WALK = "kernels/scatter/paths/walk.metal"

MUTATIONS = [
    Mutation("a dropped carry", PAIR, "< added ? 1u : 0u", "< added ? 0u : 0u"),
    Mutation(
        "a carry lost between lanes",
        PAIR,
        "simd_sum((low >> 16) + 1u)",
        "simd_sum(low >> 16)",
    ),
    Mutation(
        "an add that is a load and a store",
        PAIR,
        "return metal::atomic_fetch_add_explicit(\n"
        "        word, value, metal::memory_order_relaxed);",
        "uint old = load_word(word); store_word(word, old + value); return old;",
    ),
    Mutation(
        "a signed low word",
        PAIR,
        "Order::fetch_best(cell, Order::key_of(best));",
        "Order::fetch_best(words_of<int>(cell), int(Order::key_of(best)));",
    ),
    Mutation(
        "a subtraction that negates only the low word",
        "kernels/core/fetch_ops.metal",
        "T(0) - update",
        "T(0u - uint(update))",
    ),
    Mutation(
        "pairs one word apart under wide offsets",
        PAIR_ACTIONS,
        "+ 2 * slot",
        "+ slot",
    ),
    Mutation(
        "low words ranked against the wrong word",
        PAIR_ACTIONS,
        "(cell)[1]",
        "(cell)[0]",
    ),
    Mutation("an unsigned high word", PAIR, "0x80000000u : 0u", "0u : 0u"),
    Mutation("a stale low word", PAIR, "store_word(cell, Order::key_of(0u));", ""),
    Mutation(
        "a one-pass maximum",
        PLANNER,
        "      reduce_into_result(MaxLow);\n",
        "",
    ),
    Mutation(
        "a low word raised without a tie in the high word",
        PAIR,
        "high_word(candidate) == high ?",
        "high_word(candidate) <= high ?",
    ),
    Mutation(
        "a two-store set",
        TICKET,
        "if (ticket == uint(site.position) + 1u) {",
        "if (ticket != 0u) {",
    ),
    Mutation(
        "the last claim to arrive wins",
        TICKET,
        "MaxMonoid::accumulate(ticket, latest);",
        "store_word(ticket, latest);",
    ),
    Mutation("uncleared cells", TABLE, "Monoid::reset(cell);", ""),
    Mutation("uncleared keys", TABLE, "store_word(cell + Monoid::kWords, 0u);", ""),
    Mutation(
        "a key claimed without a swap",
        TABLE,
        "!compare_exchange(found, owner, key)",
        "(store_word(found, key), false)",
    ),
    Mutation(
        "a key given up at a spurious failure",
        TABLE,
        "while (owner == 0u &&",
        "if (owner == 0u &&",
    ),
    Mutation("slots that share an entry", TABLE, "owner == key", "owner >= key"),
    Mutation(
        "a hash table that can fill up", STRATEGY, "(2 * updates)", "(updates / 4 + 2)"
    ),
    Mutation(
        "no retry after a spurious failure",
        PRODUCT,
        "while (!compare_exchange(cell + kOdd, odd, odd * low_word(factor))) {",
        "for (uint seen = odd;"
        " !compare_exchange(cell + kOdd, odd, odd * low_word(factor)) &&"
        " odd != seen; seen = odd) {",
    ),
    Mutation("a short inverse", PRODUCT, "i < 3", "i < 2"),
    Mutation(
        "a dropped row merged into the last", MOVE, "out_of_range_index<long>()", "-1"
    ),
    Mutation(
        "no barrier between dispatches",
        ENCODER,
        "bind_arguments(encoder, pass.arguments, 0, later, arrays);",
        "if (pass.kernel.id != KernelId::MaxLow) "
        "bind_arguments(encoder, pass.arguments, 0, later, arrays);",
    ),
    Mutation(
        "scratch that nothing keeps alive",
        ENCODER,
        "compat::add_temporary(result, stream);",
        "",
    ),
    Mutation(
        "a write that does not wait for an earlier read",
        ENCODER,
        "compat::guard_read(encoder, arrays[*buffer]);",
        "",
    ),
    Mutation("unaligned inputs bound as they are", ENCODER, "!is_aligned(in)", "false"),
    Mutation(
        "a pipeline's thread limit ignored",
        ENCODER,
        "pipeline->maxTotalThreadsPerThreadgroup()",
        "1024",
    ),
    Mutation(
        "threadgroup memory rounded down",
        ENCODER,
        "tiles_to_cover(pass.threadgroup_bytes, kThreadgroupMemoryUnit)",
        "pass.threadgroup_bytes / kThreadgroupMemoryUnit",
    ),
    Mutation(
        "one library name for every kernel",
        "mlx_scatter64/backend/metal/encoder.cpp",
        "get_library(name,",
        'get_library("scatter64",',
    ),
    Mutation("a sum that spills into its neighbor", WORD, "shift & field)", "shift)"),
    Mutation(
        "a swap that is never retried",
        WORD,
        "!compare_exchange(cell, word, desired))",
        "!compare_exchange(cell, word, desired) && false)",
    ),
    Mutation("padding left unwritten", PLANNER, "loads_whole_words = true;", ""),
    Mutation("bfloat16 ties rounded up", ELEMENTS, "(bits >> 16 & 1u)", "1u"),
    Mutation(
        "a negative NaN that loses",
        RANKING,
        "~sign ^ top",
        "0u & top",
    ),
    Mutation("a product that overflows early", FLOAT_PRODUCT, "i < 2 &&", "i < 0 &&"),
    Mutation("a mask that is ignored", WALK, "indices[at] == 0", "indices[at] == 2"),
    Mutation(
        "a ticket for a row that a mask splits",
        LAYOUT,
        ": !dim.keeps_indices()",
        ": false",
    ),
    Mutation(
        "a unique minimum with an ascending low word",
        ARITHMETIC,
        "~low_word(top)",
        "low_word(top)",
    ),
    Mutation(
        "unique_indices taken as proof",
        PLANNER,
        ": KernelId::UpdateUnique;",
        ": KernelId::UpdateSlice;",
    ),
    Mutation(
        "a unique subtraction that adds",
        UNIQUE,
        "operation.reduction != Reduction::Add",
        "operation.reduction == Reduction::Set",
    ),
    Mutation(
        "a unique int32 sum taken for a pair",
        UNIQUE,
        "(operation.element_bytes == 8u) {",
        "(operation.element_bytes >= 4u) {",
    ),
    Mutation(
        "a gather from a backwards operand",
        "mlx_scatter64/backend/metal/primitives.cpp",
        "return s < 0;",
        "return s < INT32_MIN;",
    ),
]

FLOAT_MUTATIONS = [
    Mutation(
        "ties that round up", SOFT_FLOAT, "- 1u + is_odd;", "- 1u + (is_odd | 1u);"
    ),
    Mutation(
        "a lost sticky bit", SOFT_FLOAT, "kept | Word(kept << count != word)", "kept"
    ),
    Mutation(
        "a product without its lowest word",
        SOFT_FLOAT,
        "uint32_t(low | middle)",
        "uint32_t(middle)",
    ),
    Mutation("a lost remainder", SOFT_FLOAT, "quotient | Word(rest != 0u)", "quotient"),
    Mutation(
        "a sum that cancels to -0",
        SOFT_FLOAT,
        "? a & b & sign_bit()",
        "? a & sign_bit()",
    ),
    Mutation(
        "a complex quotient that overflows",
        "kernels/shared/complex.h",
        "if (Real::magnitude(re(b)) < Real::magnitude(im(b))) {",
        "if (Real::magnitude(re(b)) == 0u && Real::magnitude(im(b)) != 0u) {",
    ),
    Mutation("a lost exponent", FIXED_ORDER, "+= a.exponent + (divides", "+= (divides"),
    Mutation(
        "groups that are never join",
        ORDERED_PLANNER,
        "bits < bits_to_cover(count); bits += kGroupBits) {\n    reduce",
        "bits + 1 < bits_to_cover(count); bits += kGroupBits) {\n    reduce",
    ),
    Mutation(
        "a group cut at its window's end",
        ORDERED,
        "(at.index < end || at.earlier % kGroupSize != 0u)",
        "at.index < end",
    ),
    Mutation(
        "columns that share a cell",
        ORDERED,
        "<< bits) + column;",
        "<< bits) + column / 2u;",
    ),
    Mutation(
        "a half product whose exponent wraps",
        ORDERED,
        "kMostPower = 512",
        "kMostPower = 51200",
    ),
    Mutation(
        "a half product that scales zero",
        ORDERED,
        "is_normal ? uint(power)",
        "is_normal || a == 0u ? uint(power)",
    ),
    Mutation(
        "a later group that divides twice", ORDERED, "divides && is_running", "divides"
    ),
    Mutation(
        "a tie that goes to the later update",
        TICKET,
        "a.ticket < b.ticket",
        "a.ticket > b.ticket",
    ),
    Mutation(
        "a ticket taken without a swap",
        TICKET,
        "!compare_exchange(cell, ticket, best.ticket)",
        "(store_word(cell, best.ticket), false)",
    ),
    Mutation(
        "complex zeros that differ", RANKING, "part << 1 == 0u ? 0u : part", "part"
    ),
    Mutation(
        "a float64 NaN that loses", RANKING, "^ flip) - nans;", "^ flip) - nans / 2u;"
    ),
    Mutation("a cast that forgets the sign", UPDATES, "2u * top - bits", "bits - top"),
    Mutation(
        "a deterministic sum by atomics", PLANNER, "spec_.options.deterministic || ", ""
    ),
]

OLD_VALUE_MUTATIONS = [
    Mutation(
        "a ticket for a row that paired axes split",
        LAYOUT,
        "? dim.slot_stride != 0",
        "? false",
    ),
    Mutation(
        "lanes that join backwards",
        PREFIX,
        "shuffle_up(open, reach), open)",
        "open, shuffle_up(open, reach))",
    ),
    Mutation(
        "a carry that stops at the first lane",
        PREFIX,
        "joins && lane == 0u ?",
        "joins && lane == 32u ?",
    ),
    Mutation(
        "a scan into the run before",
        PREFIX,
        "joined &= joined << reach;",
        "joined = reach < 16u ? joined : 0u;",
    ),
    Mutation(
        "a stretch's total that spans two runs",
        PREFIX,
        "high_word(entry) == key ? total",
        "high_word(entry) >= key ? total",
    ),
    Mutation(
        "a total that takes in the run before",
        PREFIX,
        "lane < parts && high_word(entry) == key",
        "lane < parts",
    ),
    Mutation(
        "a total that reaches before its block",
        PREFIX,
        "totals, begin, end, bits -",
        "totals, 0u, end, bits -",
    ),
    Mutation(
        "sizes of block that share their totals",
        PREFIX,
        "below < bits;",
        "below + kBlockBits < bits;",
    ),
    Mutation(
        "a slot stored from the middle of its run",
        PREFIX,
        "    if (high_word(entry) != key) {",
        "    elements<T>(result)[key] = held;\n    if (high_word(entry) != key) {",
    ),
    Mutation(
        "a run that two threads swap",
        PREFIX,
        "index < end && continues_run(entries, index)",
        "index > end",
    ),
    Mutation(
        "a swap that compares low words",
        PREFIX,
        "held == expected",
        "uint(held) == uint(expected)",
    ),
    Mutation(
        "a dropped update with an old value",
        "kernels/scatter/entries.metal",
        "[at] : 0u;",
        "[at] : 1u;",
    ),
    Mutation(
        "strided updates scanned as contiguous",
        ORDERED_PLANNER,
        "stride == 0 || stride == 1",
        "stride >= 0",
    ),
    Mutation(
        "no carry into a second block", ORDERED_PLANNER, "blocks > 1", "blocks > 2"
    ),
]
