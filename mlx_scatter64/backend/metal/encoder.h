// Turns a plan into commands on MLX's Metal encoder.

#pragma once

#include "mlx/stream.h"
#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64::metal {

/** The outputs must have their buffers. This allocates the plan's scratch. */
void encode(Plan plan, Arrays inputs, Arrays outputs, mx::Stream stream);

/** A row-contiguous, aligned copy that lives until the stream has used it. */
mx::array contiguous_copy(const mx::array& input, mx::Stream stream);

/** Replaces each input from `first` on by such a copy, if it is not aligned. */
Arrays aligned(Arrays inputs, Input first, mx::Stream stream);

} // namespace mlx_scatter64::metal
