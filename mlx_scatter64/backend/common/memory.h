// On Linux, MLX's allocator returns a null buffer when it fails, and MLX's ops
// then crash. So we check large calls when they are made, and check each buffer
// of our own when we allocate it.

#pragma once

#include <optional>
#include <string_view>

#include "mlx_scatter64/compat.h"

namespace mlx_scatter64 {

/** Requests below this many bytes are not worth asking the system about. */
constexpr double kUncheckedBytes = 4 << 20;

/** The most that the machine, and the limits on this process, can give. */
double available_bytes();

/** Throws if `bytes` is more than that. `what` names their purpose. */
void check_memory(std::string_view op, std::string_view what, double bytes);

/** Also leaves room for the stream's thread and our workers, which start later.
 */
void check_memory_with_threads(
    std::string_view op,
    std::string_view what,
    double bytes);

/** Throws if there is no memory for it. */
compat::Allocation allocate(size_t bytes);

/** For scratch that a call can do without. */
std::optional<mx::array> try_allocate(size_t bytes);

} // namespace mlx_scatter64
