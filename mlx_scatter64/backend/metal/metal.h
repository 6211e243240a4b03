#pragma once

#include "mlx_scatter64/backend/metal/planner/kernels.h"

namespace mlx_scatter64::metal {

/** Whether a GPU stream is a Metal stream that this build can encode for. */
bool is_available();

/** The size of the largest buffer that the GPU can allocate. */
size_t max_buffer_bytes();

/** The text of kernels/core/pair_atomics.metal, which the build embeds. */
const char* public_header();

/** Compiles a kernel and its pipeline now instead of on first use. */
void build(const Kernel& kernel);

} // namespace mlx_scatter64::metal
