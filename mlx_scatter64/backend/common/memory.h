// On Linux, MLX's allocator returns a null buffer when it fails, and MLX's ops
// then crash. So we check large calls when they are made, and check each buffer
// of our own when we allocate it.

#pragma once

#include <optional>
#include <string_view>

#include "mlx_scatter64/core/compat.h"

namespace mlx_scatter64 {

/** Requests below this many bytes are not worth asking the system about. */
constexpr double kUncheckedBytes = 4 << 20;

/** The most that the machine, and the limits on this process, can give. */
double available_bytes();

/** Throws if `bytes` is more than that. `what` names their purpose. */
void check_memory(std::string_view op, std::string_view what, double bytes);

/** Also leaves room for the threads that a call may yet start. */
void check_memory_with_threads(
    std::string_view op,
    std::string_view what,
    double bytes);

/** Every buffer of ours comes from here. Throws if memory runs out. */
compat::Allocation allocate(size_t bytes);

/** Gives an output its buffer. An empty one has no data. */
template <typename T = std::byte>
T* allocate_output(mx::array& out, size_t padding = 0) {
  out.set_data(allocate(out.nbytes() + padding));
  return out.size() > 0 ? out.data<T>() : nullptr;
}

} // namespace mlx_scatter64
