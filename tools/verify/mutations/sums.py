"""Faults in the sums that do not stall, and in the widening of updates."""

from . import Mutation

COUNTED = "mlx_scatter64/backend/cpu/sums/counted_sum.cpp"
CPU_FIXED_POINT = "mlx_scatter64/backend/cpu/sums/fixed_point_sum.cpp"
ENGINE = "kernels/scatter/engines/fixed_point.metal"
FIXED_POINT = "kernels/shared/fixed_point.h"
FLOAT_SUM = "kernels/core/float_sum.metal"
PLANNER = "mlx_scatter64/backend/metal/planner/scatter/sums.cpp"
SLOT_NUMBERS = "mlx_scatter64/backend/cpu/sums/slot_numbers.h"
SPLIT = "mlx_scatter64/backend/cpu/indexing/split.cpp"
SUMS = "mlx_scatter64/backend/cpu/sums/sums.cpp"
SUSPECTS = "mlx_scatter64/backend/cpu/sums/candidates.cpp"
TABLE = "kernels/algorithms/hash_table.metal"
TOTALS = "mlx_scatter64/backend/cpu/sums/with_totals.h"
UPDATES = "kernels/core/values.metal"
WIDE = "kernels/core/wide_sum.metal"
WIDE_INTEGER = "kernels/shared/wide_integer.h"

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
        WIDE_INTEGER,
        "(sum >> 32) + a.words[i]",
        "uint64_t(a.words[i])",
    ),
    Mutation(
        "a carry of a wide sum lost between lanes", WIDE, "carry = high >> 16;", ""
    ),
    Mutation(
        "each word negated by itself",
        WIDE_INTEGER,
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
        "low words left out of the rounding",
        FIXED_POINT,
        "rest |= size.words[i - 3u];",
        "",
    ),
    Mutation(
        "a sum rounded with no sticky bit",
        FIXED_POINT,
        "low | uint32_t(rest != 0u)",
        "low | (rest & 0u)",
    ),
    Mutation(
        "opposite infinities that cancel",
        FIXED_POINT,
        "top == kPlusInfinity && quotient.is_zero",
        "top == kPlusInfinity",
    ),
    Mutation(
        "finite terms counted as infinities",
        FIXED_POINT,
        "top < kMinusInfinity ? top - uint32_t(parts.exponent) : ~0u",
        "top - uint32_t(parts.exponent)",
    ),
    Mutation(
        "the level keys of the two zeros swapped",
        ENGINE,
        "term >> 31) ^ 1u;",
        "term >> 31) ^ 0u;",
    ),
    Mutation(
        "a NaN taken for an infinity",
        FIXED_POINT,
        "Real::is_nan(term) ? uint32_t(kNan) : special",
        "Real::is_nan(term) ? uint32_t(kPlusInfinity) : special",
    ),
    Mutation(
        "a level without the operand's",
        ENGINE,
        "metal::max(key, own), RELAXED",
        "key + 0u * own, RELAXED",
    ),
    Mutation(
        "a level stored without a maximum",
        ENGINE,
        "metal::atomic_fetch_max_explicit(",
        "metal::atomic_store_explicit(",
    ),
    Mutation(
        "a level key without the low word", ENGINE, " | uint(low_word(term) != 0u)", ""
    ),
    Mutation(
        "a subnormal scaled as level 0",
        ENGINE,
        "Format::kExponentBits), 1u)",
        "Format::kExponentBits), 0u)",
    ),
    Mutation(
        "a mean that skips a slot of minus zeros",
        ENGINE,
        "arrays.updates.operation->is_mean)",
        "0u)",
    ),
    Mutation(
        "a float64 subtraction that adds",
        UPDATES,
        "<< (8u * sizeof(Bits) - 32u)",
        "<< 0",
    ),
    Mutation(
        "a hashed block's slots in one cell",
        TABLE,
        "return found - cells_to_key * uint(Cell::kWords);",
        "return found - (cells_to_key | 1u) * uint(Cell::kWords);",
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
        "minus zero taken for zero",
        FIXED_POINT,
        "term == Real::sign_bit() ? uint32_t(kMinusZero) : level",
        "level",
    ),
    Mutation(
        "a long sum in plain float32",
        "mlx_scatter64/backend/cpu/scatter/task.cpp",
        "most > kMaxPlainUpdates",
        "most > kMaxPlainUpdates << 9",
    ),
    Mutation(
        "a light slot that loses NumPy's bits",
        COUNTED,
        "all->count > kMaxPlainUpdates",
        "all->count >= kMaxPlainUpdates",
    ),
    Mutation(
        "a heavy slot that gets its updates twice",
        COUNTED,
        "with_total(before[slot], total)",
        "with_total(before ? out_[slot] : T{}, total)",
    ),
    Mutation(
        "a tally shared by two slots",
        COUNTED,
        "-uint64_t{number != 0}",
        "-uint64_t{owners[number] == kDropped && number != 0}",
    ),
    Mutation(
        "a heavy slot that is missed", SUSPECTS, "add_each<uint16_t>", "[](auto...) {}"
    ),
    Mutation(
        "a fixed-point sum with no carry",
        CPU_FIXED_POINT,
        "uint32_t{low < addend}",
        "uint32_t{0}",
    ),
    Mutation(
        "a copy of the totals left unmerged",
        TOTALS,
        "add_each<Total>",
        "[](auto...) {}",
    ),
    Mutation(
        "part of a row sent to its first totals",
        COUNTED,
        "number * width + column;",
        "number * width;",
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
        "fixed_pieces(std::max<int64_t>(copies, 1))",
        "fixed_pieces(std::clamp<int64_t>(copies, 1, thread_limit()))",
    ),
]

COMPENSATED_MUTATIONS = [
    Mutation(
        "a sum of floats that starts at +0",
        FLOAT_SUM,
        "return 0x80000000u;",
        "return 0u;",
    ),
    Mutation(
        "half-precision totals that start at +0",
        PLANNER,
        "add_filled_table(kMinusZero,",
        "add_filled_table(kMinusZero * 0,",
    ),
    Mutation(
        "a long sum with no residues",
        PLANNER,
        "<= kMaxPlainUpdates",
        "<= kMaxPlainUpdates << 9",
    ),
    Mutation(
        "a large loss that is dropped",
        FLOAT_SUM,
        "(1.0f / (1 << 16))",
        "(1.0f / (1 << 1))",
    ),
    Mutation(
        "a loss with the wrong sign",
        FLOAT_SUM,
        "term - (sum - before)",
        "(sum - before) - term",
    ),
    Mutation(
        "a residue that is never passed on",
        FLOAT_SUM,
        "last.sum + term != last.sum",
        "false",
    ),
    Mutation(
        "a residue that is passed on and kept",
        FLOAT_SUM,
        "is_large ? 0u :",
        "is_large ? held :",
    ),
    Mutation(
        "a residue that forgets earlier losses",
        FLOAT_SUM,
        "as_type<float>(held) + last.loss",
        "last.loss",
    ),
    Mutation(
        "an overflow that becomes NaN", FLOAT_SUM, " && !metal::isinf(last.sum)", ""
    ),
    Mutation(
        "a private residue that is not cleared",
        FLOAT_SUM,
        "    store_word(cell + 1, 0u);\n",
        "",
    ),
]
