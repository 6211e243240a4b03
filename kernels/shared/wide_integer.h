// Two's-complement integers of several 32-bit words.

#pragma once

#include "kernels/shared/encoding.h"

// Every loop over the words is unrolled, so that they stay in registers.
template <uint32_t N>
struct WideInteger {
  // The lowest first.
  uint32_t words[N];
};

template <uint32_t N>
inline bool operator!=(WideInteger<N> a, WideInteger<N> b) {
  uint32_t differences = 0u;
  SCATTER64_UNROLL
  for (uint32_t i = 0; i < N; i++) {
    differences |= a.words[i] ^ b.words[i];
  }
  return differences != 0u;
}

template <uint32_t N>
inline WideInteger<N> operator+(WideInteger<N> a, WideInteger<N> b) {
  uint64_t sum = 0u;
  SCATTER64_UNROLL
  for (uint32_t i = 0; i < N; i++) {
    sum = (sum >> 32) + a.words[i] + b.words[i];
    a.words[i] = uint32_t(sum);
  }
  return a;
}

template <uint32_t N>
inline WideInteger<N> negated_if(bool negates, WideInteger<N> a) {
  // The words up to the first that is not zero are negated, and the rest are
  // inverted.
  uint32_t inverted = 0u;
  SCATTER64_UNROLL
  for (uint32_t i = 0; i < N; i++) {
    uint32_t word = a.words[i];
    a.words[i] = negates ? inverted - word : word;
    inverted = word != 0u ? ~0u : inverted;
  }
  return a;
}
