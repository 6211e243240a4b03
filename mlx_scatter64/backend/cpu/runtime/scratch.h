// Buffers of elements, from MLX's allocator so that it can reuse them.

#pragma once

#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/backend/cpu/runtime/tuning.h"

namespace mlx_scatter64::cpu {

/**
 * Uninitialised elements, which last as long as this object. The encoder's
 * temporaries would all be held until a whole chain of calls had run.
 */
template <typename T>
class Scratch {
 public:
  explicit Scratch(int64_t count)
      : memory_(allocate(count * sizeof(T) + kAlignment), {}, mx::uint8) {
    auto* bytes = memory_.data<std::byte>();
    data_ = reinterpret_cast<T*>(bytes + -uintptr_t(bytes) % kAlignment);
  }

  T* data() const {
    return data_;
  }

 private:
  // On Linux MLX aligns only to 8 bytes, and vectors would straddle cache
  // lines.
  static constexpr size_t kAlignment = tuning::kCacheLineBytes;

  mx::array memory_;
  T* data_;
};

/** Makes scratch that a call can do without, if there is memory for it. */
template <typename T>
std::optional<T> if_memory_allows(auto... arguments) {
  try {
    return T(arguments...);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

} // namespace mlx_scatter64::cpu
