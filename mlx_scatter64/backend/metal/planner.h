// Decides what the GPU runs. Everything here is a pure function of shapes,
// strides and dtypes: it reads no array's data and calls no Metal.

#pragma once

#include <ostream>
#include <vector>

#include "mlx_scatter64/backend/common/layout.h"
#include "mlx_scatter64/backend/metal/kernels.h"

namespace mlx_scatter64::metal {

/** One dispatch. Buffers are numbered: inputs, the output, then scratch. */
struct Pass {
  Kernel kernel;
  Layout layout;
  Operation operation;
  int source;
  int target;
  /** What a gather reads, or kNoBuffer. */
  int operand;
  /** Scratch that a direct kernel consults, or kNoBuffer. */
  int scratch;
  int64_t steps;
  /** The size of a privatized kernel's copy of the target, or 0. */
  int64_t private_cells;
  int64_t private_bytes;
};

constexpr int kNoBuffer = -1;

struct Plan {
  std::vector<int64_t> scratch_bytes;
  std::vector<Pass> passes;
};

/** No scratch is larger than this for each slot, or else for each update. */
constexpr int kMaxScratchBytesPerElement = kProductWords * sizeof(uint32_t);

/** The output of a scatter must begin and end on a multiple of these bytes. */
size_t output_unit(mx::Dtype dtype, Reduction reduction);

/**
 * The inputs are aligned, and the selection is not empty. `donated` says that
 * the output holds the operand.
 */
Plan plan_scatter(
    const std::vector<mx::array>& inputs,
    const IndexSpec& spec,
    const Selection& selection,
    Reduction reduction,
    bool donated);

/** Likewise, and no stride of the operand is negative. */
Plan plan_gather(const std::vector<mx::array>& inputs, const IndexSpec& spec);

/** Copies any `input`, buffer 0, to a row-contiguous buffer 1. */
Pass plan_copy(const mx::array& input);

std::ostream& operator<<(std::ostream& os, const Plan& plan);

} // namespace mlx_scatter64::metal
