// The parts of a scatter that other primitives use too.

#pragma once

#include "mlx_scatter64/backend/cpu/sums.h"

namespace mlx_scatter64::cpu {

/** `input` if it is row-contiguous, or else a copy that outlives the call. */
mx::array row_contiguous(const mx::array& input, mx::Stream stream);

/** A task that reduces the updates into `out`, in no fixed order. */
std::function<void()> scatter_task(
    Job job,
    Split split,
    const CallSpec& spec,
    const mx::array& updates,
    mx::array& out,
    Divisors divisors = {});

} // namespace mlx_scatter64::cpu
