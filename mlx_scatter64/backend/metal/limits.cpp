#include "mlx_scatter64/backend/common/limits.h"

#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/backend/metal/metal.h"
#include "mlx_scatter64/backend/metal/planner/planner.h"

namespace mlx_scatter64::metal {

namespace {

// A kernel finds an update by a 32-bit position, and sorts by a 32-bit key.
constexpr int64_t kMaxNumberedPositions = int64_t{1} << 31;
constexpr int64_t kMaxSortKeys = UINT32_MAX;

Needs needs_of(
    const std::vector<mx::array>& inputs,
    const CallSpec& spec,
    const Selection& selection) {
  double elements = std::max(
      element_count(inputs[kOperand].shape()), element_count(selection.shape));
  double room = std::min<double>(max_buffer_bytes(), available_bytes());
  // Planning is too slow to do twice for every call. But the scratch of an
  // op's many calls adds up, so only a small share may go uncounted.
  if (elements * kMaxScratchBytesPerElement <= room / 256 &&
      elements <= kMaxNumberedPositions) {
    return {};
  }
  auto plan = spec.is_gather()
      ? plan_gather(inputs, spec)
      : plan_scatter(inputs, spec, selection, OperandIs::Donated);
  return {
      {plan.scratch_bytes.begin(), plan.scratch_bytes.end()},
      {{"updates", plan.numbered_positions, kMaxNumberedPositions},
       {"destinations", plan.sort_keys, kMaxSortKeys}}};
}

} // namespace

Limits limits() {
  return {static_cast<double>(max_buffer_bytes()), needs_of};
}

} // namespace mlx_scatter64::metal
