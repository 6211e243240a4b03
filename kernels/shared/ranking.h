// How maximum and minimum compare elements. Both backends use it, so that they
// pick the same bits.
//
// An element's rank is an unsigned integer. The element that should win, which
// for a minimum is the lesser, has the greater rank.

#pragma once

#include "kernels/shared/reductions.h"

// Maps a word with an element in its top bits to a rank, and back. No two
// elements have the same rank, so the order of updates cannot change the
// winner. -0 is less than +0, and any NaN wins.
struct Ranking {
  // The bits to invert in every word.
  uint32_t flip;
  // The bits to invert in a negative float as well.
  uint32_t magnitude;
  // Subtracted last. It wraps the NaNs that would rank lowest round to the top.
  uint32_t bias;
};

inline Ranking ranking_for(Reduction reduction, Encoding encoding) {
  uint32_t sign = encoding == Encoding::Unsigned ? 0u : 0x80000000u;
  uint32_t top = encoding == Encoding::Float16 ? 0x7c000000u : 0x7f800000u;
  Ranking ranking = {
      keeps_greatest(reduction) ? sign : ~sign,
      is_float(encoding) ? ~sign : 0u,
      is_float(encoding) ? ~sign ^ top : 0u};
  return ranking;
}

inline uint32_t flip_if_negative(uint32_t word, Ranking ranking) {
  return word >> 31 != 0u ? word ^ ranking.magnitude : word;
}

inline uint32_t rank_of(uint32_t word, Ranking ranking) {
  return (flip_if_negative(word, ranking) ^ ranking.flip) - ranking.bias;
}

inline uint32_t word_of_rank(uint32_t rank, Ranking ranking) {
  return flip_if_negative((rank + ranking.bias) ^ ranking.flip, ranking);
}

// The rank of a float64 or a complex64. Complex numbers can tie, and the caller
// must then keep the earlier one.
inline uint64_t
rank_of_pair(uint64_t bits, Reduction reduction, Encoding encoding) {
  uint64_t sign = uint64_t(1) << 63;
  uint64_t flip = keeps_greatest(reduction) ? sign : ~sign;
  if (encoding == Encoding::Float64) {
    // As rank_of(), twice as wide.
    uint64_t nans = (uint64_t(1) << 52) - 1u;
    return ((bits >= sign ? bits ^ ~sign : bits) ^ flip) - nans;
  }
  // NumPy's order: real part first, zeros alike, and any NaN above the rest.
  Ranking ranking = ranking_for(reduction, Encoding::Float32);
  uint64_t rank = 0u;
  for (uint32_t shift = 0u; shift < 64u; shift += 32u) {
    uint32_t part = uint32_t(bits >> shift);
    if (part << 1 > 0xff000000u) {
      return ~uint64_t(0);
    }
    rank = rank << 32 | rank_of(part << 1 == 0u ? 0u : part, ranking);
  }
  return rank;
}
