#pragma once

#include "mlx_scatter64/backend/common/layout.h"
#include "mlx_scatter64/backend/common/strategy.h"

namespace mlx_scatter64::cpu {

/**
 * Updates the first output, which holds the operand by then, and gives the
 * second the old value of each update.
 */
void run_atomics(
    mx::Stream stream,
    const std::vector<mx::array>& inputs,
    std::vector<mx::array>& outputs,
    Layout layout,
    const CallSpec& spec,
    StrategyRequest request);

} // namespace mlx_scatter64::cpu
