// What the rest of the library asks of Metal. In a build without Metal,
// backend/no_metal defines these instead.

#pragma once

#include "mlx_scatter64/backend/metal/planner/kernels.h"

namespace mlx_scatter64::metal {

/** Whether a GPU stream is a Metal stream that this build can encode for. */
bool is_available();

/** The size of the largest buffer that the GPU can allocate. */
size_t max_buffer_bytes();

/** Compiles a kernel and its pipeline now instead of on first use. */
void build(const Kernel& kernel);

} // namespace mlx_scatter64::metal
