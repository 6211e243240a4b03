// The pair engine, for 64-bit integers. It applies 32-bit atomics straight to
// the two words of each slot. These are reducing actions, and the algorithms
// behind them are in core/pair_atomics.metal.

#pragma once

#include "kernels/core/fetch_ops.metal"
#include "kernels/core/site.metal"
#include "kernels/core/updates.metal"

// Twice an int fits a uint, which the hardware can add to an address for free.
inline device metal::atomic_uint* pair_of(Arrays arrays, int slot) {
  return as_words(arrays.target) + 2u * uint(slot);
}

inline device metal::atomic_uint* pair_of(Arrays arrays, long slot) {
  return as_words(arrays.target) + 2 * slot;
}

template <Reduction R>
struct AccumulatePair {
  typedef PairMonoid<typename FetchOp<R>::Words> Monoid;

  template <typename Offset>
  static ulong value(Arrays arrays, Site<Offset> site) {
    return FetchOp<R>::operand(load_update64(arrays, site.update));
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, ulong combined) {
    Monoid::accumulate(pair_of(arrays, slot), combined);
  }
};

// A sum of narrower integers.
struct WidenIntoPair {
  typedef PairMonoid<AddWords> Monoid;

  template <typename Offset>
  static ulong value(Arrays arrays, Site<Offset> site) {
    return load_integer_update<ulong>(arrays, site.update);
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, ulong combined) {
    Monoid::accumulate(pair_of(arrays, slot), combined);
  }
};

// Maximum and minimum take two dispatches: ExtremumHigh, and then ExtremumLow.
// The values that they combine are the ranks of words.

template <typename Order, typename Word>
struct ExtremumHigh {
  typedef MaxMonoid Monoid;

  template <typename Offset>
  static uint value(Arrays arrays, Site<Offset> site) {
    return high_rank<Order, Word>(
        high_word(load_update64(arrays, site.update)));
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, uint best) {
    update_high_word<Order, Word>(pair_of(arrays, slot), best);
  }
};

template <typename Order>
struct ExtremumLow {
  typedef MaxMonoid Monoid;

  template <typename Offset>
  static uint value(Arrays arrays, Site<Offset> site) {
    device metal::atomic_uint* cell = pair_of(arrays, site.slot);
    // Nothing writes the high word in this dispatch, so a plain read is safe.
    uint high = reinterpret_cast<const device uint*>(cell)[1];
    return low_rank<Order>(load_update64(arrays, site.update), high);
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, uint best) {
    update_low_word<Order>(pair_of(arrays, slot), best);
  }
};
