// The product engine: multiplication of 64-bit integers, modulo 2^64. Factors
// are multiplied into cells in scratch, and a later pass applies those to the
// output.
//
// Invariant: a cell has three words, and the product of its factors is
//
//   odd * (1 + 2^32 * excess) * 2^twos.
//
// Modulo 2^64, (1 + 2^32 a)(1 + 2^32 b) = 1 + 2^32 (a + b), so `excess` is a
// plain sum. A thread that replaces `odd` knows exactly which bits did not fit
// in it, and adds those to `excess`. So no two words need to change at the same
// moment.

#pragma once

#include "kernels/scatter/launch/reduce.metal"

// Newton's iteration, modulo 2^32. The seed is right to 5 bits, and each round
// doubles that.
inline uint inverse_of_odd(uint odd) {
  uint inverse = (3u * odd) ^ 2u;
  for (int i = 0; i < 3; i++) {
    inverse *= 2u - odd * inverse;
  }
  return inverse;
}

// 64 for zero.
inline uint trailing_zeros(ulong value) {
  uint low = low_word(value);
  return low != 0u ? metal::ctz(low) : 32u + metal::ctz(high_word(value));
}

struct Product {
  typedef ulong Value;
  enum : uint { kWords = kProductWords };
  enum : uint { kOdd, kExcess, kTwos };

  static ulong identity() {
    return identity_bits(Reduction::Multiply, Encoding::Unsigned, 8u);
  }

  static ulong combine(ulong a, ulong b) {
    return a * b;
  }

  static ulong combine_lanes(ulong value) {
    return combine_by_shuffles<Product>(value);
  }

  template <typename Cell>
  static void reset(Cell cell) {
    store_word(cell + kOdd, 1u);
    store_word(cell + kExcess, 0u);
    store_word(cell + kTwos, 0u);
  }

  template <typename Cell>
  static void accumulate(Cell cell, ulong factor) {
    uint twos = trailing_zeros(factor);
    if (twos != 0u) {
      // Counting stops once the product is zero, so the count cannot wrap.
      uint count = load_word(cell + kTwos);
      while (count < 64u &&
             !compare_exchange(cell + kTwos, count, count + twos)) {
      }
      if (count + twos >= 64u) {
        return;
      }
      factor >>= twos;
    }
    if (factor == 1) {
      return;
    }
    uint odd = load_word(cell + kOdd);
    while (!compare_exchange(cell + kOdd, odd, odd * low_word(factor))) {
    }
    ulong full = ulong(odd) * factor;
    uint excess = high_word(full) * inverse_of_odd(low_word(full));
    if (excess != 0u) {
      metal::atomic_fetch_add_explicit(cell + kExcess, excess, RELAXED);
    }
  }

  template <typename Cell>
  static ulong read(Cell cell) {
    uint odd = load_word(cell + kOdd);
    uint twos = load_word(cell + kTwos);
    ulong odd_part = from_words(odd, odd * load_word(cell + kExcess));
    return twos < 64u ? odd_part << twos : ulong(0);
  }
};

// A reducing action, whose cells are a table of products.
template <typename Source>
struct AccumulateProduct {
  typedef Source Values;
  typedef Product Monoid;
  enum : bool { kIsBatched = false };

  template <typename Offset>
  static ulong value(Arrays, Site<Offset>, ulong bits) {
    return bits;
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset slot, ulong factor) {
    Product::accumulate(find_cell<Product>(arrays.cells, slot), factor);
  }
};

// Multiplies the product in each cell into its slot.
template <typename Offset>
[[kernel]] void apply_products(
    device ulong* result [[buffer(0)]],
    device uchar* memory [[buffer(1)]],
    const constant TableParams& params [[buffer(2)]],
    GRID_ARGUMENTS) {
  Table table = table_of(memory, params);
  Items<Offset> cells = items_of<Offset>(GRID);
  for (Offset i = cells.first; i < cells.end; i += kSimdWidth) {
    ulong product = Product::read(cell_at<Product>(table, i));
    if (product != Product::identity()) {
      result[slot_of_cell<Product>(table, i)] *= product;
    }
  }
}
