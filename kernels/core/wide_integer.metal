// Two's-complement integers of several 32-bit words, and the monoid that adds
// them. Every loop is unrolled, so that the words stay in registers.

#pragma once

#include "kernels/core/lanes.metal"
#include "kernels/core/monoids.metal"

template <uint N>
struct WideInteger {
  // The lowest first.
  uint words[N];
};

template <uint N>
inline bool operator!=(WideInteger<N> a, WideInteger<N> b) {
  uint differences = 0u;
#pragma clang loop unroll(full)
  for (uint i = 0; i < N; i++) {
    differences |= a.words[i] ^ b.words[i];
  }
  return differences != 0u;
}

template <uint N>
inline WideInteger<N>
either(bool is_first, WideInteger<N> a, WideInteger<N> b) {
#pragma clang loop unroll(full)
  for (uint i = 0; i < N; i++) {
    a.words[i] = is_first ? a.words[i] : b.words[i];
  }
  return a;
}

template <uint N>
inline WideInteger<N> shuffle_down(WideInteger<N> own, uint distance) {
#pragma clang loop unroll(full)
  for (uint i = 0; i < N; i++) {
    own.words[i] = shuffle_down(own.words[i], distance);
  }
  return own;
}

template <uint N>
inline WideInteger<N> negated_if(bool negates, WideInteger<N> a) {
  // The words up to the first that is not zero are negated, and the rest are
  // inverted.
  uint inverted = 0u;
#pragma clang loop unroll(full)
  for (uint i = 0; i < N; i++) {
    uint word = a.words[i];
    a.words[i] = negates ? inverted - word : word;
    inverted = word != 0u ? ~0u : inverted;
  }
  return a;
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
    ulong sum = 0u;
#pragma clang loop unroll(full)
    for (uint i = 0; i < N; i++) {
      sum = ulong(high_word(sum)) + a.words[i] + b.words[i];
      a.words[i] = low_word(sum);
    }
    return a;
  }

  // Halves of words are summed, as their sums cannot overflow.
  static Value combine_lanes(Value own) {
    uint carry = 0u;
#pragma clang loop unroll(full)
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
#pragma clang loop unroll(full)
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
#pragma clang loop unroll(full)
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
#pragma clang loop unroll(full)
    for (uint i = 0; i < N; i++) {
      value.words[i] = load_word(cell + i);
    }
    return value;
  }
};
