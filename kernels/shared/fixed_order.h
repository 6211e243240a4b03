// The fixed order of products and quotients: those with `deterministic=True`,
// those in half precision, and on the GPU those of 64 bits. Both backends take
// these steps, and so get the same bits.
//
// A slot takes its first 32 updates one by one. It then takes 31 groups of 32
// updates, then 31 groups of 32^2, and so on. A group's total is its 32 parts
// joined from left to right. The last group may be short.

#pragma once

#include "kernels/shared/reductions.h"
#include "kernels/shared/soft_float.h"

enum : uint32_t { kGroupBits = 5, kGroupSize = 1u << kGroupBits };

// value * 2^exponent, which can neither overflow nor underflow.
template <typename Bits>
struct ScaledValue {
  Bits value;
  int64_t exponent;
};

// A Number has Bits, multiply(), divide(), exponent_of() and scaled().
template <typename Number>
struct ScaledArithmetic {
  typedef typename Number::Bits Bits;
  typedef ScaledValue<Bits> Total;

  static Total split(Bits value) {
    int exponent = Number::exponent_of(value);
    Total total = {Number::scaled(value, -exponent), exponent};
    return total;
  }

  static Bits combine(Bits a, Bits b, bool divides) {
    return divides ? Number::divide(a, b) : Number::multiply(a, b);
  }

  static Total join(Total a, Total b, bool divides) {
    Total result = split(combine(a.value, b.value, divides));
    result.exponent += a.exponent + (divides ? -b.exponent : b.exponent);
    return result;
  }

  static Bits value_of(Total total) {
    // No format's range is as wide as this.
    int64_t limit = 4096;
    int64_t power = total.exponent < -limit ? -limit : total.exponent;
    return Number::scaled(total.value, int(power < limit ? power : limit));
  }
};

// An Order says how an element becomes a Total, and how a slot's *running
// value* starts, takes an update or a group, and ends as an element again.

// The running value is an element, so each step rounds to the dtype.
template <typename Number>
struct RoundEachStep {
  typedef ScaledArithmetic<Number> Scaled;
  typedef typename Scaled::Bits Bits;
  typedef typename Scaled::Total Total;
  enum : uint32_t { kRunsInSlot = 1 };

  static Total total_of(Bits update) {
    return Scaled::split(update);
  }

  static Total start(Bits slot) {
    Total running = {slot, 0};
    return running;
  }

  static Total with_update(Total running, Bits update, bool divides) {
    return start(Scaled::combine(running.value, update, divides));
  }

  static Total with_group(Total running, Total group, bool divides) {
    Total own = Scaled::split(running.value);
    return start(Scaled::value_of(Scaled::join(own, group, divides)));
  }

  static Bits finish(Total running) {
    return running.value;
  }
};

// For half precision. The running value is a scaled float64, which `Double`
// computes with, and it is rounded to the dtype only at the end.
template <typename Half, typename Double>
struct RoundOnce {
  typedef ScaledArithmetic<Double> Scaled;
  typedef typename Scaled::Bits Bits;
  typedef typename Scaled::Total Total;
  enum : uint32_t { kRunsInSlot = 0 };

  static Total total_of(Bits update) {
    return Scaled::split(to_binary64<Half>(uint32_t(update)));
  }

  static Total start(Bits slot) {
    return total_of(slot);
  }

  static Total with_update(Total running, Bits update, bool divides) {
    return Scaled::join(running, total_of(update), divides);
  }

  static Total with_group(Total running, Total group, bool divides) {
    return Scaled::join(running, group, divides);
  }

  static Bits finish(Total running) {
    return from_binary64<Half>(Scaled::value_of(running));
  }
};
