#pragma once

#include "mlx/backend/metal/device.h"
#include "mlx_scatter64/backend/metal/planner/kernels.h"
#include "mlx_scatter64/call.h"

namespace mlx_scatter64::metal {

/** Compiles the kernel on first use. MLX caches the result. */
MTL::ComputePipelineState* get_pipeline(const Kernel& kernel, mx::Device gpu);

} // namespace mlx_scatter64::metal
