#pragma once

#include <Metal/Metal.hpp>

#include "dispatch.h"
#include "mlx/array.h"
#include "state.h"

namespace metalsim {

struct Pipeline : MTL::ComputePipelineState, Kernel {};

inline void require(bool condition, const std::string& rule) {
  if (!condition) {
    throw Fault(rule);
  }
}

/** Gives `source` to a shell command, and returns the path that it prints. */
std::string run_compiler(
    const std::string& compiler,
    const std::string& name,
    const std::string& source);

/** Notes that nothing has written a buffer that was allocated for a kernel. */
void mark_unwritten(mlx::core::allocator::Buffer buffer);

/** Notes that the host has, after all. */
void mark_written(mlx::core::allocator::Buffer buffer);

/** Stands in for the eval_gpu of what mx.fast.metal_kernel returns. */
void encode_custom_kernel(
    const mlx::core::array& a,
    std::vector<mlx::core::array>& outputs);

/** Keeps an array's memory until the work encoded so far has run. */
void hold_until_complete(const mlx::core::array& a);

/** Runs what this thread has encoded, on all its streams. */
void run_encoded_work();

} // namespace metalsim
