// Float sums that add their updates into float64 totals, and round each slot
// once. backend/common/sums.h says which sums need that. An integer mean has
// totals too, in mean.cpp.

#pragma once

#include "mlx_scatter64/backend/cpu/split.h"

namespace mlx_scatter64::cpu {

enum class Totals {
  None,
  OfEverySlot,
  /** Of the rows that get too many updates to take them in place. */
  OfBusyRows,
  /** Of the slots that are about to stall. See spills.h. */
  OfSpills,
};

Totals totals_for(const Job& job, const mx::array& out, const CallSpec& spec);

/** Of the 64-bit dtypes, complex64 has totals, and so has an integer mean. */
inline int64_t total_bytes(mx::Dtype dtype) {
  return dtype.size() == 8 ? 16 : sizeof(double);
}

/** The task for a float sum whose totals are not None. */
std::function<void()> sum_with_totals(
    Job job,
    Split split,
    const CallSpec& spec,
    const mx::array& updates,
    mx::array& out);

} // namespace mlx_scatter64::cpu
