// A task is the CPU's plan for one scatter. It can be made and measured before
// the inputs are evaluated. It holds raw pointers, as MLX keeps the arrays
// until it has run.

#pragma once

#include "mlx_scatter64/backend/cpu/indexing/split.h"
#include "mlx_scatter64/backend/cpu/scatter/reducer.h"
#include "mlx_scatter64/backend/cpu/scatter/updates.h"

namespace mlx_scatter64::cpu {

/** The counts of a FloatMean. In a sum there are none. */
struct Divisors {
  const uint32_t* counts = nullptr;
  int64_t slots_per_count = 1;
  bool counts_operand = false;

  /** Calls `visit(offset, length, divisor)` for runs of `count` slots. */
  void for_each_run(int64_t first, int64_t count, auto visit) const {
    auto* own = counts + first / slots_per_count;
    auto end = slots_per_count - first % slots_per_count;
    for (int64_t at = 0; at < count; at = end, end += slots_per_count) {
      auto divisor = std::max<int64_t>(int64_t{*own++} + counts_operand, 1);
      visit(at, std::min(end, count) - at, divisor);
    }
  }
};

struct Task {
  /** It has no method yet. `result` gives only a size and a dtype. */
  Task(
      LoopNest nest,
      const CallSpec& spec,
      const mx::array& result,
      const mx::array& updates);

  void operator()() const {
    run(*this);
  }

  Splitter splitter() const {
    return {nest, slots, dtype.size(), request};
  }

  /** Applies the updates of `part` that fall in `range`, with those loops. */
  void reduce(
      const Reducer& loops,
      const LoopNest& part,
      SlotRange range,
      void* into) const;

  LoopNest nest;
  Reduction reduction;
  StrategyRequest request;
  mx::Dtype dtype;
  int64_t slots;
  Updates updates;
  Divisors divisors;
  /** For a compare-and-swap. */
  const std::byte* expected = nullptr;

  // Its method sets these. Scratch that is optional, or whose size depends on
  // the data, is left out.
  void (*run)(const Task&) = nullptr;
  Split split;
  std::vector<double> scratch_bytes;

  // Evaluation sets these.
  std::byte* out = nullptr;
  std::byte* old_values = nullptr;
};

// The methods. backend/common/accuracy.h says why sums need their own.

/** The usual loops, on the slots themselves. */
void use_plain_loops(Task& task);
void run_plain_loops(const Task& task);

/** For float32 and complex64: in place, unless a slot gets many updates. */
void use_counted_sum(Task& task);

/** Totals in float64, for half precision and for means. */
void use_wide_sum(Task& task);

/** Totals in fixed point, with the same bits as on the GPU. */
void use_fixed_point_sum(Task& task, bool has_single_updates);

/** For products and quotients, as kernels/shared/fixed_order.h says. */
void use_fixed_order(Task& task);

/** A plain scatter's task, with the method that suits it. */
Task scatter_task(
    LoopNest nest,
    const CallSpec& spec,
    const mx::array& result,
    const mx::array& updates);

/** Copies an array of any strides into `out`, which is row-contiguous. */
void copy_into(const mx::array& source, mx::array& out, mx::Stream stream);

/** `input` if it is row-contiguous, or else a copy that outlives the call. */
mx::array row_contiguous(const mx::array& input, mx::Stream stream);

} // namespace mlx_scatter64::cpu
