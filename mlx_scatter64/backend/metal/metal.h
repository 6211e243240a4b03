#pragma once

namespace mlx_scatter64::metal {

/** Whether a GPU stream is a Metal stream that this build can encode for. */
bool is_available();

} // namespace mlx_scatter64::metal
