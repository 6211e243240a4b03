#include "mlx_scatter64/backend/common/limits.h"

#include <cmath>

#include "mlx_scatter64/backend/common/encoding.h"
#include "mlx_scatter64/backend/common/sums.h"
#include "mlx_scatter64/backend/cpu/totals.h"

namespace mlx_scatter64::cpu {

namespace {

// Private copies are not counted, as they are small or optional. Nor are any
// totals whose number depends on the data.
Needs needs_of(
    const std::vector<mx::array>& inputs,
    const CallSpec& spec,
    const Selection& selection) {
  auto& operand = inputs[kOperand];
  double slots = element_count(operand.shape());
  auto encoding = encoding_of(operand.dtype());
  if (spec.needs_fixed_order(encoding)) {
    // ordered.cpp keeps at most one count for each slot.
    return {{slots * sizeof(uint32_t)}};
  }
  if (is_float_sum(spec, encoding) || spec.kind == CallKind::Mean) {
    Job job(scatter_layout(inputs, spec, selection));
    if (totals_for(job, operand, spec) == Totals::OfEverySlot) {
      return {{slots * total_bytes(operand.dtype())}};
    }
  }
  return {};
}

} // namespace

Limits limits() {
  return {INFINITY, needs_of};
}

} // namespace mlx_scatter64::cpu
