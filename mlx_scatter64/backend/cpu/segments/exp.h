// The exponentials of an array, in vector instructions.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "kernels/shared/exp.h"
#include "mlx_scatter64/backend/cpu/runtime/vectors.h"

namespace mlx_scatter64::cpu {

/**
 * The exponentials of float32 values within this of zero neither underflow nor,
 * when added up, overflow.
 */
constexpr float kModerate = 64;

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
      out[i] = exp_of(value);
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
