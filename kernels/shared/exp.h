// An exponential with no branch and no call, so that a loop of them vectorises
// on the CPU. On the GPU it is half as long as Mesa's, and does not depend on
// how the shader's compiler treats exp().

#pragma once

#include "kernels/shared/float_math.h"

// With x = n * ln 2 + r and |r| <= ln 2 / 2, exp(x) is 2^n * exp(r), and a few
// terms of the Taylor series give exp(r). It is right from -110 to 64.
inline float exp_in_range(float x) {
  // Adding 1.5 * 2^23 rounds to an integer, which is then in the low bits.
  float rounder = 12582912.0f;
  float rounded = x * 1.44269504f + rounder;
  float n = rounded - rounder;
  // The first part of ln 2 has so few bits that its product with n is exact.
  float r = x - n * 0.693359375f + n * 2.12194440e-4f;
  // In pairs of terms, which do not wait for one another.
  float r2 = r * r;
  float high = (1.f / 24 + 1.f / 120 * r) + (1.f / 720 + 1.f / 5040 * r) * r2;
  float series = 1 + (r + ((1.f / 2 + 1.f / 6 * r) + high * r2) * r2);
  // 2^(n + 32), which is a normal float even if the result is subnormal.
  float power = float_of_bits((bits_of_float(rounded) + 127u + 32u) << 23);
  constexpr float unit = 1 / power_of_two<float>(32);
  return series * power * unit;
}

/** For any `x` up to 64, or a NaN. */
inline float exp_of(float x) {
  // From here down, the power of two has no bit set.
  return exp_in_range(x < -110.0f ? -110.0f : x);
}
