// What is done to elements, and how they are ordered. Compiled as C++ and as
// Metal, so that both backends pick the same bits.

#pragma once

#include "kernels/shared/params.h"

enum class Reduction : uint32_t {
  Set,
  Add,
  Subtract,
  Multiply,
  Divide,
  Maximum,
  Minimum,
  And,
  Or,
  Xor,
};

// A bool is an unsigned byte.
enum class Encoding : uint32_t {
  Unsigned,
  Signed,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
};

// Kernels take the dtype at run time. It is a branch that a whole dispatch
// takes alike, where a template argument would multiply the kernels to compile.
struct Operation {
  Reduction reduction;
  Encoding encoding;
  uint32_t element_bytes;
  // Whether there is a ticket for each slot instead of each row.
  uint32_t ticket_per_slot;
  // Of the table in scratch. See table.metal.
  uint32_t table_bits;
  uint32_t position_ndim;
  // What launch/copy.metal copies.
  uint32_t word_count;
  Ordering ordering;
};

inline bool is_float(Encoding encoding) {
  return encoding != Encoding::Unsigned && encoding != Encoding::Signed;
}

inline bool is_sum(Reduction reduction) {
  return reduction == Reduction::Add || reduction == Reduction::Subtract;
}

// Whether the result depends on the order of the updates.
inline bool rounds(Reduction reduction, Encoding encoding) {
  return is_float(encoding) && reduction != Reduction::Set &&
      reduction != Reduction::Maximum && reduction != Reduction::Minimum;
}

// A one-to-one map from a word, with an element at its top, to a rank: a uint
// that is greater if the element is the better maximum or minimum. So the
// winner never depends on the order of updates. -0 is less than +0, and `bias`
// wraps the NaNs of the losing sign round to the top, so that any NaN wins.
struct Ranking {
  uint32_t flip;
  uint32_t magnitude;
  uint32_t bias;
};

inline Ranking ranking_for(Reduction reduction, Encoding encoding) {
  uint32_t sign = encoding == Encoding::Unsigned ? 0u : 0x80000000u;
  uint32_t top = encoding == Encoding::Float16 ? 0x7c000000u : 0x7f800000u;
  Ranking ranking = {
      reduction == Reduction::Maximum ? sign : ~sign,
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

// Ranks for 64-bit floats. Of two with one rank, the earlier wins.
inline uint64_t
rank_of_pair(uint64_t bits, Reduction reduction, Encoding encoding) {
  uint64_t sign = uint64_t(1) << 63;
  uint64_t flip = reduction == Reduction::Maximum ? sign : ~sign;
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
