// Plans the two engines that sort the updates by slot first.

#pragma once

#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64::metal {

/** Adds the ordered engine's passes, for a result of `slots` floats. */
void plan_in_order(PlanBuilder& builder, const Layout& layout, int64_t slots);

/** Adds the prefix engine's. Only a compare-and-swap has `expected`. */
void plan_old_values(
    PlanBuilder& builder,
    const Layout& layout,
    int64_t slots,
    std::optional<Buffer> expected);

} // namespace mlx_scatter64::metal
