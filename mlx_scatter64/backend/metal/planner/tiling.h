// Cuts a pass into threadgroups.

#pragma once

#include <array>
#include <bit>
#include <vector>

#include "kernels/shared/params.h"
#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64::metal {

inline int bits_to_cover(int64_t size) {
  return std::bit_width(static_cast<uint64_t>(size - 1));
}

inline int64_t tiles_to_cover(int64_t size, int64_t tile) {
  return (size + tile - 1) / tile;
}

/** A layout cut into threadgroups, in the form that the kernels read. */
struct Tiling {
  LayoutParams params;
  std::vector<DimParams> outer_dims;
  /** Threadgroups along the inner, middle and outer sides. */
  std::array<int64_t, 3> grid;

  int64_t group_count() const {
    return grid[0] * grid[1] * grid[2];
  }
};

/**
 * `threads` is the size of a threadgroup, a power of two. The pass's layout
 * must have at most kMaxIndices axes.
 */
Tiling tile(const Pass& pass, int threads);

} // namespace mlx_scatter64::metal
