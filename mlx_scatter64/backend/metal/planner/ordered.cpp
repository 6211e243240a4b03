// Plans kernels/algorithms/sort.metal, kernels/engines/ordered.metal and
// kernels/engines/prefix.metal.

#include "mlx_scatter64/backend/metal/planner/ordered.h"

#include "kernels/shared/fixed_order.h"
#include "mlx_scatter64/backend/metal/planner/tiling.h"
#include "mlx_scatter64/backend/metal/planner/tuning.h"

namespace mlx_scatter64::metal {

namespace {

constexpr int64_t kEntryBytes = sizeof(uint64_t);
constexpr int64_t kTotalBytes = sizeof(Steps<Binary64>::Total);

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
    default:
      return Action::ReduceComplex64;
  }
}

// Sorts `entries`. It and `spare` may change places.
void sort(PlanBuilder& builder, int& entries, int& spare, int64_t count) {
  if (count <= tuning::kShortSort) {
    builder.add(Action::PlaceEntries, sweep_layout(count), spare).operand =
        entries;
    return std::swap(entries, spare);
  }
  auto& ordering = builder.operation.ordering;
  auto size = std::max<int64_t>(
      tiles_to_cover(count, tuning::kSortTiles * kSimdWidth) * kSimdWidth,
      tuning::kSortTileSize);
  auto tiles = tiles_to_cover(count, size);
  ordering.tile_size = size;
  ordering.tile_count = tiles;
  int counts = builder.add_scratch((tiles + 1) * kSimdWidth * sizeof(uint32_t));

  auto add = [&](Action action, int64_t simd_groups, int target) -> Pass& {
    auto& pass =
        builder.add(action, sweep_layout(simd_groups * kSimdWidth), target);
    pass.operand = entries;
    pass.steps = 1;
    return pass;
  };
  // Even a single key needs a round, to put the dropped entries last.
  int bits = std::max(bits_to_cover(builder.plan.sort_keys), 1);
  for (int shift = 0; shift < bits; shift += kSimdBits) {
    ordering.digit_shift = shift;
    add(Action::CountDigits, tiles, counts);
    add(Action::SumCounts, kSimdWidth, counts);
    add(Action::MoveEntries, tiles, spare).source = counts;
    std::swap(entries, spare);
  }
}

// Sorts the list that `pass` makes, and returns its buffer.
int sorted_entries(PlanBuilder& builder, const Pass& pass) {
  int entries = pass.target;
  auto count = pass.layout.update_count();
  for (auto& axis : pass.layout.axes) {
    builder.release(axis.input);
  }
  int spare = builder.add_scratch(count * kEntryBytes);
  sort(builder, entries, spare, count);
  builder.release(spare);
  return entries;
}

// A window is as wide as a group, unless that would leave the GPU short of
// work.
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
  builder.operation.ordering = {
      .row_pitch = by_slot ? 1 : layout.row_pitch,
      .entry_count = static_cast<uint32_t>(count),
      .column_bits = static_cast<uint32_t>(column_bits)};

  int list = builder.add_scratch(count * kEntryBytes);
  int entries =
      sorted_entries(builder, builder.add(Action::ListEntries, keys, list));
  auto cells = tiles_to_cover(count, kGroupSize) << column_bits;
  int totals =
      count > kGroupSize ? builder.add_scratch(cells * kTotalBytes) : kNoBuffer;

  auto reduce = [&](int window_bits, bool joins_groups) {
    auto windows = windows_layout(
        layout, tiles_to_cover(count, int64_t{1} << window_bits), column_bits);
    windows.origin = by_slot ? 0 : layout.origin;
    auto action = reducer_for(builder.operation.encoding);
    auto& pass = builder.add(action, windows, builder.output);
    builder.number_updates(pass, layout);
    pass.kernel.is_wide |= !fits_32_bits(layout);
    pass.operand = entries;
    pass.scratch = totals;
    pass.steps = 1;
    pass.operation.ordering.window_bits = window_bits;
    pass.operation.ordering.joins_groups = joins_groups;
  };
  reduce(first_window_bits(layout.update_count()), false);
  for (int bits = kGroupBits; bits < bits_to_cover(count); bits += kGroupBits) {
    reduce(bits, true);
  }
}

void plan_atomics(
    PlanBuilder& builder,
    const Layout& whole,
    int64_t slots,
    bool compares) {
  auto layout = numbered_layout(whole);
  auto count = layout.update_count();
  int found = builder.output - 1;
  builder.plan.sort_keys = slots;
  builder.operation.ordering = {
      .entry_count = static_cast<uint32_t>(count), .compares = compares};

  auto& list = builder.add(
      Action::ListAndSeed, layout, builder.add_scratch(count * kEntryBytes));
  list.scratch = found;
  list.operand = compares ? found - 1 : builder.output;
  int entries = sorted_entries(builder, list);

  auto add = [&](Action action, int64_t blocks, int target) -> Pass& {
    auto& pass = builder.add(action, sweep_layout(blocks), target);
    builder.number_updates(pass, layout);
    pass.operand = entries;
    pass.steps = 1;
    return pass;
  };
  auto blocks = tiles_to_cover(count, kGroupSize);
  if (!compares && blocks > 1) {
    int totals =
        builder.add_scratch(count / (kGroupSize - 1) * sizeof(uint64_t));
    for (int bits = kGroupBits; bits < bits_to_cover(count);
         bits += kGroupBits) {
      add(Action::TotalBlocks, count >> bits, totals)
          .operation.ordering.window_bits = bits;
    }
    add(Action::CarryIntoBlocks, blocks, found).scratch = totals;
  }
  add(compares ? Action::SwapRuns : Action::ScanBlocks, blocks, builder.output)
      .scratch = found;
}

} // namespace mlx_scatter64::metal
