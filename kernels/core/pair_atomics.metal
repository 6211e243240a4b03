// Atomics for 64-bit integers, made of atomics on their two 32-bit words.
// mlx_scatter64.metal_header() returns this file. So it includes none of ours,
// and its names outside `detail` are public.
//
// While threads update a slot, its two words may disagree. The slot is exact
// after the dispatch, or after a barrier that all of those threads pass.

#ifndef SCATTER64_PAIR_ATOMICS
#define SCATTER64_PAIR_ATOMICS

#include <metal_stdlib>

namespace scatter64 {
namespace detail {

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
  return metal::atomic_load_explicit(word, metal::memory_order_relaxed);
}

template <typename Cell>
inline void store_word(Cell word, uint value) {
  metal::atomic_store_explicit(word, value, metal::memory_order_relaxed);
}

struct AddWords {
  static constexpr uint identity() {
    return 0u;
  }

  static ulong combine(ulong a, ulong b) {
    return a + b;
  }

  static uint combine_lanes(uint word) {
    return metal::simd_sum(word);
  }

  // SIMD sums are 32 bits wide, so the low words lose their carry. `bound`
  // exceeds their true sum >> 16 by at most 32, which is enough to find it.
  static ulong combine_lanes(uint low, uint high) {
    uint sum = metal::simd_sum(low);
    uint bound = metal::simd_sum((low >> 16) + 1u);
    uint carry = (bound - (sum >> 16)) >> 16;
    return from_words(sum, metal::simd_sum(high) + carry);
  }

  template <typename Cell>
  static uint fetch(Cell word, uint value) {
    return metal::atomic_fetch_add_explicit(
        word, value, metal::memory_order_relaxed);
  }

  static uint carry(uint before, uint added) {
    return before + added < added ? 1u : 0u;
  }
};

#define SCATTER64_BITWISE_WORDS(Name, neutral, op, simd_op, atomic_op)   \
  struct Name {                                                          \
    static constexpr uint identity() {                                   \
      return neutral;                                                    \
    }                                                                    \
    static ulong combine(ulong a, ulong b) {                             \
      return a op b;                                                     \
    }                                                                    \
    static uint combine_lanes(uint word) {                               \
      return metal::simd_op(word);                                       \
    }                                                                    \
    static ulong combine_lanes(uint low, uint high) {                    \
      return from_words(combine_lanes(low), combine_lanes(high));        \
    }                                                                    \
    template <typename Cell>                                             \
    static uint fetch(Cell word, uint value) {                           \
      return metal::atomic_op(word, value, metal::memory_order_relaxed); \
    }                                                                    \
    static uint carry(uint, uint) {                                      \
      return 0u;                                                         \
    }                                                                    \
  }

SCATTER64_BITWISE_WORDS(AndWords, ~0u, &, simd_and, atomic_fetch_and_explicit);
SCATTER64_BITWISE_WORDS(OrWords, 0u, |, simd_or, atomic_fetch_or_explicit);
SCATTER64_BITWISE_WORDS(XorWords, 0u, ^, simd_xor, atomic_fetch_xor_explicit);
#undef SCATTER64_BITWISE_WORDS

// A cell points to the low word, and the high word follows it.
//
// Invariant: each wrap of the low word is seen by exactly one thread, the one
// whose fetch caused it, and that thread carries it into the high word.
template <typename Op, typename Cell>
inline void accumulate_pair(Cell cell, ulong value) {
  uint low = low_word(value);
  uint high = high_word(value);
  if (low != Op::identity()) {
    high += Op::carry(Op::fetch(cell, low), low);
  }
  if (high != Op::identity()) {
    Op::fetch(cell + 1, high);
  }
}

template <typename Word, typename T>
inline device metal::atomic<Word>* words_of(device T* memory) {
  return reinterpret_cast<device metal::atomic<Word>*>(memory);
}

template <typename Word, typename T>
inline threadgroup metal::atomic<Word>* words_of(threadgroup T* memory) {
  return reinterpret_cast<threadgroup metal::atomic<Word>*>(memory);
}

// Maximum and minimum take two passes over the updates: update_high_word(), and
// then update_low_word().
//
// Invariant: after the first pass, a slot's high word is final. If that word
// has not changed, neither has the low word. Otherwise the low word is the
// worst possible. So the second pass need only look at the updates whose high
// word equals the slot's.
//
// Both take ordered keys. An ordered key is a word recoded so that a better one
// is a greater uint. Taking the ordered key of an ordered key gives the word
// back.

struct Ascending {
  static uint key_of(uint word) {
    return word;
  }

