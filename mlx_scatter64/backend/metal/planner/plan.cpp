#include "mlx_scatter64/backend/metal/planner/plan.h"

#include <ostream>

namespace mlx_scatter64::metal {

void Pass::load_in_batches() {
  steps = std::min<int64_t>(
      whole_batches(std::sqrt(items / tuning::kItemsPerSquaredStep)),
      tuning::kSteps);
}

Launch Pass::launch() const {
  if (sites) {
    return tile(*this);
  }
  GridParams params{items, uint32_t(steps), threads / kSimdWidth};
  return {{tiles_to_cover(items, steps * threads), 1, 1}, {params}};
}

Pass& Plan::for_items(KernelId id, int64_t count, Arguments arguments) {
  Kernel kernel{.id = id, .is_wide = count > tuning::kNarrowLimit};
  passes.push_back({kernel, std::move(arguments), count, steps_to_fill(count)});
  return passes.back();
}

Pass& Plan::for_threads(KernelId id, int64_t count, Arguments arguments) {
  passes.push_back({{id}, std::move(arguments), count, 1});
  return passes.back();
}

Pass& Plan::for_pieces(KernelId id, int64_t count, Arguments arguments) {
  auto& pass = for_items(id, count, std::move(arguments));
  pass.steps = tuning::kSteps;
  return pass;
}

Buffer Plan::add_filled_scratch(int64_t count, uint32_t word, bool is_wide) {
  auto pieces = tiles_to_cover(count, kCopyPieceWords);
  auto scratch = add_scratch(pieces * kCopyPieceWords * kWordBytes);
  for_pieces(KernelId::FillWords, pieces, {written(scratch), word})
      .kernel.is_wide |= is_wide;
  return scratch;
}

Buffer Plan::add_scratch(int64_t bytes) {
  if (free_scratch_.empty()) {
    scratch_bytes.push_back(bytes);
    return {Buffer::Role::Scratch, int(scratch_bytes.size()) - 1};
  }
  auto buffer = free_scratch_.back();
  free_scratch_.pop_back();
  auto& size = scratch_bytes[buffer.number];
  size = std::max(size, bytes);
  return buffer;
}

void Plan::release(Buffer buffer) {
  if (buffer.role == Buffer::Role::Scratch) {
    free_scratch_.push_back(buffer);
  }
}

std::ostream& operator<<(std::ostream& os, const Plan& plan) {
  for (auto bytes : plan.scratch_bytes) {
    os << "scratch: " << bytes << " bytes\n";
  }
  for (auto& pass : plan.passes) {
    os << pass.kernel.name() << ": " << pass.items << " items, "
       << pass.launch().group_count() << " threadgroups\n";
  }
  return os;
}

} // namespace mlx_scatter64::metal
