// Which float sums keep their running totals apart from the result.
//
// A sum that rounds after each update stops growing once the updates are small
// beside it, or *stalls*. In bfloat16, 256 + 1 is 256. So some sums add their
// updates into wider totals, and round each slot once at the end.

#pragma once

#include "mlx_scatter64/backend/common/layout.h"

namespace mlx_scatter64 {

/**
 * A float32 sum of this many updates is off by at most 2^-14 of the sum of its
 * terms' magnitudes, in any order, and even if each step rounds toward zero.
 */
constexpr int64_t kMaxPlainUpdates = 512;

constexpr bool is_half(Encoding encoding) {
  return encoding == Encoding::Float16 || encoding == Encoding::BFloat16;
}

/** False for a deterministic sum, which keeps its fixed order instead. */
inline bool is_float_sum(const CallSpec& spec, Encoding encoding) {
  return is_float(encoding) && is_sum(spec.reduction) &&
      !spec.options.deterministic;
}

/** Whether the call is a statistic for which float32 may not be enough. */
inline bool
exceeds_float32(const CallSpec& spec, Encoding encoding, const Layout& layout) {
  return spec.options.is_statistic && spec.reduction == Reduction::Add &&
      is_float_sum(spec, encoding) && encoding != Encoding::Float64 &&
      layout.most_updates_of_a_slot() > kMaxPlainUpdates;
}

} // namespace mlx_scatter64
