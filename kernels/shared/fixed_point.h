// Converts between floats and fixed-point integers. Integer addition gives the
// same bits in any order, so a sum of floats that goes through these does too,
// on either backend.
//
// A *term* is one of the floats in a sum. Its *level* is its exponent field,
// with a few more values for the special cases. All the terms of a sum are
// scaled by the same power of two, which puts the leading bit of the largest
// term 33 bits below the top of the integer. Those 33 bits hold the sign and
// the carries of up to 2^32 terms.

#pragma once

#include "kernels/shared/params.h"
#include "kernels/shared/soft_float.h"
#include "kernels/shared/wide_integer.h"

template <typename Real, uint32_t N>
struct FixedPoint {
  typedef typename Real::Bits Bits;
  typedef WideInteger<N> Integer;

  enum : uint32_t {
    // Adding -0 changes nothing, so it has the level of no term at all.
    kMinusZero = 0,
    kMinusInfinity = 2 * Real::kBias + 1,
    kPlusInfinity,
    kNan,
  };

  // The first 64 bits of a positive number, and the exponent to round them
  // with. The lowest bit is also set if any later one is.
  struct Leading {
    uint64_t bits;
    int exponent;
  };

  static bool is_negative(Bits term) {
    return term >= Real::sign_bit();
  }

  static uint32_t level_of(Bits term) {
    uint32_t level = uint32_t(Real::unpacked(term).exponent);
    uint32_t special = is_negative(term) ? kMinusInfinity : kPlusInfinity;
    special = Real::is_nan(term) ? uint32_t(kNan) : special;
    level = level == kMinusInfinity ? special : level;
    return term == Real::sign_bit() ? uint32_t(kMinusZero) : level;
  }

  // `top` is the greatest level in the sum. Bits that fall below the lowest
  // word are dropped, which rounds toward zero. If the sum has an infinity,
  // only negative infinities give a nonzero integer. So to_float() can tell
  // whether infinities of both signs met.
  static Integer to_integer(Bits term, uint32_t top) {
    typename Real::Parts parts = Real::unpacked(term);
    uint64_t significand = uint64_t(parts.significand)
        << (64u - 8u * sizeof(Bits));
    uint32_t high = uint32_t(significand >> 32);
    uint32_t low = uint32_t(significand);
    uint32_t distance =
        top < kMinusInfinity ? top - uint32_t(parts.exponent) : ~0u;
    uint32_t shift = distance % 32u;
    uint32_t first = high >> shift;
    uint32_t second = (high << 1 << (31u - shift)) | low >> shift;
    uint32_t third = low << 1 << (31u - shift);

    Integer size = {};
    uint32_t skipped = distance / 32u;
    SCATTER64_UNROLL
    for (uint32_t i = 0; i < N - 1u; i++) {
      uint32_t word = skipped == i ? first : 0u;
      word = i >= 1u && skipped == i - 1u ? second : word;
      word = i >= 2u && skipped == i - 2u ? third : word;
      size.words[N - 2u - i] = word;
    }
    size.words[0] |= uint32_t(term == (Real::sign_bit() | Real::infinity()));
    return negated_if(is_negative(term), size);
  }

  // sum / count, before it is rounded to any format.
  struct Quotient {
    uint32_t top;
    bool is_zero;
    bool is_negative;
    // Only if the sum is finite and not zero.
    Leading size;
  };

  // The count is at most 2^32, and 0 stands for 1.
  static Quotient quotient_of(Integer sum, uint32_t top, uint64_t count) {
    Integer zero = {};
    Quotient quotient = {
        top, !(sum != zero), sum.words[N - 1u] >> 31 != 0u, {0u, 0}};
    if (top < kMinusInfinity && !quotient.is_zero) {
      quotient.size = leading_bits(
          negated_if(quotient.is_negative, sum),
          int(top) + 32 - int(Real::kBias));
      if (count > 1u) {
        quotient.size = divided(quotient.size, count);
      }
    }
    return quotient;
  }

  // Result is no wider than Real.
  template <typename Result>
  static Bits rounded(Quotient quotient) {
    uint32_t top = quotient.top;
    if (top >= kMinusInfinity) {
      return top == kMinusInfinity ? Result::sign_bit() | Result::infinity()
          : top == kPlusInfinity && quotient.is_zero ? Result::infinity()
                                                     : Result::nan();
    }
    if (quotient.is_zero) {
      return 0u;
    }
    return Result::rounded(
        quotient.is_negative ? Result::sign_bit() : Bits(0),
        Bits(sticky_shift(quotient.size.bits, int(64u - 8u * sizeof(Bits)))),
        quotient.size.exponent + int(Result::kBias));
  }

  template <typename Result>
  static Bits to_float(Integer sum, uint32_t top, uint64_t count) {
    return rounded<Result>(quotient_of(sum, top, count));
  }

  // The top word of `high` and `low` together, moved up by under 32 bits.
  static uint32_t moved_up(uint32_t high, uint32_t low, int count) {
    return high << count | low >> 1 >> (31 - count);
  }

  static Leading leading_bits(Integer size, int exponent) {
    SCATTER64_UNROLL
    for (uint32_t round = 1; round < N; round++) {
      bool moves = size.words[N - 1u] == 0u;
      uint32_t below = 0u;
      SCATTER64_UNROLL
      for (uint32_t i = 0; i < N; i++) {
        uint32_t own = size.words[i];
        size.words[i] = moves ? below : own;
        below = own;
      }
      exponent -= moves ? 32 : 0;
    }
    int zeros = leading_zeros(size.words[N - 1u]);
    uint32_t rest = size.words[N - 3u] << zeros;
    SCATTER64_UNROLL
    for (uint32_t i = 3; i < N; i++) {
      rest |= size.words[i - 3u];
    }
    uint64_t high = moved_up(size.words[N - 1u], size.words[N - 2u], zeros);
    uint32_t low = moved_up(size.words[N - 2u], size.words[N - 3u], zeros);
    Leading leading = {
        high << 32 | low | uint32_t(rest != 0u), exponent - zeros};
    return leading;
  }

  // The remainder is divided too, to refill the bits that the quotient lost.
  static Leading divided(Leading size, uint64_t count) {
    uint64_t rest = size.bits;
    size.bits = 0u;
    while (size.bits >> 63 == 0u) {
      int zeros = size.bits == 0u ? 0 : leading_zeros(size.bits);
      rest <<= zeros;
      uint64_t more = rest / count;
      rest -= more * count;
      size.bits = size.bits << zeros | more;
      size.exponent -= zeros;
    }
    size.bits |= uint32_t(rest != 0u);
    return size;
  }
};

typedef FixedPoint<Binary32, kFixed32Words> FixedPoint32;
typedef FixedPoint<Binary64, kFixed64Words> FixedPoint64;
