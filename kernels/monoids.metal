// The ways to combine updates in any order. A monoid has a Value, an
// identity(), combine() for two values and combine_lanes() for a SIMD group.
//
// A cell is kWords atomic words, in device or threadgroup memory, that holds a
// running value. Any number of threads may accumulate() into it at once, during
// which it may be torn; read() is exact after the next barrier or dispatch.

#pragma once

#include "elements.metal"

#define RELAXED metal::memory_order_relaxed

inline uint low_word(ulong value) {
  return uint(value);
}

inline uint high_word(ulong value) {
  return uint(value >> 32);
}

inline ulong from_words(uint low, uint high) {
  return (ulong(high) << 32) | ulong(low);
}

template <typename Cell>
inline uint load_word(Cell word) {
  return metal::atomic_load_explicit(word, RELAXED);
}

template <typename Cell>
inline void store_word(Cell word, uint value) {
  metal::atomic_store_explicit(word, value, RELAXED);
}

// On failure, which may be spurious, `expected` becomes the word's value.
template <typename Cell>
inline bool try_swap(Cell word, thread uint& expected, uint desired) {
  return metal::atomic_compare_exchange_weak_explicit(
      word, &expected, desired, RELAXED, RELAXED);
}

// In 64 bits: a slot that fits an int may lie at a word that does not.
template <typename Monoid, typename Cell>
inline Cell cell_of(Cell cells, size_t slot) {
  return cells + slot * size_t(Monoid::kWords);
}

// For what no SIMD function combines.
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

  // Invariant: each wrap of the low word is seen by exactly one thread, the one
  // whose fetch caused it, and that thread carries it into the high word.
  template <typename Cell>
  static void accumulate(Cell cell, ulong value) {
    uint low = low_word(value);
    uint high = high_word(value);
    if (low != Op::identity()) {
      high += Op::carry(Op::fetch(cell, low), low);
    }
    if (high != Op::identity()) {
      Op::fetch(cell + 1, high);
    }
  }

  template <typename Cell>
  static ulong read(Cell cell) {
    return from_words(load_word(cell), load_word(cell + 1));
  }
};

struct AddWords {
  static uint identity() {
    return 0u;
  }

  static ulong combine(ulong a, ulong b) {
    return a + b;
  }

  static uint combine_lanes(uint word) {
    return metal::simd_sum(word);
  }

  // SIMD sums are 32 bits wide. Halves of the low word leave room for carries.
  static ulong combine_lanes(uint low, uint high) {
    return from_words(metal::simd_sum(low & 0xffffu), metal::simd_sum(high)) +
        (ulong(metal::simd_sum(low >> 16)) << 16);
  }

  template <typename Cell>
  static uint fetch(Cell word, uint value) {
    return metal::atomic_fetch_add_explicit(word, value, RELAXED);
  }

  static uint carry(uint before, uint added) {
    return before + added < added ? 1u : 0u;
  }
};

#define DEFINE_BITWISE_WORDS(Name, neutral, op, simd_op, atomic_op) \
  struct Name {                                                     \
    static uint identity() {                                        \
      return neutral;                                               \
    }                                                               \
    static ulong combine(ulong a, ulong b) {                        \
      return a op b;                                                \
    }                                                               \
    static uint combine_lanes(uint word) {                          \
      return metal::simd_op(word);                                  \
    }                                                               \
    static ulong combine_lanes(uint low, uint high) {               \
      return from_words(combine_lanes(low), combine_lanes(high));   \
    }                                                               \
    template <typename Cell>                                        \
    static uint fetch(Cell word, uint value) {                      \
      return metal::atomic_op(word, value, RELAXED);                \
    }                                                               \
    static uint carry(uint, uint) {                                 \
      return 0u;                                                    \
    }                                                               \
  }

DEFINE_BITWISE_WORDS(AndWords, ~0u, &, simd_and, atomic_fetch_and_explicit);
DEFINE_BITWISE_WORDS(OrWords, 0u, |, simd_or, atomic_fetch_or_explicit);
DEFINE_BITWISE_WORDS(XorWords, 0u, ^, simd_xor, atomic_fetch_xor_explicit);

typedef PairMonoid<AddWords> Sum;
typedef PairMonoid<AndWords> BitAnd;
typedef PairMonoid<OrWords> BitOr;
typedef PairMonoid<XorWords> BitXor;

// For what no atomic function does in both device and threadgroup memory.
template <typename Op, typename Cell>
inline void combine_by_swapping(Cell word, uint value) {
  uint before = load_word(word);
  while (!try_swap(word, before, Op::combine(before, value))) {
  }
}

struct MultiplyWords {
  static uint identity() {
    return 1u;
  }

  static uint combine(uint a, uint b) {
    return a * b;
  }

  static uint combine_lanes(uint word) {
    return metal::simd_product(word);
  }

  template <typename Cell>
  static void fetch(Cell word, uint value) {
    combine_by_swapping<MultiplyWords>(word, value);
  }
};

// The words are the bits of floats.
struct AddFloatWords {
  // -0, as adding +0 would change a -0.
  static uint identity() {
    return 0x80000000u;
  }

  static uint combine(uint a, uint b) {
    return as_type<uint>(as_type<float>(a) + as_type<float>(b));
  }

  static uint combine_lanes(uint word) {
    return as_type<uint>(metal::simd_sum(as_type<float>(word)));
  }

  template <typename Cell>
  static void fetch(Cell word, uint value) {
    combine_by_swapping<AddFloatWords>(word, value);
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

  // The word only grows, so a value that loses to any load of it has lost.
  template <typename Cell>
  static void fetch(Cell word, uint value) {
    if (value > load_word(word)) {
      metal::atomic_fetch_max_explicit(word, value, RELAXED);
    }
  }
};

typedef WordMonoid<MaxWords> Greatest;
