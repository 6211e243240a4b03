// Running totals for a sum that one thread owns, which neither overflow nor
// lose their small terms. They allow up to 2^30 terms.

#pragma once

#include "kernels/shared/float_math.h"

// A compensated sum: (high + low) / scale, where `low` collects what `high`
// loses to rounding. The scale starts large, so that no term is subnormal. The
// first term that could then overflow makes it small for good.
template <typename Float>
struct ScaledSum {
  Float high;
  Float low;
  Float scale;

  enum : int { kUp = 48, kDown = 32, kRange = sizeof(Float) == 4 ? 128 : 1024 };

  static ScaledSum zero() {
    constexpr Float up = power_of_two<Float>(kUp);
    ScaledSum sum = {0, 0, up};
    return sum;
  }

  static ScaledSum scaled_down_if(bool must, ScaledSum sum) {
    constexpr Float step = 1 / power_of_two<Float>(kUp + kDown);
    Float factor = must && sum.scale > 1 ? step : 1;
    ScaledSum scaled = {
        sum.high * factor, sum.low * factor, sum.scale * factor};
    return scaled;
  }

  static ScaledSum with_room_for(Float term, ScaledSum sum) {
    constexpr Float large = power_of_two<Float>(kRange - kDown - kUp);
    return scaled_down_if(SCATTER64_MATH::abs(term) >= large, sum);
  }

  /** `term` is already multiplied by the scale. This is Knuth's two-sum. */
  static ScaledSum with_scaled(Float term, ScaledSum sum) {
    Float high = sum.high + term;
    Float taken = high - sum.high;
    sum.low += (sum.high - (high - taken)) + (term - taken);
    sum.high = high;
    return sum;
  }

  static ScaledSum merged(ScaledSum a, ScaledSum b) {
    a = scaled_down_if(b.scale < 1, a);
    b = scaled_down_if(a.scale < 1, b);
    a.low += b.low;
    return with_scaled(b.high, a);
  }

  /** The sum over `count`, still multiplied by the scale. */
  static Float scaled_quotient(ScaledSum sum, Float count) {
    Float first = (sum.high + sum.low) / count;
    Float rest = SCATTER64_MATH::fma(-first, count, sum.high) + sum.low;
    // An infinite term leaves a NaN in `low`.
    return SCATTER64_MATH::isinf(sum.high) ? sum.high : first + rest / count;
  }
};

// The sum of unsigned integers of up to 64 bits, as the sums of their halves.
struct SplitSum {
  uint64_t high;
  uint64_t low;
};

inline SplitSum split_sum_of(uint64_t term) {
  SplitSum sum = {term >> 32, term & 0xffffffffu};
  return sum;
}

inline SplitSum operator+(SplitSum a, SplitSum b) {
  SplitSum sum = {a.high + b.high, a.low + b.low};
  return sum;
}

/** Rounded down. `count` is the number of terms. */
inline uint64_t mean_of(SplitSum sum, uint32_t count) {
  uint64_t high = sum.high / count;
  return (high << 32) + (((sum.high - high * count) << 32) + sum.low) / count;
}
