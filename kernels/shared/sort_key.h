// How a sort compares elements. Both backends use it, so that they give the
// same order.
//
// An element's *sort key* is an unsigned integer of the same width, and a sort
// puts lesser sort keys first. Unlike in ordered_key.h, -0 ties with +0, and
// all NaNs tie. They come last in both directions.

#pragma once

#include "kernels/shared/encoding.h"

struct SortRule {
  // The bits to invert first.
  uint64_t flip;
  // These two are 0 for integers.
  uint64_t magnitude;
  uint64_t infinity;
};

inline SortRule sort_rule(Encoding encoding, uint32_t bytes, bool descends) {
  uint64_t magnitude = all_bits(bytes) >> 1, sign = magnitude + 1u;
  if (is_float(encoding)) {
    return {descends ? sign : 0u, magnitude, bits_of_greatest(encoding, bytes)};
  }
  uint64_t flip = encoding == Encoding::Signed ? sign : 0u;
  return {descends ? flip ^ all_bits(bytes) : flip, 0u, 0u};
}

// A float's sort key keeps its trailing zeros, so that a radix sort can skip
// them.
template <bool IsFloat, typename Bits>
inline Bits sort_key(Bits element, SortRule rule) {
  Bits bits = element ^ Bits(rule.flip);
  if constexpr (IsFloat) {
    Bits magnitude = bits & Bits(rule.magnitude);
    Bits zero = Bits(rule.magnitude + 1u), infinity = Bits(rule.infinity);
    Bits key = bits < zero ? zero + magnitude : zero - magnitude;
    return magnitude > infinity ? Bits(zero | infinity | infinity >> 1) : key;
  } else {
    return bits;
  }
}
