#include "mlx_scatter64/backend/metal/planner/ordered.h"

#include "kernels/shared/fixed_order.h"
#include "mlx_scatter64/backend/common/accuracy.h"
#include "mlx_scatter64/backend/metal/planner/sort.h"
#include "mlx_scatter64/backend/metal/planner/tiling.h"
#include "mlx_scatter64/backend/metal/planner/tuning.h"

namespace mlx_scatter64::metal {

namespace {

constexpr int64_t kTotalBytes = sizeof(ScaledValue<uint64_t>);

Action reducer_for(Encoding encoding) {
  switch (encoding) {
    case Encoding::Float16:
      return Action::ReduceFloat16;
    case Encoding::BFloat16:
      return Action::ReduceBFloat16;
    case Encoding::Float32:
      return Action::ReduceFloat32;
    case Encoding::Float64:
      return Action::ReduceFloat64;
    case Encoding::Complex64:
      return Action::ReduceComplex64;
    case Encoding::Unsigned:
    case Encoding::Signed:
      break;
  }
  throw std::logic_error("[Scatter64] Only floats need a fixed order.");
}

// Sorts the list that `pass` makes, and returns its buffer.
Buffer sorted_entries(PlanBuilder& builder, const Pass& pass) {
  auto entries = pass.target;
  auto count = pass.layout.update_count();
  for (auto index : pass.indices) {
    builder.release(index);
  }
  auto spare = builder.add_scratch(count * kEntryBytes);
  // Even a single key needs a round, to put the dropped entries last.
  int bits = std::max(bits_to_cover(builder.plan.sort_keys), 1);
  Sorter(builder, count).sort(entries, spare, bits);
  builder.release(spare);
  return entries;
}

// In the first pass a thread takes a whole group of entries, or fewer if that
// would leave the GPU with too few threads.
int first_window_bits(int64_t updates) {
  auto each = updates / (tuning::kThreads * tuning::kOrderedGroups);
  return std::min<int>(bits_to_cover(each + 1), kGroupBits);
}

} // namespace

void plan_in_order(PlanBuilder& builder, const Layout& whole, int64_t slots) {
  bool by_slot = whole.splits_rows();
  auto layout = by_slot ? numbered_layout(whole) : whole;
  auto keys = by_slot ? layout : rows_layout(layout);
  auto count = keys.update_count();
  auto column_bits = bits_to_cover(layout.update_count() / count);
  builder.plan.sort_keys = by_slot ? slots : keys.row_count();
  builder.operation.sort = {
      .row_pitch = by_slot ? 1 : layout.row_pitch,
      .column_bits = static_cast<uint32_t>(column_bits)};

  auto list = builder.add_scratch(count * kEntryBytes);
  auto entries =
      sorted_entries(builder, builder.add(Action::MakeEntries, keys, list));
  auto cells = tiles_to_cover(count, kGroupSize) << column_bits;
  std::optional<Buffer> totals;
  if (count > kGroupSize) {
    // In half precision, a running value needs a cell too.
    cells *= is_half(builder.operation.encoding) ? 2 : 1;
    totals = builder.add_scratch(cells * kTotalBytes);
  }

  auto reduce = [&](int window_bits, bool joins_groups) {
    auto windows = windows_layout(
        layout, tiles_to_cover(count, int64_t{1} << window_bits), column_bits);
    windows.origin = by_slot ? 0 : layout.origin;
    auto action = reducer_for(builder.operation.encoding);
    auto& pass = builder.add(action, windows, kResultBuffer);
    builder.number_updates(pass, layout);
    pass.kernel.is_wide |= !fits_32_bits(layout);
    pass.lookup = entries;
    pass.scratch = totals;
    pass.steps = 1;
    pass.operation.sort.window_bits = window_bits;
    pass.operation.sort.joins_groups = joins_groups;
  };
  reduce(first_window_bits(layout.update_count()), false);
  for (int bits = kGroupBits; bits < bits_to_cover(count); bits += kGroupBits) {
    reduce(bits, true);
  }
}

void plan_old_values(
    PlanBuilder& builder,
    const Layout& whole,
    int64_t slots,
    std::optional<Buffer> expected) {
  auto layout = numbered_layout(whole);
  auto count = layout.update_count();
  builder.plan.sort_keys = slots;
  builder.operation.sort.is_compare_and_swap = expected.has_value();

  auto& list = builder.add(
      Action::MakeEntriesAndSeed,
      layout,
      builder.add_scratch(count * kEntryBytes));
  list.scratch = kOldValuesBuffer;
  list.lookup = expected.value_or(kResultBuffer);
  auto entries = sorted_entries(builder, list);

  auto add = [&](Action action, int64_t blocks, Buffer target) -> Pass& {
    auto& pass = builder.add(action, sweep_layout(blocks), target);
    builder.number_updates(pass, layout);
    pass.lookup = entries;
    pass.steps = 1;
    return pass;
  };
  auto blocks = tiles_to_cover(count, kGroupSize);
  if (!expected && blocks > 1) {
    auto totals =
        builder.add_scratch(count / (kGroupSize - 1) * sizeof(uint64_t));
    for (int bits = kGroupBits; bits < bits_to_cover(count);
         bits += kGroupBits) {
      add(Action::TotalBlocks, count >> bits, totals)
          .operation.sort.window_bits = bits;
    }
    add(Action::CarryIntoBlocks, blocks, kOldValuesBuffer).scratch = totals;
  }
  add(expected ? Action::CompareAndSwapRuns : Action::ScanBlocks,
      blocks,
      kResultBuffer)
      .scratch = kOldValuesBuffer;
}

} // namespace mlx_scatter64::metal
