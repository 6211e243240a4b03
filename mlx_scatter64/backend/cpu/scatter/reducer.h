// The loops for one reduction and dtype, behind plain function pointers. So the
// code that picks a loop and shares work among threads is compiled once.

#pragma once

#include "mlx_scatter64/backend/cpu/indexing/loop_nest.h"

namespace mlx_scatter64::cpu {

/** A line of a flat loop nest, for the loops of flat.h. */
struct FlatLine {
  std::byte* out;
  /** The length of the indexed axis, its stride, and the size of a row. */
  uint64_t size;
  int64_t pitch;
  int64_t width;
  const std::byte* indices;
  bool is_signed;
  Mode mode;
  const std::byte* updates;
  int64_t update_stride;
  int64_t count;
  bool misses_cache;
};

/** reducer_of() in flat.h makes one for any functor. */
struct Reducer {
  /** Applies, in order, the updates of `nest` that fall in `range`. */
  void reduce(
      const LoopNest& nest,
      SlotRange range,
      const std::byte* updates,
      std::byte* out) const;

  int64_t slot_bytes;
  int64_t update_bytes;
  /** The loops of flat.h, which need kHasVectors. All four may be null. */
  void (*reduce_flat32)(const FlatLine&);
  void (*reduce_flat64)(const FlatLine&);
  int64_t (*reduce_short_rows)(const FlatLine&);
  void (*fold)(const FlatLine&);
  void (*reduce_targets)(
      std::byte* out,
      const std::byte* updates,
      std::span<const Target> targets,
      const Dim& row,
      bool misses_cache);
};

Reducer reducer_for(Reduction reduction, mx::Dtype dtype);

} // namespace mlx_scatter64::cpu
