#pragma once

#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64::metal {

/** Adds the ordered engine's passes, for an output of `slots` floats. */
void plan_in_order(PlanBuilder& builder, const Layout& layout, int64_t slots);

/**
 * Likewise for atomics. The buffer before the output takes what each update
 * finds, and the one before that has the expected values if it `compares`.
 */
void plan_atomics(
    PlanBuilder& builder,
    const Layout& layout,
    int64_t slots,
    bool compares);

} // namespace mlx_scatter64::metal
