// An exponential with no branch and no call. On the CPU it takes a vector of
// floats too, and a loop of single ones vectorises. On the GPU it takes half
// the instructions of Mesa's exp(), and does not depend on how the shader's
// compiler treats that function.

#pragma once

#include "kernels/shared/float_math.h"

// With x = n * ln 2 + r and |r| <= ln 2 / 2, exp(x) is 2^n * exp(r), and a few
// terms of the Taylor series give exp(r). `x` is at most 64, or a NaN.
template <typename F>
inline F exp_of(F x) {
  // At -110 the `power` below is exactly 0, and under it would wrap around.
  x = x < -110.0f ? F() - 110.0f : x;
  // Adding 1.5 * 2^23 rounds to an integer, which is then in the low bits.
  float rounder = 12582912.0f;
  F rounded = x * 1.44269504f + rounder;
  F n = rounded - rounder;
  // The first part of ln 2 has so few bits that its product with n is exact.
  F r = x - n * 0.693359375f + n * 2.12194440e-4f;
  // In pairs of terms, which do not wait for one another.
  F r2 = r * r;
  F high = (1.f / 24 + 1.f / 120 * r) + (1.f / 720 + 1.f / 5040 * r) * r2;
  F series = 1 + (r + ((1.f / 2 + 1.f / 6 * r) + high * r2) * r2);
  // 2^(n + 32), which is a normal float even if the result is subnormal.
  F power =
      SCATTER64_BIT_CAST<F>((bits_of_float(rounded) + (127u + 32u)) << 23);
  constexpr float unit = 1 / power_of_two<float>(32);
  return series * power * unit;
}
