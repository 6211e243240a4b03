// How maximum and minimum compare elements. Both backends use it, so that they
// pick the same bits.
//
// An element's ordered key is an unsigned integer. The element that should win,
// which for a minimum is the lesser, has the greater ordered key.

#pragma once

#include "kernels/shared/reductions.h"

// Maps a word with an element in its top bits to an ordered key, and back. No
// two elements have the same ordered key, so the order of updates cannot change
// the winner. -0 is less than +0, and any NaN wins.
struct Ordering {
  // The bits to invert in every word.
  uint32_t flip;
  // The bits to invert in a negative float as well.
  uint32_t magnitude;
  // Subtracted last. It wraps the NaNs that would come lowest round to the top.
  uint32_t bias;
};

inline Ordering ordering_for(Reduction reduction, Encoding encoding) {
  uint32_t sign = encoding == Encoding::Unsigned ? 0u : 0x80000000u;
  uint32_t top = encoding == Encoding::Float16 ? 0x7c000000u : 0x7f800000u;
  Ordering ordering = {
      keeps_greatest(reduction) ? sign : ~sign,
      is_float(encoding) ? ~sign : 0u,
      is_float(encoding) ? ~sign ^ top : 0u};
  return ordering;
}

inline uint32_t flip_if_negative(uint32_t word, Ordering ordering) {
  return word >> 31 != 0u ? word ^ ordering.magnitude : word;
}

inline uint32_t ordered_key(uint32_t word, Ordering ordering) {
  return (flip_if_negative(word, ordering) ^ ordering.flip) - ordering.bias;
}

inline uint32_t word_of_key(uint32_t key, Ordering ordering) {
  return flip_if_negative((key + ordering.bias) ^ ordering.flip, ordering);
}

// The ordered key of a float64 or a complex64. Complex numbers can tie, and the
// caller must then keep the earlier one.
inline uint64_t
ordered_key_of_pair(uint64_t bits, Reduction reduction, Encoding encoding) {
  uint64_t sign = uint64_t(1) << 63;
  uint64_t flip = keeps_greatest(reduction) ? sign : ~sign;
  if (encoding == Encoding::Float64) {
    // As ordered_key(), twice as wide.
    uint64_t nans = (uint64_t(1) << 52) - 1u;
    return ((bits >= sign ? bits ^ ~sign : bits) ^ flip) - nans;
  }
  // NumPy's order: real part first, zeros alike, and any NaN above the rest.
  Ordering ordering = ordering_for(reduction, Encoding::Float32);
  uint64_t key = 0u;
  for (uint32_t shift = 0u; shift < 64u; shift += 32u) {
    uint32_t part = uint32_t(bits >> shift);
    if (part << 1 > 0xff000000u) {
      return ~uint64_t(0);
    }
    key = key << 32 | ordered_key(part << 1 == 0u ? 0u : part, ordering);
  }
  return key;
}
