// complex64 arithmetic, built on a float32 type such as Binary32 of
// soft_float.h. It uses NumPy's formulas, and so rounds as NumPy does.

#pragma once

#include "kernels/shared/encoding.h"

// The real part is the low word.
template <typename Real>
struct Complex {
  typedef uint64_t Bits;

  static uint32_t re(Bits z) {
    return uint32_t(z);
  }

  static uint32_t im(Bits z) {
    return uint32_t(z >> 32);
  }

  static Bits of(uint32_t real, uint32_t imaginary) {
    return Bits(imaginary) << 32 | real;
  }

  static Bits add(Bits a, Bits b) {
    return of(Real::add(re(a), re(b)), Real::add(im(a), im(b)));
  }

  static Bits subtract(Bits a, Bits b) {
    return of(Real::subtract(re(a), re(b)), Real::subtract(im(a), im(b)));
  }

  static Bits times(Bits z, uint32_t factor) {
    return of(Real::multiply(re(z), factor), Real::multiply(im(z), factor));
  }

  static Bits times_i(Bits z) {
    return of(im(z) ^ Real::sign_bit(), re(z));
  }

  static Bits multiply(Bits a, Bits b) {
    return add(times(a, re(b)), times_i(times(a, im(b))));
  }

  // Smith's method, which squares neither part of the divisor.
  static Bits divide(Bits a, Bits b) {
    if (Real::magnitude(re(b)) < Real::magnitude(im(b))) {
      uint32_t ratio = Real::divide(re(b), im(b));
      return over(subtract(times(a, ratio), times_i(a)), im(b), re(b), ratio);
    }
    if (Real::magnitude(re(b)) == 0u) {
      return of(Real::divide(re(a), 0u), Real::divide(im(a), 0u));
    }
    uint32_t ratio = Real::divide(im(b), re(b));
    return over(subtract(a, times_i(times(a, ratio))), re(b), im(b), ratio);
  }

  static Bits over(Bits z, uint32_t large, uint32_t small, uint32_t ratio) {
    uint32_t divisor = Real::add(large, Real::multiply(small, ratio));
    return times(z, Real::divide(Real::one(), divisor));
  }

  static int exponent_of(Bits z) {
    bool is_steep = Real::magnitude(re(z)) < Real::magnitude(im(z));
    return Real::exponent_of(is_steep ? im(z) : re(z));
  }

  static Bits scaled(Bits z, int power) {
    return of(Real::scaled(re(z), power), Real::scaled(im(z), power));
  }
};
