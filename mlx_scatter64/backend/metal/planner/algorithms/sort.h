// Plans the sort of kernels/algorithms/sort.metal.

#pragma once

#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64::metal {

constexpr int64_t kEntryBytes = sizeof(uint64_t);

/**
 * Adds the passes that sort entries by keys of that many bits. `count` is their
 * number as a uint32, and is at most `most`. Each round moves the entries to
 * the other buffer, so the two may be swapped on return.
 */
inline void plan_sort(
    Plan& plan,
    Buffer& entries,
    Buffer& spare,
    Argument count,
    int64_t most,
    int bits) {
  using enum KernelId;
  if (most <= tuning::kShortSort) {
    plan.for_threads(SortByCounting, most, {written(spare), entries, count});
    return std::swap(entries, spare);
  }
  uint32_t tile_size = std::max<int64_t>(
      tiles_to_cover(most, tuning::kSortTiles * kSimdWidth) * kSimdWidth,
      tuning::kSortTileSize);
  auto tiles = tiles_to_cover(most, tile_size);
  auto counts = plan.add_scratch((tiles + 1) * kSimdWidth * kWordBytes);
  for (DigitParams digit{tile_size, 0}; int(digit.shift) < bits;
       digit.shift += kSimdBits) {
    plan.for_simd_groups(
        CountDigits, tiles, {written(counts), entries, count, digit});
    plan.for_simd_groups(
        SumDigitCounts, kSimdWidth, {written(counts), count, digit});
    plan.for_simd_groups(
        MoveEntries, tiles, {written(spare), entries, count, digit, counts});
    std::swap(entries, spare);
  }
  plan.release(counts);
}

} // namespace mlx_scatter64::metal
