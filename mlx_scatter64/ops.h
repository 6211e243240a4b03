#pragma once

#include <string_view>
#include <vector>

#include "mlx/utils.h"
#include "mlx_scatter64/spec.h"

namespace mlx_scatter64 {

/**
 * The stream that `s` stands for. Throws if it is a GPU stream that Metal does
 * not serve. Errors begin with `op`, the name that the user called.
 */
mx::Stream checked_stream(std::string_view op, mx::StreamOrDevice s);

/** `operand` with `updates` reduced into the slots that `indices` select. */
mx::array scatter(
    std::string_view op,
    const mx::array& operand,
    const std::vector<mx::array>& indices,
    const mx::array& updates,
    ScatterSpec spec,
    mx::StreamOrDevice s = {});

} // namespace mlx_scatter64
