// Passes that copy a call's first input into its row-contiguous result.

#pragma once

#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64::metal {

/** The input may have any strides and any alignment. */
Pass copy_pass(const mx::array& input);

/** Casts an aligned input to the bits of float64. */
Pass widening_pass(const mx::array& input);

} // namespace mlx_scatter64::metal
