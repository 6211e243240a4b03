// Decides what the GPU runs. Everything in this folder is a pure function of
// shapes, strides and dtypes. It reads no array's data and calls no Metal, so
// it is built and tested on every platform. Each primitive's plan() is here
// too.

#pragma once

#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64::metal {

/** The result of a scatter must begin and end on a multiple of these bytes. */
size_t output_unit(mx::Dtype dtype, Reduction reduction);

/** Copies the first input, of any strides and alignment, before `then` runs. */
Plan plan_copy(const mx::array& input, Plan then = {});

/** Casts an aligned first input to the bits of float64. */
Plan plan_widening(const mx::array& input);

} // namespace mlx_scatter64::metal
