// Plans the sort of kernels/algorithms/sort.metal.

#pragma once

#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64::metal {

constexpr int64_t kEntryBytes = sizeof(uint64_t);

class Sorter {
 public:
  /** If `in_use` is given, it holds how many of the `count` entries to sort. */
  Sorter(
      PlanBuilder& builder,
      int64_t count,
      std::optional<Buffer> in_use = std::nullopt);

  /**
   * Adds the passes that sort by keys of that many bits. Each round moves the
   * entries to the other buffer, so the two may be swapped on return.
   */
  void sort(Buffer& entries, Buffer& spare, int bits);

 private:
  PlanBuilder& builder_;
  int64_t count_;
  std::optional<Buffer> in_use_;
  /** The tiles, and the counts of their digits. A short list has neither. */
  int64_t tiles_ = 0;
  std::optional<Buffer> counts_;
};

} // namespace mlx_scatter64::metal
