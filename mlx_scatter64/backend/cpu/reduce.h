// Compiles the loops for a functor.

#pragma once

#include "mlx_scatter64/backend/cpu/flat.h"

namespace mlx_scatter64::cpu {

template <typename Op, typename T, typename U = T>
Reducer reducer_of() {
  return {
      sizeof(T),
      sizeof(U),
      FlatLoop<Op, T, U, int32_t>::run,
      FlatLoop<Op, T, U, int64_t>::run,
      reduce_short_rows<Op, T, U>,
      fold<Op, T, U>,
      [](std::byte* bytes,
         const std::byte* source,
         std::span<const Target> targets,
         const Dim& row,
         bool misses_cache) {
        auto* out = reinterpret_cast<T*>(bytes);
        row.size == 1 ? reduce_slots<Op, U>(out, source, targets, misses_cache)
                      : reduce_rows<Op, U>(out, source, targets, row);
      }};
}

} // namespace mlx_scatter64::cpu
