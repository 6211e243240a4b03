// Adds one value many times through 8-bit indices, as in the histogram of an
// image. It is quicker to count the 256 possible indices first.

#pragma once

#include "mlx_scatter64/backend/cpu/job.h"

namespace mlx_scatter64::cpu {

/** Whether `job`, if it is a sum of 64-bit integers, is such a histogram. */
bool is_histogram(const Job& job);

void add_histogram(const Job& job, const std::byte* updates, uint64_t* out);

} // namespace mlx_scatter64::cpu
