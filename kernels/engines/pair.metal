// The pair engine: atomics straight on the two words of a slot.
//
// These are reducing actions, which the kernels in launch/ run.
// An action turns an update into a value() of its Monoid. The kernel combines
// the values for one slot as far as it can, then has the action commit() them
// to that slot of the target.

#pragma once

#include "kernels/core/monoids.metal"
#include "kernels/core/site.metal"

// Twice an int fits a uint, which the hardware can add to an address for free.
inline device metal::atomic_uint* pair_of(Arrays arrays, int slot) {
  return as_words(arrays.target) + 2u * uint(slot);
}

inline device metal::atomic_uint* pair_of(Arrays arrays, long slot) {
  return as_words(arrays.target) + 2 * slot;
}

template <typename M, bool Negates = false>
struct Accumulate {
  typedef M Monoid;

  template <typename Offset>
  static ulong value(Arrays arrays, Site<Offset> site) {
    ulong bits = load_update64(arrays, site.update);
    return Negates ? ulong(0) - bits : bits;
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, ulong combined) {
    M::accumulate(pair_of(arrays, slot), combined);
  }
};

typedef Accumulate<Sum, true> SubtractPair;

// Maximum and minimum take two dispatches, RaiseHigh and then RaiseLow. Both
// combine ranks. See pair_atomics.metal.

template <typename Order, typename Word>
struct RaiseHigh {
  typedef Greatest Monoid;

  template <typename Offset>
  static uint value(Arrays arrays, Site<Offset> site) {
    return high_rank<Order, Word>(
        high_word(load_update64(arrays, site.update)));
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, uint best) {
    raise_high<Order, Word>(pair_of(arrays, slot), best);
  }
};

template <typename Order>
struct RaiseLow {
  typedef Greatest Monoid;

  template <typename Offset>
  static uint value(Arrays arrays, Site<Offset> site) {
    device metal::atomic_uint* cell = pair_of(arrays, site.slot);
    // Nothing writes the high word in this dispatch, so a plain read is safe.
    uint high = reinterpret_cast<const device uint*>(cell)[1];
    return low_rank<Order>(load_update64(arrays, site.update), high);
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, uint best) {
    raise_low<Order>(pair_of(arrays, slot), best);
  }
};
