// A prefix sum that one SIMD group takes, 32 counts at a time.

#pragma once

#include "kernels/shared/params.h"

/**
 * Replaces each of `size` counts, which are `stride` apart, by the sum of those
 * before it. The total goes after the last, and is returned.
 */
inline uint
sum_before_each(device uint* counts, uint stride, uint size, uint lane) {
  uint before = 0u;
  for (uint first = 0u; first <= size; first += kSimdWidth) {
    uint at = first + lane;
    uint count = at < size ? counts[at * stride] : 0u;
    uint sum = before + metal::simd_prefix_inclusive_sum(count);
    if (at <= size) {
      counts[at * stride] = sum - count;
    }
    before += metal::simd_sum(count);
  }
  return before;
}
