// Which float arithmetic must keep its running values apart from the result.
//
// A sum that rounds after each update stops growing once the updates are small
// beside it, or *stalls*. In bfloat16, 256 + 1 is 256. So such a sum adds its
// updates into wider *totals*, and rounds each slot once at the end.

#pragma once

#include "mlx/stream.h"
#include "mlx_scatter64/backend/common/encoding.h"

namespace mlx_scatter64 {

/**
 * A float32 sum of this many updates is off by at most 2^-14 of the sum of its
 * terms' magnitudes, in any order, and even if each step rounds toward zero.
 */
constexpr int64_t kMaxPlainUpdates = 512;

/**
 * The most updates of one slot for which the GPU's compensated float32 sum
 * (kernels/core/float_sum.metal) is accurate enough.
 *
 * Take 2^-23 of the sum of the terms' magnitudes as the unit. The error is then
 * at most 256 in a thread's registers, 31 across its SIMD group, 130 in
 * threadgroup memory, 16 across replicas, and 257 in device memory. That is 690
 * in all, and the documented bound of 1e-4 is 838.
 */
constexpr int64_t kMaxCompensatedUpdates = int64_t{1} << 28;

constexpr bool is_half(Encoding encoding) {
  return encoding == Encoding::Float16 || encoding == Encoding::BFloat16;
}

inline bool is_float_sum(const CallSpec& spec, Encoding encoding) {
  return is_float(encoding) && is_sum(spec.reduction);
}

/** Whether the same scatter can give other bits on another run. */
inline bool may_vary(Reduction reduction, mx::Dtype dtype, mx::Stream s) {
  // The GPU's float64 sums are exact, and its products have a fixed order.
  return s.device == mx::Device::gpu && dtype != mx::float64 &&
      rounds(reduction, encoding_of(dtype));
}

/** Whether a slot's updates go as kernels/shared/fixed_order.h says. */
inline bool needs_fixed_order(const CallSpec& spec, Encoding encoding) {
  return rounds(spec.reduction, encoding) && !is_sum(spec.reduction) &&
      (spec.options.deterministic || is_half(encoding));
}

} // namespace mlx_scatter64
