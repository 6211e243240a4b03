#pragma once

#include <cstddef>
#include <cstdint>

namespace mlx_scatter64::cpu {

/**
 * The exponentials of float32 values within this of zero neither underflow nor,
 * when added up, overflow.
 */
constexpr float kModerate = 64;

/**
 * Sets out[i] to exp(x[i]). `x` may be unaligned, or the same as `out`. It
 * gives up and returns false if a value is over kModerate, or finite and under
 * `least`.
 */
bool exp_each(const std::byte* x, float* out, int64_t count, float least);

} // namespace mlx_scatter64::cpu
