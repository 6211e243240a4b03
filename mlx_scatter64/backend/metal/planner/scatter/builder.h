// What the engines of a scatter share while they add their passes to a plan.

#pragma once

#include "mlx_scatter64/backend/metal/planner/plan.h"

namespace mlx_scatter64::metal {

constexpr Buffer kOperandBuffer = input_buffer(kOperand);
constexpr Buffer kUpdatesBuffer = input_buffer(kUpdates);
constexpr Buffer kResultBuffer = output_buffer(kResult);

/** A table of kernels/algorithms/hash_table.metal. */
struct Table {
  int64_t entries = 0;
  int cell_words = 0;
  uint32_t bits = 0;
  uint32_t block_bits = 0;
  /** The result is a plain table too. */
  Buffer buffer = kResultBuffer;

  int64_t cells() const {
    return entries << block_bits;
  }

  int64_t words() const {
    return cells() * cell_words + (bits > 0 ? entries : 0);
  }

  /** Whether the offsets of its words take 64 bits. */
  bool is_wide() const {
    return words() > UINT32_MAX;
  }

  /** For a pass with sites. Only the walk has a wide form. */
  void widen_if_needed(Pass& pass) const {
    if (is_wide()) {
      pass.kernel.addressing = Addressing::Walk;
      pass.kernel.is_wide = true;
    }
  }

  TableParams params() const;
};

bool fits_32_bits(const Layout& layout);

/** With these, a kernel finds the updates of `layout` by their positions. */
std::vector<PositionDim> position_dims(const Layout& layout);

struct ScatterPlan : Plan {
  StrategyRequest request;
  Operation operation{};
  /** Whether the call's own layout needs 64-bit offsets. */
  bool is_wide = false;
  /** The output that a reducing action may use besides its cells. */
  Buffer result = kResultBuffer;
  /** Index arrays and masks. A pass gets one for each axis of its layout. */
  std::vector<Buffer> indices;

  /** Adds a pass that visits `layout`, on the fastest path that suits it. */
  Pass& for_sites(KernelId id, const Layout& layout, Arguments arguments);

  /** Adds a pass that reduces the updates of `slots` slots into `table`. */
  void
  reduce(KernelId id, const Layout& layout, int64_t slots, Table table = {});

  /** Gives a table its buffer, in which `reset` has set every cell. */
  Table add_table(KernelId reset, Table table);

  /** The same, with `word` everywhere. The keys of a hashed table need 0. */
  Table add_filled_table(uint32_t word, Table table);

  /** Adds a pass from a table's cells to the result. */
  void finish(KernelId id, const Table& table, Arguments more = {});
};

// strategy.cpp chooses where a reduction keeps its running values. That decides
// how often threads wait for one another's atomics.

/** Sets up a pass that reduces into `slots`, and returns what it chose. */
Strategy apply_strategy(
    Pass& pass,
    int64_t slots,
    int64_t slots_per_word,
    StrategyRequest request);

/** With room for as many of `cells` as `layout` can reach. */
Table scratch_table(const Layout& layout, int64_t cells, int cell_words);

/** The same for a sum, whose table keeps the cells of a long row together. */
Table totals_table(const Layout& layout, int64_t slots, int cell_words);

// These add an engine's passes, for a result of `slots` elements.

/** The float engine or the fixed-point engine. A mean has `counts`. */
void plan_float_sum(
    ScatterPlan& plan,
    Layout layout,
    int64_t slots,
    bool needs_fixed_point,
    Buffer counts = kUpdatesBuffer,
    MeanParams mean = {});

void plan_in_order(ScatterPlan& plan, const Layout& layout, int64_t slots);

/** Only a compare-and-swap has `expected`. */
void plan_old_values(
    ScatterPlan& plan,
    const Layout& layout,
    int64_t slots,
    std::optional<Buffer> expected);

} // namespace mlx_scatter64::metal
