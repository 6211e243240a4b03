#pragma once

#include "mlx_scatter64/backend/metal/plan.h"

namespace mlx_scatter64::metal {

/** Adds the ordered engine's passes, for an output of `slots` floats. */
void plan_in_order(PlanBuilder& builder, const Layout& layout, int64_t slots);

} // namespace mlx_scatter64::metal
