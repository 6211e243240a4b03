// A plan is the list of what the GPU runs.

#pragma once

#include <ostream>
#include <vector>

#include "mlx_scatter64/backend/metal/planner/addressing.h"

namespace mlx_scatter64::metal {

constexpr int kNoBuffer = -1;

/** See kernels/algorithms/hash_table.metal. */
struct Table {
  int64_t entries = 0;
  int cell_words = 0;
  int bits = 0;

  int64_t bytes() const {
    return entries * (cell_words + (bits > 0)) * sizeof(uint32_t);
  }
};

/**
 * One dispatch. Buffers are numbered: inputs, what an atomic's updates find,
 * the output, then scratch.
 */
struct Pass {
  Kernel kernel;
  Layout layout;
  Operation operation;
  int target;
  int64_t steps;
  int source = kUpdates;
  /** What a gather reads, a second source, or kNoBuffer. */
  int operand = kNoBuffer;
  /** Scratch that a direct kernel consults, or kNoBuffer. */
  int scratch = kNoBuffer;
  /** For a kernel that finds updates by their positions. */
  std::vector<PositionDim> position_dims;
  /** For a pass that reduces. */
  Combining combining{};

  int64_t threadgroup_bytes() const;
};

/** The most positions that a kernel can look up, and keys that it can sort. */
constexpr int64_t kMaxRankedPositions = int64_t{1} << 31;
constexpr int64_t kMaxSortKeys = UINT32_MAX;

struct Plan {
  /** That of the passes which reduce with atomics, or Planned if none does. */
  Strategy strategy = Strategy::Planned;
  std::vector<int64_t> scratch_bytes;
  std::vector<Pass> passes;
  /** The plan can run only if these are within the limits above. */
  int64_t ranked_positions = 0;
  int64_t sort_keys = 0;
};

std::ostream& operator<<(std::ostream& os, const Plan& plan);

/** The steps, up to `most`, at which there are still `groups` threadgroups. */
int64_t steps_to_fill(const Layout& layout, int64_t groups, int64_t most);

Pass make_pass(Action action, Layout layout, Operation operation, int target);

struct PlanBuilder {
  int output;
  /** Whether the general path is forced. */
  bool only_walks;
  Operation operation;
  Plan plan;
  std::vector<int> free_scratch;

  Pass& add(Action action, const Layout& layout, int target);
  /** Lets `pass` find the updates of `layout` by their positions. */
  void number_updates(Pass& pass, const Layout& layout);
  int add_scratch(int64_t bytes);
  /** Lets later passes reuse `buffer`, if it is scratch. */
  void release(int buffer);
};

} // namespace mlx_scatter64::metal
