// A monoid is a way to combine updates that gives the same result in any order.
// It has a Value type, an identity(), combine() for two values, and
// combine_lanes() for the values of a whole SIMD group.
//
// A cell holds a running value, in kWords atomic words of device or threadgroup
// memory. Any number of threads may accumulate() into a cell at once. Its words
// may disagree meanwhile, but read() is exact after the next barrier or
// dispatch.

#pragma once

#include "kernels/core/elements.metal"
#include "kernels/core/pair_atomics.metal"
#include "kernels/shared/hash.h"

using namespace scatter64::detail;

#define RELAXED metal::memory_order_relaxed

// On failure, which may be spurious, `expected` becomes the word's value.
template <typename Cell>
inline bool compare_exchange(Cell word, thread uint& expected, uint desired) {
  return metal::atomic_compare_exchange_weak_explicit(
      word, &expected, desired, RELAXED, RELAXED);
}

// It multiplies twice. With one multiplication, slots at some regular strides
// would all collide.
inline uint hash_key(uint key) {
  key *= kGoldenRatio;
  return (key ^ (key >> 16)) * kGoldenRatio;
}

// Whether writing `value` to a slot could change that slot.
template <typename Monoid>
inline bool needs_commit(Monoid, typename Monoid::Value value) {
  return value != Monoid::identity();
}

// For a monoid that Metal has no SIMD reduction for.
template <typename Monoid>
inline ulong combine_by_shuffles(ulong value) {
  for (ushort mask = 1; mask < kSimdWidth; mask *= 2) {
    uint2 other = metal::simd_shuffle_xor(as_type<uint2>(value), mask);
    value = Monoid::combine(value, as_type<ulong>(other));
  }
  return value;
}

// A monoid whose cell is the value itself, low word first, as in an array.
template <typename Op>
struct PairMonoid {
  typedef ulong Value;
  enum : uint { kWords = kPairWords };

  static ulong identity() {
    return from_words(Op::identity(), Op::identity());
  }

  static ulong combine(ulong a, ulong b) {
    return Op::combine(a, b);
  }

  static ulong combine_lanes(ulong value) {
    return Op::combine_lanes(low_word(value), high_word(value));
  }

  template <typename Cell>
  static void reset(Cell cell) {
    store_word(cell, Op::identity());
    store_word(cell + 1, Op::identity());
  }

  template <typename Cell>
  static void accumulate(Cell cell, ulong value) {
    accumulate_pair<Op>(cell, value);
  }

  template <typename Cell>
  static ulong read(Cell cell) {
    return from_words(load_word(cell), load_word(cell + 1));
  }
};

// accumulate_pair() already skips each word that would not change.
template <typename Op>
inline bool needs_commit(PairMonoid<Op>, ulong) {
  return true;
}

// For an operation that Metal has no atomic function for, in device memory or
// in threadgroup memory.
template <typename Op, typename Cell>
inline void combine_by_compare_exchange(Cell word, uint value) {
  uint before = load_word(word);
  while (!compare_exchange(word, before, Op::combine(before, value))) {
  }
}

struct MultiplyWords {
  static constexpr uint identity() {
    return uint(identity_bits(Reduction::Multiply, Encoding::Unsigned, 4u));
  }

  static uint combine(uint a, uint b) {
    return a * b;
  }

  static uint combine_lanes(uint word) {
    return metal::simd_product(word);
  }

  template <typename Cell>
  static void fetch(Cell word, uint value) {
    combine_by_compare_exchange<MultiplyWords>(word, value);
  }
};

// A monoid whose cell is the value itself, in one word.
template <typename Op>
struct WordMonoid {
  typedef uint Value;
  enum : uint { kWords = kSingleWord };

  static uint identity() {
    return Op::identity();
  }

  static uint combine(uint a, uint b) {
    return uint(Op::combine(a, b));
  }

  static uint combine_lanes(uint value) {
    return Op::combine_lanes(value);
  }

  template <typename Cell>
  static void reset(Cell cell) {
    store_word(cell, Op::identity());
  }

  template <typename Cell>
  static void accumulate(Cell cell, uint value) {
    Op::fetch(cell, value);
  }

  template <typename Cell>
  static uint read(Cell cell) {
    return load_word(cell);
  }
};

struct MaxWords {
  static uint identity() {
    return 0u;
  }

  static uint combine(uint a, uint b) {
    return a > b ? a : b;
  }

  static uint combine_lanes(uint word) {
    return metal::simd_max(word);
  }

  // The word only grows. So if a plain load is already as great as `value`, the
  // costlier atomic maximum can be skipped.
  template <typename Cell>
  static void fetch(Cell word, uint value) {
    if (value > load_word(word)) {
      metal::atomic_fetch_max_explicit(word, value, RELAXED);
    }
  }
};

typedef WordMonoid<MaxWords> MaxMonoid;
