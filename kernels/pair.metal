// The pair engine: atomics straight on the two words of a slot.
//
// These are reducing actions, which the combined and privatized kernels run.
// An action turns an update into a value() of its Monoid. The kernel combines
// the values for one slot as far as it can, then has the action commit() them
// to the slot's cell, which is kWords long, in the target.

#pragma once

#include "monoids.metal"

template <typename M>
struct Accumulate {
  typedef M Monoid;
  enum : uint { kWords = M::kWords };

  static ulong
  value(const device ulong* update, uint, device metal::atomic_uint*) {
    return *update;
  }

  static void commit(device metal::atomic_uint* cell, ulong combined) {
    M::accumulate(cell, combined);
  }
};

struct Subtract {
  typedef Sum Monoid;
  enum : uint { kWords = kPairWords };

  static ulong
  value(const device ulong* update, uint, device metal::atomic_uint*) {
    return ulong(0) - *update;
  }

  static void commit(device metal::atomic_uint* cell, ulong combined) {
    Sum::accumulate(cell, combined);
  }
};

// Puts the identity of M in each cell of scratch that it visits. As a reducing
// action it stores once for a run of updates to the same cell.
template <typename M>
struct Reset {
  typedef Greatest Monoid;
  enum : uint { kWords = M::kWords };

  static uint value(const device ulong*, uint, device metal::atomic_uint*) {
    return 1u;
  }

  static void commit(device metal::atomic_uint* cell, uint) {
    M::reset(cell);
  }
};

// Maximum and minimum take two dispatches, RaiseHigh and then RaiseLow.
//
// Invariant: after RaiseHigh a slot's high word is final, and its low word is
// the operand's if that high word is the operand's, or else the worst there is.
// So RaiseLow need only look at the updates that share the high word.
//
// Both combine ranks: a word recoded so that a better one is a greater uint.
// Taking the rank of a rank gives the word back.

struct Ascending {
  static uint rank(uint word) {
    return word;
  }

  template <typename Cell, typename Word>
  static Word fetch_best(Cell cell, Word word) {
    return metal::atomic_fetch_max_explicit(cell, word, RELAXED);
  }
};

struct Descending {
  static uint rank(uint word) {
    return ~word;
  }

  template <typename Cell, typename Word>
  static Word fetch_best(Cell cell, Word word) {
    return metal::atomic_fetch_min_explicit(cell, word, RELAXED);
  }
};

// Word is int for int64 and uint for uint64.
template <typename Order, typename Word>
struct RaiseHigh {
  typedef Greatest Monoid;
  enum : uint { kWords = kPairWords };

  static uint rank(uint word) {
    return Order::rank(word) ^ (Word(-1) < Word(0) ? 0x80000000u : 0u);
  }

  static uint
  value(const device ulong* update, uint, device metal::atomic_uint*) {
    return rank(high_word(*update));
  }

  static void commit(device metal::atomic_uint* cell, uint best) {
    device metal::atomic<Word>* high =
        reinterpret_cast<device metal::atomic<Word>*>(cell + 1);
    if (best > rank(uint(metal::atomic_load_explicit(high, RELAXED))) &&
        best > rank(uint(Order::fetch_best(high, Word(rank(best)))))) {
      store_word(cell, Order::rank(0u));
    }
  }
};

// The low word is unsigned in both dtypes.
template <typename Order>
struct RaiseLow {
  typedef Greatest Monoid;
  enum : uint { kWords = kPairWords };

  static uint
  value(const device ulong* update, uint, device metal::atomic_uint* cell) {
    // Nothing writes the high word in this dispatch, so a plain read is safe.
    uint high = reinterpret_cast<const device uint*>(cell)[1];
    ulong candidate = *update;
    return high_word(candidate) == high ? Order::rank(low_word(candidate)) : 0u;
  }

  static void commit(device metal::atomic_uint* cell, uint best) {
    if (best > Order::rank(load_word(cell))) {
      Order::fetch_best(cell, Order::rank(best));
    }
  }
};
