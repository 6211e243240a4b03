// Errors begin with `op`, the name that the user called.

#pragma once

#include <string_view>

#include "mlx/utils.h"
#include "mlx_scatter64/spec.h"

namespace mlx_scatter64 {

/** `operand` with `updates` reduced into the slots that `index` selects. */
mx::array scatter(
    std::string_view op,
    const mx::array& operand,
    const Index& index,
    const mx::array& updates,
    Reduction reduction,
    mx::StreamOrDevice s = {});

/** The slots that `index` selects, and `fill` for any that it drops. */
mx::array gather(
    std::string_view op,
    const mx::array& operand,
    const Index& index,
    const mx::array& fill,
    mx::StreamOrDevice s = {});

} // namespace mlx_scatter64
