#pragma once

namespace mlx_scatter64::cpu {

/**
 * How many cores this process can use. A Mac's efficiency cores are left out,
 * since a partition waits for its slowest thread.
 */
int core_count();

} // namespace mlx_scatter64::cpu
