#pragma once

#include "mlx/stream.h"
#include "mlx_scatter64/call.h"

namespace mlx_scatter64::cpu {

/** `input` if it is row-contiguous, or else a copy that outlives the call. */
mx::array row_contiguous(const mx::array& input, mx::Stream stream);

} // namespace mlx_scatter64::cpu
