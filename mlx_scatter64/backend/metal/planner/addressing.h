// Which of the shaders' paths a layout can take. See kernels/core/site.metal.

#pragma once

#include "mlx_scatter64/backend/common/layout.h"
#include "mlx_scatter64/backend/metal/planner/kernels.h"

namespace mlx_scatter64::metal {

bool fits_32_bits(const Layout& layout);

/** The fastest kernel of `action` that can run `layout`. */
Kernel kernel_for(Action action, const Layout& layout);

/** The kernel of `action` that can run any layout of this size. */
Kernel general_kernel_for(Action action, const Layout& layout);

} // namespace mlx_scatter64::metal
