// Whether two elements *tie*: they are equal as numbers, or both are NaN. Bits
// are compared, since a GPU may take a subnormal float for zero.

#pragma once

#include "kernels/shared/ordered_key.h"

// For integers both fields have every bit set, so only equal bits tie.
template <typename Bits>
struct TieRule {
  // All but the sign.
  Bits magnitude;
  Bits infinity;
};

template <typename Bits>
inline TieRule<Bits> tie_rule(Encoding encoding, uint32_t bytes) {
  bool has_nans = is_float(encoding);
  TieRule<Bits> rule = {
      Bits(all_bits(bytes) >> (has_nans ? 1u : 0u)),
      Bits(has_nans ? bits_of_greatest(encoding, bytes) : all_bits(bytes))};
  return rule;
}

// With no branch, so that a loop of them vectorises.
template <typename Bits>
inline bool numbers_tie(Bits a, Bits b, TieRule<Bits> rule) {
  Bits x = a & rule.magnitude;
  Bits y = b & rule.magnitude;
  Bits lesser = x < y ? x : y;
  // Not x | y: a compiler may compute those with abs(), which may flush.
  bool are_zeros = Bits((a | b) & rule.magnitude) == 0u;
  return int(a == b) | int(are_zeros) | int(lesser > rule.infinity);
}

inline bool complex_numbers_tie(uint64_t a, uint64_t b) {
  return ordered_key_of_pair(a, Reduction::Maximum, Encoding::Complex64) ==
      ordered_key_of_pair(b, Reduction::Maximum, Encoding::Complex64);
}
