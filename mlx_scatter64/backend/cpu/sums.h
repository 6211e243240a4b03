// The sums and means that cannot simply add each update to its slot.
// backend/common/accuracy.h says why.

#pragma once

#include "mlx_scatter64/backend/cpu/split.h"

namespace mlx_scatter64::cpu {

enum class SumMethod {
  /** The usual loops, as for any other reduction. */
  InPlace,
  /** For float32 and complex64: in place, unless a slot gets many updates. */
  Counted,
  /** Totals in float64, for half precision and for means. */
  Wide,
  /** Totals in fixed point, with the same bits as on the GPU. */
  FixedPoint,
  /** Totals of 128 bits, for a mean of 64-bit integers. */
  IntegerMean,
};

SumMethod sum_method(const Job& job, mx::Dtype dtype, const CallSpec& spec);

/** The size of one slot's total, or 0 if few slots have one. */
int64_t total_bytes(SumMethod method, mx::Dtype dtype);

/** The counts of a CallKind::FloatMean. In a sum there are none. */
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

/** What the task of each method is made from. */
struct Sum {
  Job job;
  Split split;
  const CallSpec& spec;
  const mx::array& updates;
  mx::array& out;
  Divisors divisors;
};

// Each of these is in the file of its name.
std::function<void()> counted_sum(const Sum& sum);
std::function<void()> wide_sum(const Sum& sum);
std::function<void()> fixed_point_sum(const Sum& sum);
std::function<void()> integer_mean(const Sum& sum);

} // namespace mlx_scatter64::cpu
