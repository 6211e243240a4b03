// An exponential with no branch and no call, so that a loop of them vectorises.

#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numbers>

#include "mlx_scatter64/backend/cpu/runtime/vectors.h"

namespace mlx_scatter64::cpu {

/**
 * The exponentials of float32 values within this of zero neither underflow nor,
 * when added up, overflow.
 */
constexpr float kModerate = 64;

// Below this, an exponential rounds to 0.
constexpr float kUnderflow = -104;

// With x = n * ln 2 + r and |r| <= ln 2 / 2, exp(x) is 2^n * exp(r), and a few
// terms of the Taylor series give exp(r). It is right from kUnderflow to
// kModerate.
inline float exp_in_range(float x) {
  // Adding this rounds to an integer, which is then in the sum's low bits.
  constexpr float kRounder = 0x1.8p23f;
  // The first part of ln 2 has so few bits that its product with n is exact.
  constexpr float kLn2High = 0x1.63p-1f;
  constexpr float kLn2Low = std::numbers::ln2 - kLn2High;

  float rounded = x * std::numbers::log2e_v<float> + kRounder;
  float n = rounded - kRounder;
  float r = x - n * kLn2High - n * kLn2Low;
  // In pairs of terms, which do not wait for one another.
  float r2 = r * r;
  float high = (1.f / 24 + 1.f / 120 * r) + (1.f / 720 + 1.f / 5040 * r) * r2;
  float series = 1 + (r + ((1.f / 2 + 1.f / 6 * r) + high * r2) * r2);
  // 2^(n + 32), which is a normal float even if the result is subnormal.
  uint32_t exponent = std::bit_cast<uint32_t>(rounded) + 127 + 32;
  return series * std::bit_cast<float>(exponent << 23) * 0x1p-32f;
}

inline float masked(float value, uint32_t mask) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & mask);
}

inline bool
exp_in_chunks(const std::byte* x, float* out, int64_t count, float least) {
  uint32_t gives_up = 0;
  // Through a buffer, as compilers do not vectorise arrays that may overlap.
  constexpr int64_t kChunk = 256;
  for (float chunk[kChunk]; count > 0 && !gives_up; count -= kChunk) {
    auto size = std::min(count, kChunk);
    std::memcpy(chunk, x, size * sizeof(float));
    for (int64_t i = 0; i < size; ++i) {
      float value = chunk[i];
      gives_up |= int(value > kModerate) |
          (int(value < least) & int(value != -INFINITY));
      uint32_t keep = uint32_t{value < kUnderflow} - 1;
      out[i] = masked(exp_in_range(masked(value, keep)), keep);
    }
    x += size * sizeof(float);
    out += size;
  }
  return !gives_up;
}

/**
 * Sets out[i] to exp(x[i]). `x` may be unaligned, or the same as `out`. It
 * gives up and returns false if a value is over kModerate, or finite and under
 * `least`.
 */
inline bool
exp_each(const std::byte* x, float* out, int64_t count, float least) {
  auto loop = [=] { return exp_in_chunks(x, out, count, least); };
  return with_any_vectors(loop);
}

} // namespace mlx_scatter64::cpu
