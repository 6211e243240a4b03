// The memory check for a call that is made of several ops. MLX's own ops crash
// on Linux when an allocation fails, so their temporaries have to be counted.

#pragma once

#include <string_view>

#include "mlx_scatter64/core/spec.h"

namespace mlx_scatter64 {

/**
 * Throws unless there is memory for every node between `arguments` and
 * `results`. MLX allocates well ahead of the work, so all may be alive at once.
 *
 * Use the arrays that it returns. Under vmap they check again, for the batch.
 */
Arrays
within_memory(std::string_view op, Arrays results, const Arrays& arguments);

} // namespace mlx_scatter64
