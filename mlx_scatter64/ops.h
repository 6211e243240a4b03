#pragma once

#include <string_view>

#include "mlx/utils.h"
#include "mlx_scatter64/call.h"

namespace mlx_scatter64 {

/**
 * Validates a call and adds it to MLX's graph. Every scatter, gather and atomic
 * comes through here, including those that vmap and the derivatives make.
 *
 * `op` is the name that the user called, with which errors begin. `inputs` are
 * in the order of Input. Returns the result, and then any second output.
 */
std::vector<mx::array> build_call(
    std::string_view op,
    CallSpec spec,
    std::vector<mx::array> inputs,
    mx::StreamOrDevice s = {});

} // namespace mlx_scatter64
