// Plans float sums whose updates may share slots, and have no fixed order.

#pragma once

#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64::metal {

/** Adds the passes of the float engine, the fixed-point engine, or both. */
void plan_float_sum(
    PlanBuilder& builder,
    const CallSpec& spec,
    Layout layout,
    int64_t slots);

} // namespace mlx_scatter64::metal
