// The monoid for products of floats. It keeps the exponent apart, so a product
// cannot overflow or underflow before it reaches its slot. If a slot of 1e-30
// is multiplied by 1e30 twice, the result is finite even if the updates meet
// first.
//
// Invariant: a value, or a cell, stands for fraction * 2^exponent. The low word
// is the fraction: a float of magnitude in [1, 2), a zero, an infinity or a
// NaN. The high word is the exponent. The thread that replaces the fraction
// then adds to the exponent whatever it took out of the fraction. 32 bits are
// enough, as a cell holds the updates of one threadgroup.

#pragma once

#include "kernels/core/monoids.metal"

struct FloatProduct {
  typedef ulong Value;
  enum : uint { kWords = kPairWords };
  enum : uint { kOne = 0x3f800000u, kExponentBits = 0x7f800000u };
  enum : int { kBias = 127 };

  static ulong identity() {
    return kOne;
  }

  static ulong normalized(float fraction, uint exponent) {
    if ((as_type<uint>(fraction) & kExponentBits) == 0u) {
      fraction *= power_of_two(24);
      exponent -= 24u;
    }
    uint bits = as_type<uint>(fraction);
    uint field = bits & kExponentBits;
    if (field == 0u || field == kExponentBits) {
      return bits;
    }
    return from_words(
        (bits ^ field) | kOne, exponent + (field >> 23) - uint(kBias));
  }

  static ulong combine(ulong a, ulong b) {
    return normalized(
        as_type<float>(low_word(a)) * as_type<float>(low_word(b)),
        high_word(a) + high_word(b));
  }

  static ulong combine_lanes(ulong value) {
    return combine_by_shuffles<FloatProduct>(value);
  }

  template <typename Cell>
  static void reset(Cell cell) {
    store_word(cell, kOne);
    store_word(cell + 1, 0u);
  }

  template <typename Cell>
  static void accumulate(Cell cell, ulong factor) {
    uint fraction = load_word(cell);
    ulong product;
    do {
      product = combine(fraction, factor);
    } while (!compare_exchange(cell, fraction, low_word(product)));
    if (high_word(product) != 0u) {
      AddWords::fetch(cell + 1, high_word(product));
    }
  }

  template <typename Cell>
  static ulong read(Cell cell) {
    return normalized(as_type<float>(load_word(cell)), load_word(cell + 1));
  }

  // Multiplies or divides `x`, rounding once. Exponents beyond a float's go
  // first, which is exact unless the result is out of range anyway.
  static float scale(float x, ulong product, bool divides) {
    int exponent = as_type<int>(high_word(product));
    int last = in_range(exponent);
    int excess = exponent - last;
    for (int i = 0; i < 2 && excess != 0; i++) {
      int part = in_range(excess);
      x *= power_of_two(divides ? -part : part);
      excess -= part;
    }
    float factor = as_type<float>(low_word(product)) * power_of_two(last);
    return divides ? x / factor : x * factor;
  }

  static int in_range(int exponent) {
    return metal::max(1 - int(kBias), metal::min(exponent, int(kBias) - 1));
  }

  static float power_of_two(int exponent) {
    return as_type<float>(uint(exponent + kBias) << 23);
  }
};
