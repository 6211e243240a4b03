// A plan is the list of dispatches that the GPU runs for one call.

#pragma once

#include <optional>
#include <ostream>
#include <vector>

#include "mlx_scatter64/backend/common/strategy.h"
#include "mlx_scatter64/backend/metal/planner/addressing.h"

namespace mlx_scatter64::metal {

constexpr int64_t kWordBytes = sizeof(uint32_t);

/** Names one of a call's arrays, which need not exist yet. */
struct Buffer {
  enum class Role { Input, Output, Scratch };

  Role role;
  /** Its place among those with that role. */
  int number;
};

constexpr Buffer input_buffer(int input) {
  return {Buffer::Role::Input, input};
}

constexpr Buffer output_buffer(int output) {
  return {Buffer::Role::Output, output};
}

constexpr Buffer kOperandBuffer = input_buffer(kOperand);
constexpr Buffer kUpdatesBuffer = input_buffer(kUpdates);
constexpr Buffer kResultBuffer = output_buffer(kResult);
constexpr Buffer kOldValuesBuffer = output_buffer(kOldValues);

/** The size of a table of kernels/algorithms/hash_table.metal. */
struct Table {
  int64_t entries = 0;
  int cell_words = 0;
  int bits = 0;
  int block_bits = 0;

  int64_t cells() const {
    return entries << block_bits;
  }

  int64_t words() const {
    return cells() * cell_words + (bits > 0 ? entries : 0);
  }
};

/** One dispatch. Its buffers are the Arrays of kernels/core/elements.metal. */
struct Pass {
  Kernel kernel;
  Layout layout;
  Operation operation;
  /** The most sites that one thread visits. */
  int64_t steps;
  Buffer target;
  Buffer source = kUpdatesBuffer;
  std::optional<Buffer> lookup;
  std::optional<Buffer> scratch;
  /** One for each axis of the layout. */
  std::vector<Buffer> indices;
  /** For a kernel that finds updates by their positions. */
  std::vector<PositionDim> position_dims;
  /** For a pass that reduces. */
  Combining combining{};

  int64_t threadgroup_bytes() const;
};

struct Plan {
  /** The strategy of the passes that reduce with atomics, if there are any. */
  std::optional<Strategy> strategy;
  std::vector<int64_t> scratch_bytes;
  std::vector<Pass> passes;
  /** Two counts that must fit in 32 bits. ../limits.cpp has their limits. */
  int64_t numbered_positions = 0;
  int64_t sort_keys = 0;
};

std::ostream& operator<<(std::ostream& os, const Plan& plan);

/** The most steps, up to `most`, that still leave `groups` threadgroups. */
int64_t steps_to_fill(const Layout& layout, int64_t groups, int64_t most);

Pass make_pass(
    Kernel kernel,
    Layout layout,
    Operation operation,
    Buffer target);

struct PlanBuilder {
  StrategyRequest request;
  /** Copied into each pass that is added. */
  Operation operation{};
  /** Whether the call's own layout needs 64-bit offsets. */
  bool is_wide = false;
  /** Index arrays and masks. A pass gets one for each axis of its layout. */
  std::vector<Buffer> indices;
  /** The source of each pass that is added. */
  Buffer source = kUpdatesBuffer;
  Plan plan;
  std::vector<Buffer> free_scratch;

  Pass& add(Action action, const Layout& layout, Buffer target);
  /** Adds a pass that reduces into `cells`, with its strategy. */
  Pass&
  reduce(Action action, const Layout& layout, Buffer target, int64_t cells);
  /** Adds a pass over `count` places in a table. */
  Pass& sweep(Action action, int64_t count, Buffer target);
  /** Adds a pass of a collective action, for that many SIMD groups. */
  Pass& collective(Action action, int64_t simd_groups, Buffer target);
  /** Scratch in which `reset` has given every cell its monoid's identity. */
  Buffer add_table(Action reset, const Table& table);
  /** The same, with `word` everywhere. The keys of a hashed table need 0. */
  Buffer add_filled_table(uint32_t word, const Table& table);
  /** Lets `pass` find the updates of `layout` by their positions. */
  void number_updates(Pass& pass, const Layout& layout);
  Buffer add_scratch(int64_t bytes);
  /** Lets later passes reuse `buffer`, if it is scratch. */
  void release(Buffer buffer);
};

} // namespace mlx_scatter64::metal
