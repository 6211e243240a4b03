// The word engine, for elements of 32 bits or less. These are reducing actions.
// Their values stay 32 bits wide until they are committed, even for narrower
// elements.

#pragma once

#include "kernels/core/fetch_ops.metal"
#include "kernels/core/float_product.metal"
#include "kernels/scatter/launch/reduce.metal"
#include "kernels/shared/ordered_key.h"

// Replaces a slot by Action::applied(), where Metal has no atomic function for
// the job. Narrow slots share a word, so the result must be whole words.
//
// Invariant: the exchange succeeds only if the word still has the value that
// the new one was computed from, so the other slots in it are unchanged. Words
// are compared as bits, so a NaN cannot make the loop endless.
template <typename Action, typename Value>
inline void
update_by_compare_exchange(Arrays arrays, size_t slot, Value value) {
  uint bytes = arrays.updates.operation->element_bytes;
  device metal::atomic_uint* cell =
      as_words(arrays.cells.memory) + slot * bytes / 4u;
  uint shift = uint(slot) * bytes % 4u * 8u;
  uint field = ~0u >> (32u - 8u * bytes) << shift;
  uint word = load_word(cell);
  uint desired;
  do {
    uint bits = Action::applied(
        (word & field) >> shift, value, *arrays.updates.operation);
    desired = (word & ~field) | (bits << shift & field);
  } while (desired != word && !compare_exchange(cell, word, desired));
}

// Integer sums, products and bitwise reductions, whose low bits do not depend
// on the high ones.
template <Reduction R, typename Source>
struct AccumulateWord {
  typedef Source Values;
  typedef WordMonoid<typename FetchOp<R>::Words> Monoid;
  enum : bool { kIsBatched = true };

  template <typename Offset>
  static uint value(Arrays, Site<Offset>, uint bits) {
    return FetchOp<R>::operand(bits);
  }

  static uint applied(uint bits, uint combined, const constant Operation&) {
    return Monoid::combine(bits, combined);
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, uint combined) {
    if (Values::kIsWidened != 0u ||
        arrays.updates.operation->element_bytes == 4u) {
      Monoid::accumulate(as_words(arrays.cells.memory) + slot, combined);
    } else {
      update_by_compare_exchange<AccumulateWord>(
          arrays, size_t(slot), combined);
    }
  }
};

// Maximum and minimum, of integers and floats alike, as the greatest ordered
// key.
template <typename Source>
struct Extremum32 {
  typedef Source Values;
  typedef MaxMonoid Monoid;
  enum : bool { kIsBatched = false };

  static Ordering ordering(const constant Operation& operation) {
    return ordering_for(operation.reduction, operation.encoding);
  }

  static uint spare_bits(const constant Operation& operation) {
    return 32u - 8u * operation.element_bytes;
  }

  static uint key_of(uint bits, const constant Operation& operation) {
    return ordered_key(bits << spare_bits(operation), ordering(operation));
  }

  template <typename Offset>
  static uint value(Arrays arrays, Site<Offset>, uint bits) {
    return key_of(bits, *arrays.updates.operation);
  }

  static uint
  applied(uint bits, uint best, const constant Operation& operation) {
    uint winner = MaxMonoid::combine(best, key_of(bits, operation));
    return word_of_key(winner, ordering(operation)) >> spare_bits(operation);
  }

  template <typename Word, typename Offset>
  static void fetch_best(Arrays arrays, Offset slot, uint best) {
    device metal::atomic<Word>* cell =
        reinterpret_cast<device metal::atomic<Word>*>(arrays.cells.memory) +
        slot;
    uint bits = uint(metal::atomic_load_explicit(cell, RELAXED));
    Word winner = Word(applied(bits, best, *arrays.updates.operation));
    if (winner > Word(bits)) {
      metal::atomic_fetch_max_explicit(cell, winner, RELAXED);
    } else if (winner < Word(bits)) {
      metal::atomic_fetch_min_explicit(cell, winner, RELAXED);
    }
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, uint best) {
    Encoding encoding = arrays.updates.operation->encoding;
    if (is_float(encoding) || arrays.updates.operation->element_bytes != 4u) {
      update_by_compare_exchange<Extremum32>(arrays, size_t(slot), best);
    } else if (encoding == Encoding::Signed) {
      fetch_best<int>(arrays, slot, best);
    } else {
      fetch_best<uint>(arrays, slot, best);
    }
  }
};

// Multiply and divide, for float32.
template <typename Source>
struct ScaleFloat {
  typedef Source Values;
  typedef FloatProduct Monoid;
  enum : bool { kIsBatched = false };

  template <typename Offset>
  static ulong value(Arrays, Site<Offset>, uint bits) {
    return FloatProduct::normalized(as_type<float>(bits), 0u);
  }

  static uint
  applied(uint bits, ulong product, const constant Operation& operation) {
    bool divides = operation.reduction == Reduction::Divide;
    return as_type<uint>(
        FloatProduct::scale(as_type<float>(bits), product, divides));
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, ulong product) {
    update_by_compare_exchange<ScaleFloat>(arrays, size_t(slot), product);
  }
};
