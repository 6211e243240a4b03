// A scatter whose index selects the whole array is an elementwise op. Where
// MLX's own op gives the same values and derivatives, we use that, since
// mx.compile can fuse it with its neighbors.

#pragma once

#include "mlx/stream.h"
#include "mlx_scatter64/core/spec.h"

namespace mlx_scatter64 {

/** Takes the updates before their cast to the operand's dtype. */
bool is_elementwise(const Arrays& inputs, const CallSpec& spec, mx::Stream s);

/** Takes the updates after that cast. */
mx::array
scatter_elementwise(const Arrays& inputs, const CallSpec& spec, mx::Stream s);

} // namespace mlx_scatter64
