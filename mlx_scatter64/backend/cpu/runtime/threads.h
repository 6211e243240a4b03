#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "mlx_scatter64/backend/cpu/runtime/tuning.h"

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

constexpr int kMostRangeThreads = 256;

/**
 * Cuts the numbers below `count` into ranges, and calls `run` with each. One
 * number is as much work as `steps_each` updates of a scatter, and the work
 * decides how many threads take part, up to kMostRangeThreads.
 */
void parallel_ranges(
    int64_t count,
    double steps_each,
    const std::function<void(int64_t begin, int64_t end)>& run);

/** The same, but calls `run` with each number. */
template <typename Run>
void parallel_each(int64_t count, double steps_each, Run run) {
  parallel_ranges(count, steps_each, [&run](int64_t begin, int64_t end) {
    // A copy, so the compiler knows that no store changes what it captured.
    for (auto own = run; begin < end; ++begin) {
      own(begin);
    }
  });
}

/** The same, but calls `run(first, length)`, with lengths up to `most`. */
void parallel_stretches(
    int64_t count,
    double steps_each,
    int64_t most,
    auto run) {
  parallel_ranges(count, steps_each, [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += most) {
      run(begin, std::min(most, end - begin));
    }
  });
}

template <typename T>
void fill_in_parallel(void* data, int64_t count, T value) {
  parallel_ranges(
      count, sizeof(T) * tuning::kStepsPerByte, [=](auto begin, auto end) {
        std::fill_n(static_cast<T*>(data) + begin, end - begin, value);
      });
}

} // namespace mlx_scatter64::cpu
