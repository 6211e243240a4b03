#pragma once

#include <string_view>
#include <vector>

#include "mlx/utils.h"
#include "mlx_scatter64/spec.h"

namespace mlx_scatter64 {

/**
 * `operand` with `updates` reduced into the slots that `indices` select. Errors
 * begin with `op`, the name that the user called.
 */
mx::array scatter(
    std::string_view op,
    const mx::array& operand,
    const std::vector<mx::array>& indices,
    const mx::array& updates,
    ScatterSpec spec,
    mx::StreamOrDevice s = {});

} // namespace mlx_scatter64
