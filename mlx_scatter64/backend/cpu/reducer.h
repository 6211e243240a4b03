// The loops for one reduction and dtype, behind plain function pointers. So the
// code that shares work among threads is compiled once.

#pragma once

#include "mlx_scatter64/backend/cpu/job.h"

namespace mlx_scatter64::cpu {

struct Reducer {
  /** An instance of reduce() in reduce.h. */
  void (*reduce)(
      const Job& job,
      SlotRange range,
      const std::byte* updates,
      std::byte* out);
  /** These fill a private copy and merge it. They are null if order matters. */
  void (*clear)(std::byte* copy, int64_t count) = nullptr;
  void (*merge)(const std::byte* copy, int64_t count, std::byte* out) = nullptr;
};

Reducer reducer_for(Reduction reduction, mx::Dtype dtype);

} // namespace mlx_scatter64::cpu
