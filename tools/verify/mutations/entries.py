"""Faults in the ops on grouped entries, and in the GPU's softmax by plain ids."""

from . import Mutation

ARGUMENTS = "python/mlx_scatter64/_ops/segments/arguments.py"
BY_IDS = "kernels/scatter/engines/softmax.metal"
CPU_DOTS = "mlx_scatter64/backend/cpu/segments/dots.cpp"
CPU_ENTRIES = "mlx_scatter64/backend/cpu/segments/entries.h"
CPU_LANES = "mlx_scatter64/backend/cpu/segments/lanes.h"
CPU_REDUCE = "mlx_scatter64/backend/cpu/segments/reduce.cpp"
CPU_SOFTMAX = "mlx_scatter64/backend/cpu/segments/softmax_entries.cpp"
CPU_TOTALS = "mlx_scatter64/backend/cpu/segments/totals.h"
DERIVATIVES = "mlx_scatter64/transforms/segments.cpp"
DOTS = "kernels/segments/dots.metal"
GROUP = "kernels/segments/group.metal"
OFFSETS = "kernels/segments/offsets.metal"
PIECES = "kernels/segments/pieces.metal"
PLAN = "mlx_scatter64/backend/metal/planner/segments/segments.cpp"
REDUCE = "kernels/segments/reduce.metal"
RULES = "kernels/shared/softmax.h"
SCAN = "kernels/block/scan.metal"
SOFTMAX = "kernels/segments/softmax.metal"
TOTALS = "kernels/segments/totals.metal"
UNITS = "kernels/segments/units.metal"
WIDE = "kernels/shared/wide_totals.h"
WINDOW = "mlx_scatter64/backend/cpu/segments/window.h"

