#include "mlx_scatter64/backend/metal/planner/plan.h"

#include <algorithm>

#include "mlx_scatter64/backend/common/hash_seed.h"
#include "mlx_scatter64/backend/metal/planner/strategy.h"
#include "mlx_scatter64/backend/metal/planner/tiling.h"
#include "mlx_scatter64/backend/metal/planner/tuning.h"

namespace mlx_scatter64::metal {

int64_t steps_to_fill(const Layout& layout, int64_t groups, int64_t most) {
  return std::clamp<int64_t>(
      layout.update_count() / (tuning::kThreads * groups), 1, most);
}

Pass make_pass(
    Kernel kernel,
    Layout layout,
    Operation operation,
    Buffer target) {
  kernel.reduction = operation.reduction;
  operation.hash_seed = hash_seed();
  auto steps = steps_to_fill(layout, tuning::kGroups, tuning::kSteps);
  return {kernel, std::move(layout), operation, steps, target};
}

int64_t Pass::threadgroup_bytes() const {
  if (private_words(kernel.action) == 0) {
    return 0;
  }
  // The argument must be bound even if the kernel leaves it alone.
  int64_t words = kTallyWords;
  if (combining.table != TableKind::None) {
    int64_t cells = int64_t{combining.slots} * combining.replicas;
    // The sample borrows the cells: a word for each key and for each thread.
    words += kCacheEntries +
        std::max<int64_t>(
                 cells * private_words(kernel.action),
                 kCacheEntries + tuning::kThreads);
  }
  return words * sizeof(uint32_t);
}

Pass& PlanBuilder::add(Action action, const Layout& layout, Buffer target) {
  auto kernel = request.forced == Strategy::Walk
      ? general_kernel_for(action, layout)
      : kernel_for(action, layout);
  auto& pass =
      plan.passes.emplace_back(make_pass(kernel, layout, operation, target));
  pass.indices.assign(indices.begin(), indices.begin() + layout.axes.size());
  pass.source = source;
  return pass;
}

Pass& PlanBuilder::reduce(
    Action action,
    const Layout& layout,
    Buffer target,
    int64_t cells) {
  auto& pass = add(action, layout, target);
  plan.strategy = apply_strategy(pass, cells, request);
  request.check(plan.strategy);
  return pass;
}

// Its offsets must be as wide as those of the passes that fill the table.
Pass& PlanBuilder::sweep(Action action, int64_t count, Buffer target) {
  auto& pass = add(action, sweep_layout(count), target);
  pass.kernel.is_wide |= is_wide;
  return pass;
}

Pass& PlanBuilder::collective(
    Action action,
    int64_t simd_groups,
    Buffer target) {
  auto& pass = add(action, sweep_layout(simd_groups * kSimdWidth), target);
  pass.steps = 1;
  return pass;
}

Buffer PlanBuilder::add_table(Action reset, const Table& table) {
  operation.table_bits = table.bits;
  operation.block_bits = table.block_bits;
  auto scratch = add_scratch(table.words() * kWordBytes);
  sweep(reset, table.cells(), scratch);
  return scratch;
}

Buffer PlanBuilder::add_filled_table(uint32_t word, const Table& table) {
  operation.table_bits = table.bits;
  operation.block_bits = table.block_bits;
  auto pieces = tiles_to_cover(table.words(), kCopyPieceWords);
  auto scratch = add_scratch(pieces * kCopyPieceWords * kWordBytes);
  sweep(Action::Fill, pieces, scratch).operation.fill = word;
  return scratch;
}

void PlanBuilder::number_updates(Pass& pass, const Layout& layout) {
  auto positions = positions_layout(layout);
  for (auto& dim : positions.dims) {
    pass.position_dims.push_back({dim.size, dim.update_stride});
  }
  pass.operation.position_ndim = positions.dims.size();
  plan.numbered_positions = positions.update_count();
}

Buffer PlanBuilder::add_scratch(int64_t bytes) {
  if (free_scratch.empty()) {
    plan.scratch_bytes.push_back(bytes);
    return {Buffer::Role::Scratch, int(plan.scratch_bytes.size()) - 1};
  }
  auto buffer = free_scratch.back();
  free_scratch.pop_back();
  auto& size = plan.scratch_bytes[buffer.number];
  size = std::max(size, bytes);
  return buffer;
}

void PlanBuilder::release(Buffer buffer) {
  if (buffer.role == Buffer::Role::Scratch) {
    free_scratch.push_back(buffer);
  }
}

std::ostream& operator<<(std::ostream& os, const Plan& plan) {
  for (auto bytes : plan.scratch_bytes) {
    os << "scratch: " << bytes << " bytes\n";
  }
  for (auto& pass : plan.passes) {
    auto tiling = tile(pass, tuning::kThreads);
    os << pass.kernel.name() << ": " << pass.layout.update_count() << " sites, "
       << tiling.group_count() << " threadgroups, " << tiling.params.steps
       << " steps\n";
  }
  return os;
}

} // namespace mlx_scatter64::metal
