#pragma once

#include "mlx_scatter64/call.h"

namespace mlx_scatter64 {

/** mx::where, with a jvp that works on every release. Use no other. */
mx::array safe_where(
    const mx::array& condition,
    const mx::array& x,
    const mx::array& y,
    mx::Stream s);

} // namespace mlx_scatter64
