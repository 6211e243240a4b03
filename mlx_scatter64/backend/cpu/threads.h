#pragma once

#include <cstdint>
#include <functional>

namespace mlx_scatter64::cpu {

/** The most threads that one call uses, its stream's own included. */
int thread_limit();

/** Returns the limit that it replaces. */
int set_thread_limit(int limit);

/**
 * Calls `run` once for each piece, and returns when all are done. The caller is
 * thread 0, and takes whatever the others are too late for.
 */
void parallel_for(
    int64_t pieces,
    int threads,
    const std::function<void(int64_t piece, int thread)>& run);

} // namespace mlx_scatter64::cpu
