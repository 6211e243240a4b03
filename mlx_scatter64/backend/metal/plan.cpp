#include "mlx_scatter64/backend/metal/plan.h"

#include <algorithm>
#include <cstdlib>

#include "mlx_scatter64/backend/metal/tiling.h"
#include "mlx_scatter64/backend/metal/tuning.h"

namespace mlx_scatter64::metal {

bool fits_32_bits(const Layout& layout) {
  int64_t update = 0;
  int64_t slot = layout.origin + (layout.row_count() - 1) * layout.row_pitch;
  int64_t position = 0;
  int64_t index = 0;
  for (auto& dim : layout.dims) {
    update += (dim.size - 1) * std::abs(dim.update_stride);
    slot += (dim.size - 1) * std::max<int64_t>(dim.slot_stride, 0);
    position += (dim.size - 1) * dim.position_stride;
    int64_t widest = 0;
    for (auto stride : dim.index_strides) {
      widest = std::max(widest, std::abs(stride));
    }
    index += (dim.size - 1) * widest;
  }
  auto count = layout.update_count();
  return std::max({update, slot, position, index, layout.row_pitch, count}) <=
      tuning::kNarrowLimit;
}

Pass make_pass(Action action, Layout layout, Operation operation, int target) {
  Kernel kernel{action, false, !fits_32_bits(layout)};
  auto steps = std::clamp<int64_t>(
      layout.update_count() / (tuning::kThreads * tuning::kGroups),
      1,
      tuning::kSteps);
  return {kernel, std::move(layout), operation, target, steps};
}

Pass& PlanBuilder::add(Action action, const Layout& layout, int target) {
  return plan.passes.emplace_back(make_pass(action, layout, operation, target));
}

void PlanBuilder::number_updates(Pass& pass, const Layout& layout) {
  auto positions = positions_layout(layout);
  for (auto& dim : positions.dims) {
    pass.position_dims.push_back({dim.size, dim.update_stride});
  }
  pass.operation.position_ndim = positions.dims.size();
  plan.ranked_positions = positions.update_count();
}

int PlanBuilder::add_scratch(int64_t bytes) {
  if (free_scratch.empty()) {
    plan.scratch_bytes.push_back(bytes);
    return output + plan.scratch_bytes.size();
  }
  int buffer = free_scratch.back();
  free_scratch.pop_back();
  auto& size = plan.scratch_bytes[buffer - output - 1];
  size = std::max(size, bytes);
  return buffer;
}

void PlanBuilder::release(int buffer) {
  if (buffer > output) {
    free_scratch.push_back(buffer);
  }
}

std::ostream& operator<<(std::ostream& os, const Plan& plan) {
  for (auto bytes : plan.scratch_bytes) {
    os << "scratch: " << bytes << " bytes\n";
  }
  for (auto& pass : plan.passes) {
    auto tiling = tile(pass.layout, tuning::kThreads, pass.steps);
    os << pass.kernel.name() << ": " << pass.layout.update_count() << " sites, "
       << tiling.group_count() << " threadgroups, " << tiling.walk.steps
       << " steps\n";
  }
  return os;
}

} // namespace mlx_scatter64::metal
