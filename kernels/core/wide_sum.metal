// The monoid that adds the integers of shared/wide_integer.h.

#pragma once

#include "kernels/block/lanes.metal"
#include "kernels/core/monoids.metal"
#include "kernels/shared/wide_integer.h"

template <uint N>
inline WideInteger<N> shuffle_down(WideInteger<N> own, uint distance) {
  SCATTER64_UNROLL
  for (uint i = 0; i < N; i++) {
    own.words[i] = shuffle_down(own.words[i], distance);
  }
  return own;
}

template <uint N>
struct WideSum {
  typedef WideInteger<N> Value;
  enum : uint { kWords = N };

  static Value identity() {
    Value zero = {};
    return zero;
  }

  static Value combine(Value a, Value b) {
    return a + b;
  }

  // Halves of words are summed, as their sums cannot overflow.
  static Value combine_lanes(Value own) {
    uint carry = 0u;
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      uint low = metal::simd_sum(own.words[i] & 0xffffu) + carry;
      uint high = metal::simd_sum(own.words[i] >> 16) + (low >> 16);
      own.words[i] = high << 16 | (low & 0xffffu);
      carry = high >> 16;
    }
    return own;
  }

  template <typename Cell>
  static void reset(Cell cell) {
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      store_word(cell + i, 0u);
    }
  }

  // The carry chain of accumulate_pair(), over more words. A word that would
  // not change is skipped. That includes a negative value's leading ones, once
  // a carry has turned them into zeros.
  template <typename Cell>
  static void accumulate(Cell cell, Value value) {
    uint carry = 0u;
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      uint part = value.words[i] + carry;
      if (part != 0u) {
        carry = AddWords::carry(AddWords::fetch(cell + i, part), part);
      }
    }
  }

  template <typename Cell>
  static Value read(Cell cell) {
    Value value = {};
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      value.words[i] = load_word(cell + i);
    }
    return value;
  }
};

// accumulate() already skips each word that would not change.
template <uint N>
inline bool needs_commit(WideSum<N>, WideInteger<N>) {
  return true;
}
