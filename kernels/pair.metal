// The pair engine: atomics straight on the two words of a slot.
//
// These are reducing actions, which the combined and privatized kernels run.
// An action turns an update into a value() of its Monoid. The kernel combines
// the values for one slot as far as it can, then has the action commit() them
// to that slot of the target.

#pragma once

#include "monoids.metal"
#include "walk.metal"

inline device metal::atomic_uint* pair_of(Arrays arrays, size_t slot) {
  return cell_of<Sum>(as_words(arrays.target), slot);
}

template <typename M>
struct Accumulate {
  typedef M Monoid;

  template <typename Offset>
  static ulong value(Arrays arrays, Site<Offset> site) {
    ulong bits = load_update64(arrays, site.update);
    bool negates = arrays.operation->reduction == Reduction::Subtract;
    return negates ? ulong(0) - bits : bits;
  }

  static void commit(Arrays arrays, size_t slot, ulong combined) {
    M::accumulate(pair_of(arrays, slot), combined);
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

  static uint rank(uint word) {
    return Order::rank(word) ^ (Word(-1) < Word(0) ? 0x80000000u : 0u);
  }

  template <typename Offset>
  static uint value(Arrays arrays, Site<Offset> site) {
    return rank(high_word(load_update64(arrays, site.update)));
  }

  static void commit(Arrays arrays, size_t slot, uint best) {
    device metal::atomic_uint* cell = pair_of(arrays, slot);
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

  template <typename Offset>
  static uint value(Arrays arrays, Site<Offset> site) {
    device metal::atomic_uint* cell = pair_of(arrays, size_t(site.slot));
    // Nothing writes the high word in this dispatch, so a plain read is safe.
    uint high = reinterpret_cast<const device uint*>(cell)[1];
    ulong candidate = load_update64(arrays, site.update);
    return high_word(candidate) == high ? Order::rank(low_word(candidate)) : 0u;
  }

  static void commit(Arrays arrays, size_t slot, uint best) {
    device metal::atomic_uint* cell = pair_of(arrays, slot);
    if (best > Order::rank(load_word(cell))) {
      Order::fetch_best(cell, Order::rank(best));
    }
  }
};
