// IEEE 754 arithmetic done with integers, rounded to nearest even. Metal has no
// binary64. In the formats that it does have, it may flush subnormals to zero,
// truncate, or fuse operations.

#pragma once

#include "kernels/shared/encoding.h"

#ifndef __METAL_VERSION__
#include <bit>
#endif

inline int leading_zeros(uint32_t word) {
#ifdef __METAL_VERSION__
  return int(metal::clz(word));
#else
  return std::countl_zero(word);
#endif
}

inline int leading_zeros(uint64_t word) {
  uint32_t high = uint32_t(word >> 32);
  return high != 0u ? leading_zeros(high) : 32 + leading_zeros(uint32_t(word));
}

// "Sticky": the lowest bit of the result is set if any bit below it was.
template <typename Word>
inline Word sticky_shift(Word word, int count) {
  if (count >= int(8 * sizeof(Word))) {
    return Word(word != 0u);
  }
  Word kept = word >> count;
  return kept | Word(kept << count != word);
}

inline uint32_t sticky_high_product(uint32_t a, uint32_t b) {
  return uint32_t(sticky_shift(uint64_t(a) * b, 32));
}

inline uint64_t sticky_high_product(uint64_t a, uint64_t b) {
  uint64_t a0 = uint32_t(a);
  uint64_t b0 = uint32_t(b);
  uint64_t low = a0 * b0;
  uint64_t cross = (a >> 32) * b0 + (low >> 32);
  uint64_t middle = a0 * (b >> 32) + uint32_t(cross);
  uint64_t high = (a >> 32) * (b >> 32) + (cross >> 32) + (middle >> 32);
  return high | uint64_t(uint32_t(low | middle) != 0u);
}

// A binary format in the low bits of a Word. Every NaN that it makes is nan().
template <typename Word, int kExponentBits, int kFractionBits>
struct SoftFloat {
  typedef Word Bits;

  enum : int {
    kBias = (1 << (kExponentBits - 1)) - 1,
    // Where a significand has its leading one. The bit above takes a carry.
    kPoint = 8 * sizeof(Word) - 2,
    kGuardBits = kPoint - kFractionBits,
  };

  // significand * 2^(exponent - kBias - kPoint)
  struct Parts {
    Word significand;
    int exponent;
  };

  static Word sign_bit() {
    return Word(1) << (kExponentBits + kFractionBits);
  }

  static Word infinity() {
    return Word(2 * kBias + 1) << kFractionBits;
  }

  static Word nan() {
    return infinity() | Word(1) << (kFractionBits - 1);
  }

  static Word one() {
    return Word(kBias) << kFractionBits;
  }

  static Word magnitude(Word a) {
    return a & (sign_bit() - 1u);
  }

  static bool is_nan(Word a) {
    return magnitude(a) > infinity();
  }

  // Neither zero, nor an infinity, nor a NaN.
  static bool is_ordinary(Word a) {
    return magnitude(a) - 1u < infinity() - 1u;
  }

  static int field_of(Word a) {
    return int(magnitude(a) >> kFractionBits);
  }

  static bool is_normal_field(int field) {
    return field > 0 && field <= 2 * kBias;
  }

  static Parts unpacked(Word a) {
    int exponent = field_of(a) != 0 ? field_of(a) : 1;
    Word significand = magnitude(a) - (Word(exponent - 1) << kFractionBits);
    Parts parts = {significand << kGuardBits, exponent};
    return parts;
  }

  static Parts normalized(Word a) {
    Parts parts = unpacked(a);
    int shift = leading_zeros(parts.significand) - 1;
    parts.significand <<= shift;
    parts.exponent -= shift;
    return parts;
  }

  // The significand is not zero, and its leading one may be anywhere.
  static Word rounded(Word sign, Word significand, int exponent) {
    int shift = leading_zeros(significand) - 1;
    shift = shift < exponent ? shift : exponent - 1;
    significand =
        shift >= 0 ? significand << shift : sticky_shift(significand, -shift);
    exponent -= shift;
    if (exponent > 2 * kBias) {
      return sign | infinity();
    }
    Word is_odd = significand >> kGuardBits & 1u;
    significand += (Word(1) << (kGuardBits - 1)) - 1u + is_odd;
    // The leading one, and any carry from rounding, add to the exponent.
    return sign |
        ((Word(exponent - 1) << kFractionBits) + (significand >> kGuardBits));
  }

  static Word add(Word a, Word b) {
    // As in fixed_point.h, adding -0 leaves even the bits of a NaN alone.
    if (b == sign_bit()) {
      return a;
    }
    Word large = magnitude(a) < magnitude(b) ? b : a;
    Word small = a ^ b ^ large;
    bool cancels = ((a ^ b) & sign_bit()) != 0u;
    if (magnitude(large) >= infinity()) {
      bool is_invalid = cancels && magnitude(small) == infinity();
      return is_nan(large) || is_invalid ? nan() : large;
    }
    Parts x = unpacked(large);
    Parts y = unpacked(small);
    Word aligned = sticky_shift(y.significand, x.exponent - y.exponent);
    Word sum = cancels ? x.significand - aligned : x.significand + aligned;
    return sum == 0u ? a & b & sign_bit()
                     : rounded(large & sign_bit(), sum, x.exponent);
  }

