// The fixed order in which floats are combined for `deterministic=True`, and
// for float64 on the GPU. Both backends take these steps, and so get the same
// bits.
//
// A slot takes its first 32 updates one by one. It then takes 31 groups of 32
// updates, then 31 groups of 32^2, and so on. A group's total is its 32 parts
// joined from left to right. The last group may be short.

#pragma once

#include "kernels/shared/reductions.h"

enum : uint32_t { kGroupBits = 5, kGroupSize = 1u << kGroupBits };

// A Number has Bits, the four operations, exponent_of() and scaled().
template <typename Number>
struct FixedOrder {
  typedef typename Number::Bits Bits;

  // A group's total is value * 2^exponent, so that a product cannot overflow or
  // underflow before it reaches its slot. In a sum the exponent stays 0.
  struct Total {
    Bits value;
    int64_t exponent;
  };

  static Total total_of(Bits value, Reduction reduction) {
    Total total = {value, 0};
    if (!is_sum(reduction)) {
      int exponent = Number::exponent_of(value);
      total.value = Number::scaled(value, -exponent);
      total.exponent = exponent;
    }
    return total;
  }

  static Total join(Total a, Total b, Reduction reduction) {
    if (is_sum(reduction)) {
      return total_of(Number::add(a.value, b.value), reduction);
    }
    Total product = total_of(Number::multiply(a.value, b.value), reduction);
    product.exponent += a.exponent + b.exponent;
    return product;
  }

  static Bits apply_total(Bits slot, Total group, Reduction reduction) {
    Total own = total_of(slot, reduction);
    Bits value = combine_floats<Number>(own.value, group.value, reduction);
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