GPU_ENTRY_MUTATIONS = [
    Mutation(
        "a tail that takes a piece's places again",
        PIECES,
        "span.begin += levels > 0u ?",
        "span.begin += levels > 1u ?",
    ),
    Mutation(
        "a piece that is not whole",
        PIECES,
        "begin + size <= all.end",
        "begin < all.end",
    ),
    Mutation(
        "a piece in the slot before its own",
        PIECES,
        "(span.begin + (1u << bits) - 1u) >> bits",
        "span.begin >> bits",
    ),
    Mutation(
        "small pieces that are added beside the large one",
        PIECES,
        "level < levels ? end & -kPieceSize : 0u",
        "0u",
    ),
    Mutation(
        "an offset past the entries",
        PIECES,
        "metal::min(offset_of(segment + 1u, offsets), layout.entries)",
        "offset_of(segment + 1u, offsets)",
    ),
    Mutation(
        "a batch whose items share their pieces",
        PIECES,
        "worker.item * params.slots * pitch + ",
        "",
    ),
    Mutation(
        "an id that loses its high word",
        UNITS,
        "words.y == 0u ? words.x : ~0u",
        "words.x",
    ),
    Mutation(
        "an entry before the first offset, in segment 0",
        GROUP,
        "place < begin ? uint(layout.targets) : segment",
        "segment + 0u * begin",
    ),
    Mutation(
        "a dropped entry that is reduced",
        REDUCE,
        "!may_drop || sources[i] < layout.sources",
        "true",
    ),
    Mutation(
        "an index that loses its high word in a mean",
        REDUCE,
        "words == 2u && high != 0u",
        "words == 3u && high != 0u",
    ),
    Mutation(
        "heads that share one weight",
        REDUCE,
        "start_of(worker, layout, kWeights) + head",
        "start_of(worker, layout, kWeights)",
    ),
    Mutation(
        "two threads that store one column",
        REDUCE,
        "c + 1u == N ? c : metal::max(c, skipped)",
        "c",
    ),
    Mutation(
        "a gate that is always open",
        REDUCE,
        "is_open ? rows[i].items[c] * weights[i] : 0.0f",
        "is_open || c < N ? rows[i].items[c] * weights[i] : 0.0f",
    ),
    Mutation(
        "a gate that is never transposed",
        TOTALS,
        "bool swaps = layout.is_transposed != 0u;",
        "bool swaps = false;",
    ),
    Mutation(
        "a mean that loses the count of its pieces",
        TOTALS,
        "a.items[3] + b.items[3]",
        "a.items[3]",
    ),
    Mutation(
        "a subnormal term with no sign",
        TOTALS,
        "metal::copysign(float(bits & 0x007fffffu) * least(sum), x)",
        "float(bits & 0x007fffffu) * least(sum)",
    ),
    Mutation(
        "an integer product that does not wrap before it is compared",
        TOTALS,
        "(bits & layout.element_bits) ^",
        "bits ^",
    ),
    Mutation(
        "a mean that overflows", WIDE, "abs(term) >= large", "abs(term) < 0 * large"
    ),
    Mutation(
        "a mean that drops what its sum lost",
        WIDE,
        "fma(-first, count, sum.high) + sum.low",
        "fma(-first, count, sum.high)",
    ),
    Mutation(
        "totals that are merged at different scales",
        WIDE,
        "b = scaled_down_if(a.scale < 1, b);",
        "",
    ),
    Mutation(
        "an integer mean that drops the high words' remainder",
        WIDE,
        "((sum.high - high * count) << 32) + sum.low",
        "sum.low",
    ),
    Mutation(
        "a dot product that leaves out its last columns",
        DOTS,
        "first < layout.channels; first++",
        "first + 1u < layout.channels; first++",
    ),
    Mutation(
        "a dot product that leaves out some lanes",
        DOTS,
        "uint bit = 0u; bit < lane_bits",
        "uint bit = 1u; bit < lane_bits",
    ),
    Mutation(
        "a softmax that leaves its first dropped rows unwritten",
        SOFTMAX,
        "metal::min(end, offset_of(0u, starts))",
        "first",
    ),
    Mutation(
        "a softmax that counts a segment's last row again",
        SOFTMAX,
        "if (span.begin + i >= span.end) {",
        "if (false) {",
    ),
    Mutation(
        "pieces of a softmax that keep their own maxima",
        RULES,
        "b.weight * exp_of(b.center - center)",
        "b.weight",
    ),
    Mutation("a softmax gradient that cancels", RULES, "term - all.excess", "term"),
    Mutation(
        "pieces of a softmax gradient that keep their own centers",
        RULES,
        "a.weight * (a.center - all.center)",
        "0.0f",
    ),
    Mutation(
        "a softmax by ids that drops its small terms",
        BY_IDS,
        "whole < 1u << 16 ? fraction",
        "whole > 1u << 31 ? fraction",
    ),
    Mutation("a softmax by ids whose sum wraps", BY_IDS, " + 2 * float(cell[2])", ""),
    Mutation(
        "a softmax by ids with shares beside an infinity", BY_IDS, "? NAN", "? maximum"
    ),
    Mutation(
        "a negative id that is always grouped from the end",
        PLAN,
        "bare_.spec.wraps ? targets : 0",
        "targets",
    ),
    Mutation(
        "a sort with too few bits for the dropped ids",
        PLAN,
        "bits_to_cover(params.keys)",
        "bits_to_cover(std::max(params.keys - 1, 1u))",
    ),
    Mutation(
        "a batch whose offsets run on",
        GROUP,
        "offsets[key] = low - first;",
        "offsets[key] = low;",
    ),
    Mutation(
        "an id that is grouped by its low word",
        GROUP,
        "(high == 0u || (high == ~0u && id < low))",
        "(high != ~0u || id < low)",
    ),
    Mutation(
        "a negative offset that is the greatest",
        OFFSETS,
        "integers.is_signed && high > most ? 0u : value",
        "value",
    ),
    Mutation(
        "a tile of offsets that ignores those before it",
        OFFSETS,
        "earlier[simd_group] = before;",
        "earlier[simd_group] = 0u;",
    ),
    Mutation(
        "a SIMD group that ignores the offsets before it",
        OFFSETS,
        "lane < simd_group ? own[lane % kGroups] : 0u",
        "0u",
    ),
    Mutation("few counts with no total", SCAN, "if (i <= size) {", "if (i < size) {"),
    Mutation(
        "a grouped argmax that keeps any tie",
        TOTALS,
        "b.items[2] < a.items[2]",
        "a.items[2] == ~0u",
    ),
    Mutation(
        "a grouped argmax that tells zeros apart",
        TOTALS,
        "== 0x80000000u ? 0u",
        "== 0u ? 0u",
    ),
    Mutation(
        "a grouped argmax that never skips a NaN",
        TOTALS,
        "Winner::EntryIgnoringNans",
        "Winner::Value",
    ),
]

