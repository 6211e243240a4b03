// Shares numbered items among the threads of a dispatch. A SIMD group takes one
// stretch of them, 32 adjacent items at each step.

#pragma once

#include "kernels/shared/params.h"

/** A thread's place in a dispatch. */
struct Grid {
  const constant GridParams* params;
  // Counted across all threadgroups.
  uint simd_group;
  uint lane;
};

// The arguments that such a kernel ends with, and the Grid made of them.
// clang-format off
#define GRID_ARGUMENTS                                               \
  const constant GridParams& grid_params [[buffer(kLaunchBinding)]], \
  uint3 threadgroup_place [[threadgroup_position_in_grid]],          \
  uint simd_group [[simdgroup_index_in_threadgroup]],                \
  uint lane [[thread_index_in_simdgroup]]
#define GRID                                                         \
  Grid{&grid_params,                                                 \
       threadgroup_place.x * grid_params.simd_groups_in_threadgroup  \
           + simd_group,                                             \
       lane}
// clang-format on

/** A thread's items are kSimdWidth apart. */
template <typename Offset>
struct Items {
  Offset first;
  Offset end;
};

template <typename Offset>
inline Items<Offset> items_of(Grid grid) {
  Offset span = Offset(grid.params->steps * kSimdWidth);
  Offset begin = Offset(grid.simd_group) * span;
  Items<Offset> items = {
      begin + Offset(grid.lane),
      metal::min(begin + span, Offset(grid.params->items))};
  return items;
}

/** For a kernel that gives each SIMD group one piece of work. */
inline bool is_idle(Grid grid) {
  return grid.simd_group >= uint(grid.params->items >> kSimdBits);
}
