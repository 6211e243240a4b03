// Converts between floats and the fixed-point integers of
// engines/fixed_point.metal.
//
// A *term* is one of the floats in a sum. Its *level* is its exponent field,
// with a few more values for the special cases. All the terms of a sum are
// scaled by the same power of two, which puts the leading bit of the largest
// term 33 bits below the top of the integer. Those 33 bits hold the sign and
// the carries of up to 2^32 terms.

#pragma once

#include "kernels/core/wide_integer.metal"
#include "kernels/shared/soft_float.h"

template <typename Real, uint N>
struct FixedPoint {
  typedef typename Real::Bits Bits;
  typedef WideInteger<N> Integer;

  enum : uint {
    // Adding -0 changes nothing, so it has the level of no term at all.
    kMinusZero = 0,
    kMinusInfinity = 2 * Real::kBias + 1,
    kPlusInfinity,
    kNan,
  };

  static bool is_negative(Bits term) {
    return term >= Real::sign_bit();
  }

  static uint level_of(Bits term) {
    uint level = uint(Real::unpacked(term).exponent);
    uint special = is_negative(term) ? kMinusInfinity : kPlusInfinity;
    special = Real::is_nan(term) ? uint(kNan) : special;
    level = level == kMinusInfinity ? special : level;
    return term == Real::sign_bit() ? uint(kMinusZero) : level;
  }

  // `top` is the greatest level in the sum. Bits that fall below the lowest
  // word are dropped, which rounds toward zero. If the sum has an infinity,
  // only negative infinities give a nonzero integer. So to_float() can tell
  // whether infinities of both signs met.
  static Integer to_integer(Bits term, uint top) {
    typename Real::Parts parts = Real::unpacked(term);
    ulong significand = ulong(parts.significand) << (64u - 8u * sizeof(Bits));
    uint high = high_word(significand);
    uint low = low_word(significand);
    uint distance = top < kMinusInfinity ? top - uint(parts.exponent) : ~0u;
    uint shift = distance % 32u;
    uint first = high >> shift;
    uint second = (high << 1 << (31u - shift)) | low >> shift;
    uint third = low << 1 << (31u - shift);

    Integer size = {};
    uint skipped = distance / 32u;
#pragma clang loop unroll(full)
    for (uint i = 0; i + 1u < N; i++) {
      uint word = skipped == i ? first : 0u;
      word = i >= 1u && skipped == i - 1u ? second : word;
      word = i >= 2u && skipped == i - 2u ? third : word;
      size.words[N - 2u - i] = word;
    }
    size.words[0] |= uint(term == (Real::sign_bit() | Real::infinity()));
    return negated_if(is_negative(term), size);
  }

  // Rounds a sum to the format of Result, which is no wider than Real.
  template <typename Result>
  static Bits to_float(Integer sum, uint top) {
    bool is_zero = !(sum != WideSum<N>::identity());
    if (top >= kMinusInfinity) {
      return top == kMinusInfinity ? Result::sign_bit() | Result::infinity()
          : top == kPlusInfinity && is_zero ? Result::infinity()
                                            : Result::nan();
    }
    if (is_zero) {
      return 0u;
    }
    bool is_below_zero = sum.words[N - 1u] >> 31 != 0u;
    int exponent = int(top) + 32 - int(Real::kBias) + int(Result::kBias);
    ulong leading = leading_bits(negated_if(is_below_zero, sum), exponent);
    return Result::rounded(
        is_below_zero ? Result::sign_bit() : Bits(0),
        Bits(sticky_shift(leading, int(64u - 8u * sizeof(Bits)))),
        exponent);
  }

  // The 64 bits that begin at the highest set bit. The lowest of them is also
  // set if any bit below them is. The count of leading zeros is subtracted from
  // `exponent`.
  static ulong leading_bits(Integer size, thread int& exponent) {
    while (size.words[N - 1u] == 0u) {
#pragma clang loop unroll(full)
      for (uint i = N - 1u; i > 0u; i--) {
        size.words[i] = size.words[i - 1u];
      }
      size.words[0] = 0u;
      exponent -= 32;
    }
    int zeros = leading_zeros(size.words[N - 1u]);
    exponent -= zeros;
    ulong below = ulong(size.words[N - 3u]) << zeros;
    uint rest = low_word(below);
#pragma clang loop unroll(full)
    for (uint i = 0; i + 3u < N; i++) {
      rest |= size.words[i];
    }
    return from_words(size.words[N - 2u], size.words[N - 1u]) << zeros |
        high_word(below) | uint(rest != 0u);
  }
};
