"""Faults in the sums that do not stall, and in the widening of updates."""

from . import Mutation

ENGINE = "kernels/engines/fixed_point.metal"
EVERY_SLOT = "mlx_scatter64/backend/cpu/every_slot.h"
FIXED_POINT = "kernels/core/fixed_point.metal"
PLANNER = "mlx_scatter64/backend/metal/planner/sums.cpp"
SLOT_NUMBERS = "mlx_scatter64/backend/cpu/slot_numbers.h"
SPILLS = "mlx_scatter64/backend/cpu/spills.cpp"
SPLIT = "mlx_scatter64/backend/cpu/split.cpp"
SUMS = "mlx_scatter64/backend/common/sums.h"
TABLE = "kernels/algorithms/hash_table.metal"
TOTALS = "mlx_scatter64/backend/cpu/totals.cpp"
UPDATES = "kernels/core/updates.metal"
WIDE = "kernels/core/wide_integer.metal"

GPU_SUM_MUTATIONS = [
    Mutation(
        "a carry lost between words",
        WIDE,
        "carry = AddWords::carry(AddWords::fetch(cell + i, part), part);",
        "AddWords::fetch(cell + i, part), carry = 0u;",
    ),
    Mutation(
        "a carry dropped by a skipped word",
        WIDE,
        "      if (part != 0u) {\n",
        "      carry = 0u;\n      if (part != 0u) {\n",
    ),
    Mutation(
        "a carry lost in registers",
        WIDE,
        "ulong(high_word(sum)) + a.words[i]",
        "ulong(a.words[i])",
    ),
    Mutation("a carry lost between lanes", WIDE, "carry = high >> 16;", ""),
    Mutation(
        "each word negated by itself",
        WIDE,
        "inverted = word != 0u ? ~0u : inverted;",
        "",
    ),
    Mutation(
        "a term without its third word",
        FIXED_POINT,
        "skipped == i - 2u ? third : word",
        "skipped == i - 2u ? third & 0u : word",
    ),
    Mutation(
        "low words left out of the rounding", FIXED_POINT, "rest |= size.words[i];", ""
    ),
    Mutation(
        "a sum rounded with no sticky bit",
        FIXED_POINT,
        "uint(rest != 0u);",
        "(rest & 0u);",
    ),
    Mutation(
        "opposite infinities that cancel",
        FIXED_POINT,
        "top == kPlusInfinity && is_zero",
        "top == kPlusInfinity",
    ),
    Mutation(
        "finite terms counted as infinities",
        FIXED_POINT,
        "top < kMinusInfinity ? top - uint(parts.exponent) : ~0u",
        "top - uint(parts.exponent)",
    ),
    Mutation(
        "minus zero taken for zero",
        FIXED_POINT,
        "term == Real::sign_bit() ? uint(kMinusZero) : level",
        "level",
    ),
    Mutation(
        "a NaN taken for an infinity",
        FIXED_POINT,
        "Real::is_nan(term) ? uint(kNan) : special",
        "Real::is_nan(term) ? uint(kPlusInfinity) : special",
    ),
    Mutation(
        "a level without the operand's",
        ENGINE,
        "metal::max(level, own), RELAXED",
        "level + 0u * own, RELAXED",
    ),
    Mutation(
        "a level stored without a maximum",
        ENGINE,
        "metal::atomic_fetch_max_explicit(top,",
        "metal::atomic_store_explicit(top,",
    ),
    Mutation(
        "a float64 subtraction that adds",
        ENGINE,
        " ^ negates << 63",
        " ^ (negates & 0u)",
    ),
    Mutation(
        "a hashed block's slots in one cell",
        TABLE,
        "return found - cells_to_key * uint(Cell::kWords);",
        "return found - (cells_to_key | 1u) * uint(Cell::kWords);",
    ),
    Mutation(
        "a busy row given to both engines",
        PLANNER,
        "select(0, kMaxPlainUpdates)",
        "select(0, UINT32_MAX)",
    ),
    Mutation(
        "a row at the limit given to neither engine",
        PLANNER,
        "select(kMaxPlainUpdates + 1,",
        "select(kMaxPlainUpdates + 2,",
    ),
    Mutation(
        "half-precision totals that start at +0",
        PLANNER,
        "add_filled_table(kMinusZero,",
        "add_filled_table(kMinusZero * 0,",
    ),
    Mutation(
        "a narrow integer without its sign",
        UPDATES,
        "uint sign = is_signed <<",
        "uint sign = 0u * is_signed <<",
    ),
]

CPU_SUM_MUTATIONS = [
    Mutation(
        "a statistic summed in plain float32",
        SUMS,
        "> kMaxPlainUpdates;",
        "> kMaxPlainUpdates << 9;",
    ),
    Mutation(
        "a spilled value that is kept too", SPILLS, "std::exchange(held, 0)", "held"
    ),
    Mutation("a slot that never spills", SPILLS, "& (update != 0)", "& false"),
    Mutation(
        "a copy of the totals left unmerged",
        EVERY_SLOT,
        "copy = 1; copy < copies",
        "copy = 2; copy < copies",
    ),
    Mutation(
        "part of a row sent to its first totals",
        TOTALS,
        "number * width + column}",
        "number * width}",
    ),
    Mutation(
        "a hash table that renumbers as it grows",
        SLOT_NUMBERS,
        "slots_[number])] = number;",
        "slots_[number])] = number / 2;",
    ),
    Mutation(
        "copies that follow the threads",
        SPLIT,
        "std::bit_floor(uint64_t(copies));",
        "std::min<int64_t>(copies, threads_);",
    ),
]