  template <typename Cell, typename Word>
  static Word fetch_best(Cell cell, Word word) {
    return metal::atomic_fetch_max_explicit(
        cell, word, metal::memory_order_relaxed);
  }
};

struct Descending {
  static uint key_of(uint word) {
    return ~word;
  }

  template <typename Cell, typename Word>
  static Word fetch_best(Cell cell, Word word) {
    return metal::atomic_fetch_min_explicit(
        cell, word, metal::memory_order_relaxed);
  }
};

// Word is int for int64 and uint for uint64.
template <typename Order, typename Word>
inline uint high_key(uint word) {
  return Order::key_of(word) ^ (Word(-1) < Word(0) ? 0x80000000u : 0u);
}

template <typename Order, typename Word, typename Cell>
inline void update_high_word(Cell cell, uint best) {
  Word word = Word(high_key<Order, Word>(best));
  if (best > high_key<Order, Word>(load_word(cell + 1)) &&
      best > high_key<Order, Word>(
                 uint(Order::fetch_best(words_of<Word>(cell + 1), word)))) {
    store_word(cell, Order::key_of(0u));
  }
}

// The low word is unsigned in both dtypes.
template <typename Order>
inline uint low_key(ulong candidate, uint high) {
  return high_word(candidate) == high ? Order::key_of(low_word(candidate)) : 0u;
}

template <typename Order, typename Cell>
inline void update_low_word(Cell cell, uint best) {
  if (best > Order::key_of(load_word(cell))) {
    Order::fetch_best(cell, Order::key_of(best));
  }
}

} // namespace detail

// The public functions. `settled` is what the slot held after the first pass,
// of which only the high word is used.
// clang-format off
#define SCATTER64_ACCUMULATE(name, Op, space, T)                              \
  inline void name(space T* slot, T value) {                                  \
    detail::accumulate_pair<detail::Op>(                                      \
        detail::words_of<uint>(slot), ulong(value));                          \
  }
#define SCATTER64_PASSES(name, Order, space, T, Word)                         \
  inline void name##_high(space T* slot, T value) {                           \
    uint high = detail::high_word(ulong(value));                              \
    detail::update_high_word<detail::Order, Word>(                            \
        detail::words_of<uint>(slot),                                         \
        detail::high_key<detail::Order, Word>(high));                        \
  }                                                                           \
  inline void name##_low(space T* slot, T value, T settled) {                 \
    uint high = detail::high_word(ulong(settled));                            \
    detail::update_low_word<detail::Order>(                                   \
        detail::words_of<uint>(slot),                                         \
        detail::low_key<detail::Order>(ulong(value), high));                 \
  }
#define SCATTER64_ATOMICS(space, T, Word)                                     \
  SCATTER64_ACCUMULATE(atomic_add, AddWords, space, T)                        \
  SCATTER64_ACCUMULATE(atomic_and, AndWords, space, T)                        \
  SCATTER64_ACCUMULATE(atomic_or, OrWords, space, T)                          \
  SCATTER64_ACCUMULATE(atomic_xor, XorWords, space, T)                        \
  SCATTER64_PASSES(atomic_max, Ascending, space, T, Word)                     \
  SCATTER64_PASSES(atomic_min, Descending, space, T, Word)

SCATTER64_ATOMICS(device, long, int)
SCATTER64_ATOMICS(device, ulong, uint)
SCATTER64_ATOMICS(threadgroup, long, int)
SCATTER64_ATOMICS(threadgroup, ulong, uint)
// clang-format on

#undef SCATTER64_ACCUMULATE
#undef SCATTER64_PASSES
#undef SCATTER64_ATOMICS

} // namespace scatter64

#endif
