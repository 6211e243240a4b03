// Buffers of elements, from MLX's allocator so that it can reuse them.

#pragma once

#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/backend/cpu/huge_pages.h"

namespace mlx_scatter64::cpu {

/** Uninitialised elements, which last as long as this object. */
template <typename T>
class Scratch {
 public:
  explicit Scratch(int64_t count)
      : memory_(allocate(count * sizeof(T)), {}, mx::uint8),
        data_(count > 0 ? memory_.data<T>() : nullptr) {
    advise_huge_pages(data_, count * sizeof(T));
  }

  T* data() const {
    return data_;
  }

 private:
  mx::array memory_;
  T* data_;
};

/** Gives an output its buffer. An empty one has none. */
template <typename T = int32_t>
T* allocated(mx::array& out) {
  out.set_data(allocate(out.nbytes()));
  auto* data = out.size() > 0 ? out.data<T>() : nullptr;
  advise_huge_pages(data, out.nbytes());
  return data;
}

} // namespace mlx_scatter64::cpu
