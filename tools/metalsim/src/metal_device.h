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

/**
 * Runs a shell command with `source` as its input, and returns the path that it
 * prints.
 */
std::string run_compiler(
    const std::string& compiler,
    const std::string& name,
    const std::string& source);

/** Marks a buffer as uninitialised, so that reading it is an error. */
void mark_unwritten(mlx::core::allocator::Buffer buffer);

/** Marks a buffer as initialised, after the host has filled it. */
void mark_written(mlx::core::allocator::Buffer buffer);

/** The eval_gpu of the primitive behind mx.fast.metal_kernel. */
void encode_custom_kernel(
    const mlx::core::array& a,
    std::vector<mlx::core::array>& outputs);

/** Runs what this thread has encoded, on all its streams. */
void run_encoded_work();

} // namespace metalsim
