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
  int source;
  int target;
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

/** The inputs are aligned. `donated` says that the output holds the operand. */
Plan plan_scatter(
    const std::vector<mx::array>& inputs,
    const ScatterSpec& spec,
    bool donated);

/** Copies `input`, buffer 0, byte by byte to a row-contiguous buffer 1. */
Pass plan_realignment(const mx::array& input);

std::ostream& operator<<(std::ostream& os, const Plan& plan);

} // namespace mlx_scatter64::metal
