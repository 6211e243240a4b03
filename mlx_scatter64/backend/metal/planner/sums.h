// Plans float sums and means whose updates may share slots.

#pragma once

#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64::metal {

/**
 * Adds the passes of the float engine, the fixed-point engine, or both. Only a
 * mean has `counts`.
 */
void plan_float_sum(
    PlanBuilder& builder,
    const CallSpec& spec,
    Layout layout,
    int64_t slots,
    std::optional<Buffer> counts);

} // namespace mlx_scatter64::metal
