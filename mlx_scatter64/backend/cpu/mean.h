// CallKind::Mean, in one pass over the updates.

#pragma once

#include "mlx_scatter64/backend/cpu/split.h"

namespace mlx_scatter64::cpu {

std::function<void()> mean_task(
    Job job,
    Split split,
    const CallSpec& spec,
    const mx::array& updates,
    mx::array& out);

} // namespace mlx_scatter64::cpu
