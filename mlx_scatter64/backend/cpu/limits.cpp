#include "mlx_scatter64/backend/common/limits.h"

#include <cmath>

#include "mlx_scatter64/backend/common/encoding.h"

namespace mlx_scatter64::cpu {

namespace {

// Private copies are not counted, since a call can run without them.
Needs needs_of(
    const std::vector<mx::array>& inputs,
    const CallSpec& spec,
    const Selection&) {
  auto& operand = inputs[kOperand];
  if (!spec.needs_fixed_order(encoding_of(operand.dtype()))) {
    return {};
  }
  // ordered.cpp keeps at most one count for each slot.
  return {{element_count(operand.shape()) * sizeof(uint32_t)}};
}

} // namespace

Limits limits() {
  return {INFINITY, needs_of};
}

} // namespace mlx_scatter64::cpu
