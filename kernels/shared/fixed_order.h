// How floats and complex numbers are combined in a fixed order. Compiled as C++
// and as Metal, so that both backends take the same steps.
//
// A Number has Bits, the four operations, exponent_of() and scaled().

#pragma once

#include "kernels/shared/ranking.h"
#include "kernels/shared/soft_float.h"

// The real part is the low word. The formulas are those that NumPy follows.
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

// The order. A slot takes its first 32 updates one by one, then 31 groups of
// 32, then 31 groups of 32^2, and so on. A group is its 32 parts joined from
// left to right, and the last one may be short.
enum : uint32_t { kGroupBits = 5, kGroupSize = 1u << kGroupBits };

template <typename Number>
struct Steps {
  typedef typename Number::Bits Bits;

  // A group's total is value * 2^exponent. So factors cannot overflow or
  // underflow among themselves, which in a sum is left to happen.
  struct Total {
    Bits value;
    int64_t exponent;
  };

  static Bits applied(Bits slot, Bits update, Reduction reduction) {
    switch (reduction) {
      case Reduction::Add:
        return Number::add(slot, update);
      case Reduction::Subtract:
        return Number::subtract(slot, update);
      case Reduction::Multiply:
        return Number::multiply(slot, update);
      default:
        return Number::divide(slot, update);
    }
  }

  static Total total_of(Bits value, Reduction reduction) {
    Total total = {value, 0};
    if (!is_sum(reduction)) {
      int exponent = Number::exponent_of(value);
      total.value = Number::scaled(value, -exponent);
      total.exponent = exponent;
    }
    return total;
  }

  static Total joined(Total a, Total b, Reduction reduction) {
    if (is_sum(reduction)) {
      return total_of(Number::add(a.value, b.value), reduction);
    }
    Total product = total_of(Number::multiply(a.value, b.value), reduction);
    product.exponent += a.exponent + b.exponent;
    return product;
  }

  static Bits absorbed(Bits slot, Total group, Reduction reduction) {
    Total own = total_of(slot, reduction);
    Bits value = applied(own.value, group.value, reduction);
    if (is_sum(reduction)) {
      return value;
    }
    int64_t power = own.exponent +
        (reduction == Reduction::Divide ? -group.exponent : group.exponent);
    // No format's range is as wide as this.
    int64_t limit = 4096;
    power = power < -limit ? -limit : power;
    return Number::scaled(value, int(power < limit ? power : limit));
  }
};