CPU_ENTRY_MUTATIONS = [
    Mutation(
        "a grouped argmax that keeps the last tie",
        CPU_TOTALS,
        "b.entry < a.entry",
        "b.entry + 1 > a.entry + 1",
    ),
    Mutation(
        "a window that keeps its dropped entries",
        WINDOW,
        "kept += own_sources_[i] < limit;",
        "own_sources_[kept++] %= limit;",
    ),
    Mutation(
        "a window whose weights start at entry 0",
        WINDOW,
        "first_entry = places.begin;",
        "first_entry = 0;",
    ),
    Mutation(
        "a long segment that loses the count of its parts",
        CPU_REDUCE,
        "counts[a] += counts[b];",
        "",
    ),
    Mutation(
        "parts that are not all merged",
        CPU_ENTRIES,
        "n + step < numbers.end",
        "n + 2 * step <= numbers.end",
    ),
    Mutation(
        "a sum of halves that rounds twice",
        CPU_TOTALS,
        "(bits | ((bits & kLost) + kLost)) & ~kLost",
        "bits",
    ),
    Mutation(
        "a vector of integers with no weights",
        CPU_TOTALS,
        "has_weights ? x * weight : x",
        "x",
    ),
    Mutation(
        "a NaN that ties with nothing",
        CPU_LANES,
        " | ((own != own) & (best != best))",
        "",
    ),
    Mutation(
        "a dropped entry whose weight has a gradient",
        CPU_DOTS,
        "pairs.is_kept[i] ? pairs.sums[i] : 0",
        "pairs.sums[i]",
    ),
    Mutation(
        "a long softmax that keeps its last window's terms",
        CPU_SOFTMAX,
        "!has_terms || places.size() > kWindow",
        "!has_terms",
    ),
    Mutation(
        "float64 sums that are grouped out of NumPy's order",
        CPU_REDUCE,
        "layout.encoding == Encoding::Float64 ||",
        "",
    ),
    Mutation(
        "a shared array whose gradient is not summed over the batch",
        DERIVATIVES,
        "array({0, batch}, {1, 2})",
        "array({0, 1}, {1, 2})",
    ),
    Mutation(
        "a gate with no weights",
        DERIVATIVES,
        "sum.arrays[kGateWeights] = mx::stop_gradient(sum[kWeights], s);",
        "",
    ),
    Mutation(
        "shares of a mean in half precision",
        DERIVATIVES,
        "!is_mean || call.has(kWeights) || !has_own_rows(call)",
        "!is_mean",
    ),
    Mutation(
        "a second derivative of a softmax with its factors swapped",
        DERIVATIVES,
        "is_jvp ? rule.apply(values, rule.shares, rule.changes)",
        "is_jvp ? rule.apply(values, rule.changes, rule.shares)",
    ),
    Mutation(
        "a built entry whose index is dropped, and which counts",
        ARGUMENTS,
        "is_kept = mx.logical_and(is_kept, has_row, stream=stream)",
        "pass",
    ),
    Mutation(
        "fused indices that are not clipped",
        ARGUMENTS,
        'options.mode == "clip"',
        "False",
    ),
]
