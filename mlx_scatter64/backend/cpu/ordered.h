#pragma once

#include "mlx_scatter64/backend/cpu/job.h"

namespace mlx_scatter64::cpu {

bool runs_in_order(const Job& job, mx::Dtype dtype, const CallSpec& spec);

/** The size of each buffer that reduce_in_order() allocates. */
std::vector<double>
ordered_bytes(const Job& job, int64_t slots, mx::Dtype dtype);

/** Multiplies or divides floats in the order of kernels/shared/fixed_order.h.
 */
void reduce_in_order(
    mx::Stream stream,
    const std::vector<mx::array>& inputs,
    mx::array& out,
    const Job& job,
    Reduction reduction);

} // namespace mlx_scatter64::cpu
