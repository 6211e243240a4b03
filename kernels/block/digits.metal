// Compares the 5-bit digits that the lanes of a SIMD group hold. There are as
// many digits as lanes, so lane d counts digit d, with no threadgroup memory.

#pragma once

#include "kernels/block/lanes.metal"
#include "kernels/core/elements.metal"

struct DigitCounts {
  // The number of earlier lanes with the same digit.
  uint ahead;
  // The number of lanes whose digit is this lane's number.
  uint tally;
};

/** Every lane must call it. Only those with `takes_part` are counted. */
inline DigitCounts compare_digits(uint digit, bool takes_part, uint lane) {
  uint with_digit = ballot(takes_part);
  uint with_lane = with_digit;
  for (uint bit = 1u; bit < kSimdWidth; bit *= 2u) {
    uint ones = ballot((digit & bit) != 0u);
    with_digit &= (digit & bit) != 0u ? ones : ~ones;
    with_lane &= (lane & bit) != 0u ? ones : ~ones;
  }
  DigitCounts counts = {
      metal::popcount(low_bits(with_digit, lane)), metal::popcount(with_lane)};
  return counts;
}
