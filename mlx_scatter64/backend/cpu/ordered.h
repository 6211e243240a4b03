#pragma once

#include "mlx_scatter64/backend/cpu/job.h"

namespace mlx_scatter64::cpu {

/** Reduces floats into `out` in the order of kernels/shared/fixed_order.h. */
void reduce_in_order(
    mx::Stream stream,
    const std::vector<mx::array>& inputs,
    mx::array& out,
    const Job& job,
    Reduction reduction);

} // namespace mlx_scatter64::cpu
