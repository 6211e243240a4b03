// The pair engine, for 64-bit integers. It applies 32-bit atomics straight to
// the two words of each slot. These are reducing actions, and the algorithms
// behind them are in core/pair_atomics.metal.

#pragma once

#include "kernels/core/fetch_ops.metal"
#include "kernels/scatter/launch/reduce.metal"

// Twice an int fits a uint, which the hardware can add to an address for free.
inline device metal::atomic_uint* pair_of(Arrays arrays, int slot) {
  return as_words(arrays.cells.memory) + 2u * uint(slot);
}

inline device metal::atomic_uint* pair_of(Arrays arrays, long slot) {
  return as_words(arrays.cells.memory) + 2 * slot;
}

template <Reduction R, typename Source>
struct AccumulatePair {
  typedef Source Values;
  typedef PairMonoid<typename FetchOp<R>::Words> Monoid;
  enum : bool { kIsBatched = true };

  template <typename Offset>
  static ulong value(Arrays, Site<Offset>, ulong bits) {
    return FetchOp<R>::operand(bits);
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, ulong combined) {
    Monoid::accumulate(pair_of(arrays, slot), combined);
  }
};

// Maximum and minimum take two dispatches: ExtremumHigh, and then ExtremumLow.
// The values that they combine are the ordered keys of words.

template <typename Order, typename Word, typename Source>
struct ExtremumHigh {
  typedef Source Values;
  typedef MaxMonoid Monoid;
  enum : bool { kIsBatched = true };

  template <typename Offset>
  static uint value(Arrays, Site<Offset>, ulong bits) {
    return high_key<Order, Word>(high_word(bits));
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, uint best) {
    update_high_word<Order, Word>(pair_of(arrays, slot), best);
  }
};

template <typename Order, typename Source>
struct ExtremumLow {
  typedef Source Values;
  typedef MaxMonoid Monoid;
  enum : bool { kIsBatched = true };

  template <typename Offset>
  static uint value(Arrays arrays, Site<Offset> site, ulong bits) {
    device metal::atomic_uint* cell = pair_of(arrays, site.slot);
    // Nothing writes the high word in this dispatch, so a plain read is safe.
    uint high = reinterpret_cast<const device uint*>(cell)[1];
    return low_key<Order>(bits, high);
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, uint best) {
    update_low_word<Order>(pair_of(arrays, slot), best);
  }
};
