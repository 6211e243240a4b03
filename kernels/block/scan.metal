// Prefix sums that a SIMD group or a threadgroup takes together.

#pragma once

#include "kernels/block/lanes.metal"
#include "kernels/core/monoids.metal"

/**
 * One SIMD group replaces each of `size` counts, from `counts[begin]` on, by
 * the sum of those before it. The total goes after the last, and is returned.
 */
inline uint
sum_before_each(device uint* counts, uint begin, uint size, uint lane) {
  uint before = 0u, end = begin + size;
  for (uint first = begin; first <= end; first += kSimdWidth) {
    uint at = first + lane;
    uint count = at < end ? counts[at] : 0u;
    uint sum = before + metal::simd_prefix_exclusive_sum(count);
    if (at <= end) {
      counts[at] = sum;
    }
    before += metal::simd_sum(count);
  }
  return before;
}

/** The same for one thread, and up to kFewCounts counts. */
inline void sum_few_before_each(device uint* counts, uint begin, uint size) {
  // They are loaded first, so that the thread waits once.
  uint own[kFewCounts];
  SCATTER64_UNROLL
  for (uint i = 0; i < kFewCounts; i++) {
    own[i] = i < size ? uint(counts[begin + i]) : 0u;
  }
  uint before = 0u;
  SCATTER64_UNROLL
  for (uint i = 0; i <= kFewCounts; i++) {
    if (i <= size) {
      counts[begin + i] = before;
    }
    before += own[i % kFewCounts];
  }
}

/** Every thread must call it. `sums` has an unused word for each SIMD group. */
template <uint SimdGroups>
inline uint sum_over_earlier_threads(
    uint count,
    threadgroup metal::atomic_uint* sums,
    uint thread_index) {
  uint lane = thread_index % kSimdWidth, simd_group = thread_index / kSimdWidth;
  store_word(sums + simd_group, metal::simd_sum(count));
  group_barrier();
  uint total = load_word(sums + lane % SimdGroups);
  return metal::simd_prefix_exclusive_sum(count) +
      metal::simd_sum(lane < simd_group ? total : 0u);
}
