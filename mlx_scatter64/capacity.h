// The part of validation that asks whether a call is too large to run.

#pragma once

#include <string_view>

#include "mlx_scatter64/selection.h"

namespace mlx_scatter64 {

/** Throws if the call exceeds the memory or the limits of its backend. */
void check_capacity(
    std::string_view op,
    const std::vector<mx::array>& inputs,
    const CallSpec& spec,
    const Selection& selection,
    mx::Stream stream);

} // namespace mlx_scatter64
