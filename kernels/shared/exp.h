// An exponential with no branch and no call, so that a loop of them vectorises
// on the CPU. On the GPU it is half as long as Mesa's, and does not depend on
// how the shader's compiler treats exp().

#pragma once

#include "kernels/shared/float_math.h"

// With x = n * ln 2 + r and |r| <= ln 2 / 2, exp(x) is 2^n * exp(r), and a few
// terms of the Taylor series give exp(r). It is right from -104 to 64.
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
  // With a mask, which vectorises where a conditional would not.
  uint32_t keep = uint32_t(x < -104.0f) - 1u;
  // `x` is masked too, as a CPU is slow on the subnormals that it could lead to.
  float power = exp_in_range(float_of_bits(bits_of_float(x) & keep));
  return float_of_bits(bits_of_float(power) & keep);
}
