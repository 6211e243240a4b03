// Reads a scatter's updates in the dtype of its result.

#pragma once

#include "mlx_scatter64/backend/cpu/job.h"

namespace mlx_scatter64::cpu {

class Updates {
 public:
  /** If `dtype` is not the array's own, it must be as widening.h allows. */
  Updates(const mx::array& array, mx::Dtype dtype);

  /**
   * Calls `use` with `job` and its updates. If those need a cast, it is called
   * once for each tile of the job, with a buffer that stays in the cache.
   */
  void read(
      const Job& job,
      const std::function<void(const Job&, const std::byte*)>& use) const;

 private:
  using Cast = void (*)(
      const std::byte* data,
      int64_t first,
      const Job& job,
      const Job& tile,
      std::byte* buffer);

  const std::byte* data_;
  Cast cast_ = nullptr;
};

} // namespace mlx_scatter64::cpu