  static Word subtract(Word a, Word b) {
    return add(a, b ^ sign_bit());
  }

  // A product or quotient in which an operand is not ordinary.
  static Word extreme(Word a, Word b, bool vanishes, bool diverges) {
    if (is_nan(a) || is_nan(b) || (vanishes && diverges)) {
      return nan();
    }
    return ((a ^ b) & sign_bit()) | (diverges ? infinity() : Word(0));
  }

  static Word multiply(Word a, Word b) {
    if (!is_ordinary(a) || !is_ordinary(b)) {
      bool vanishes = magnitude(a) == 0u || magnitude(b) == 0u;
      bool diverges = magnitude(a) == infinity() || magnitude(b) == infinity();
      return extreme(a, b, vanishes, diverges);
    }
    Parts x = normalized(a);
    Parts y = normalized(b);
    return rounded(
        (a ^ b) & sign_bit(),
        sticky_high_product(x.significand << 1, y.significand),
        x.exponent + y.exponent - kBias + 1);
  }

  static Word divide(Word a, Word b) {
    if (!is_ordinary(a) || !is_ordinary(b)) {
      bool vanishes = magnitude(a) == 0u || magnitude(b) == infinity();
      bool diverges = magnitude(a) == infinity() || magnitude(b) == 0u;
      return extreme(a, b, vanishes, diverges);
    }
    Parts x = normalized(a);
    Parts y = normalized(b);
    // Long division: a digit that may be zero, a significand, and one to round.
    int digits = kFractionBits + 3;
    Word quotient = 0u;
    Word rest = x.significand;
    for (int i = 0; i < digits; i++) {
      bool fits = rest >= y.significand;
      quotient = (quotient | Word(fits)) << 1;
      rest = (fits ? rest - y.significand : rest) << 1;
    }
    return rounded(
        (a ^ b) & sign_bit(),
        quotient | Word(rest != 0u),
        x.exponent - y.exponent + kBias + kPoint - digits);
  }

  // The floor of the base-2 logarithm, or 0 if `a` is not ordinary.
  static int exponent_of(Word a) {
    if (is_normal_field(field_of(a))) {
      return field_of(a) - kBias;
    }
    return is_ordinary(a) ? normalized(a).exponent - kBias : 0;
  }

  // a * 2^power
  static Word scaled(Word a, int power) {
    if (is_normal_field(field_of(a)) && is_normal_field(field_of(a) + power)) {
      return a + (Word(power) << kFractionBits);
    }
    Parts x = unpacked(a);
    return is_ordinary(a)
        ? rounded(a & sign_bit(), x.significand, x.exponent + power)
        : a;
  }
};

typedef SoftFloat<uint32_t, 5, 10> Binary16;
typedef SoftFloat<uint32_t, 8, 7> BFloat16;
typedef SoftFloat<uint32_t, 8, 23> Binary32;
typedef SoftFloat<uint64_t, 11, 52> Binary64;

// Real has at most 32 bits. A NaN keeps its payload, as it does in hardware.
template <typename Real>
inline uint64_t to_binary64(uint32_t bits) {
  uint64_t sign = (bits & Real::sign_bit()) != 0u ? Binary64::sign_bit() : 0u;
  typename Real::Parts parts = Real::unpacked(bits);
  uint64_t significand = uint64_t(parts.significand) << 32;
  int exponent = parts.exponent - int(Real::kBias) + int(Binary64::kBias);
  if (Real::is_normal_field(Real::field_of(bits))) {
    // The leading one adds 1 to the exponent field.
    return sign |
        ((uint64_t(exponent - 1) << 52) +
         (significand >> Binary64::kGuardBits));
  }
  if (Real::magnitude(bits) == 0u) {
    return sign;
  }
  if (Real::magnitude(bits) < Real::infinity()) {
    return Binary64::rounded(sign, significand, exponent);
  }
  return sign | (Real::is_nan(bits) ? Binary64::nan() : Binary64::infinity()) |
      significand >> Binary64::kGuardBits;
}

template <typename Real>
inline uint32_t from_binary64(uint64_t bits) {
  uint32_t sign = bits >= Binary64::sign_bit() ? Real::sign_bit() : 0u;
  if (!Binary64::is_ordinary(bits)) {
    uint32_t size = Binary64::magnitude(bits) == 0u ? 0u : Real::infinity();
    return Binary64::is_nan(bits) ? Real::nan() : sign | size;
  }
  Binary64::Parts parts = Binary64::normalized(bits);
  return Real::rounded(
      sign,
      uint32_t(sticky_shift(parts.significand, 32)),
      parts.exponent - int(Binary64::kBias) + int(Real::kBias));
}
