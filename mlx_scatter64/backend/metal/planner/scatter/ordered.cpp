// Plans the two engines that sort the updates by slot first.

#include "kernels/shared/fixed_order.h"
#include "mlx_scatter64/backend/common/accuracy.h"
#include "mlx_scatter64/backend/metal/planner/algorithms/sort.h"
#include "mlx_scatter64/backend/metal/planner/scatter/builder.h"

namespace mlx_scatter64::metal {

namespace {

constexpr int64_t kTotalBytes = sizeof(ScaledValue<uint64_t>);

using enum KernelId;

KernelId reducer_for(Encoding encoding) {
  switch (encoding) {
    case Encoding::Float16:
      return ReduceFloat16;
    case Encoding::BFloat16:
      return ReduceBFloat16;
    case Encoding::Float32:
      return ReduceFloat32;
    case Encoding::Float64:
      return ReduceFloat64;
    case Encoding::Complex64:
      return ReduceComplex64;
    case Encoding::Unsigned:
    case Encoding::Signed:
      break;
  }
  throw std::logic_error("[Scatter64] Only floats need a fixed order.");
}

// Sorts the entries that the last pass makes, and returns their buffer.
Buffer sorted(ScatterPlan& plan, Buffer entries) {
  auto count = plan.passes.back().items;
  for (auto index : plan.passes.back().sites->indices) {
    plan.release(index);
  }
  EntryList list{entries, add_entries(plan, count), uint32_t(count), count};
  // The key of a dropped entry is all ones, and must be greater than any other.
  plan_sort(plan, list, bits_to_cover(plan.sort_keys + 1));
  plan.release(list.spare);
  return list.entries;
}

// Returns a buffer of contiguous updates, and whether it holds just one that
// serves every position.
std::pair<Buffer, bool> dense_updates(ScatterPlan& plan, const Layout& layout) {
  auto dims = position_dims(layout);
  auto stride = dims[0].update_stride;
  if (dims.size() == 1 && (stride == 0 || stride == 1)) {
    return {kUpdatesBuffer, stride == 0};
  }
  Layout to_positions;
  for (auto& dim : layout.dims) {
    to_positions.dims.push_back(
        {dim.size, dim.update_stride, dim.position_stride});
  }
  auto bytes = plan.operation.element_bytes;
  auto copy = plan.add_scratch(layout.update_count() * bytes);
  plan.for_sites(
      CopyStrided, to_positions, {written(copy), kUpdatesBuffer, bytes});
  return {copy, false};
}

// In the first pass a thread takes a whole group of entries, or fewer if that
// would leave the GPU with too few threads.
int first_window_bits(int64_t updates) {
  auto each = updates / (tuning::kThreads * tuning::kOrderedGroups);
  return std::min<int>(bits_to_cover(each + 1), kGroupBits);
}

} // namespace

void plan_in_order(ScatterPlan& plan, const Layout& whole, int64_t slots) {
  bool by_slot = whole.splits_rows();
  auto layout = by_slot ? numbered_layout(whole) : whole;
  auto keys = by_slot ? layout : rows_layout(layout);
  auto count = plan.numbered_positions = keys.update_count();
  auto column_bits = bits_to_cover(layout.update_count() / count);
  plan.sort_keys = by_slot ? slots : keys.row_count();
  auto entries = add_entries(plan, count);
  plan.for_sites(MakeEntries, keys, {written(entries)});
  entries = sorted(plan, entries);

  // In half precision, a running value needs a cell too.
  auto cells = tiles_to_cover(count, kGroupSize)
      << (column_bits + is_half(plan.operation.encoding));
  auto totals =
      count > kGroupSize ? plan.add_scratch(cells * kTotalBytes) : entries;
  auto reduce = [&](uint32_t window_bits, bool joins_groups) {
    auto windows = windows_layout(
        layout, tiles_to_cover(count, int64_t{1} << window_bits), column_bits);
    windows.origin = by_slot ? 0 : layout.origin;
    OrderParams params{
        by_slot ? 1 : layout.row_pitch,
        uint32_t(count),
        uint32_t(column_bits),
        window_bits,
        joins_groups};
    auto& pass = plan.for_sites(
        reducer_for(plan.operation.encoding),
        windows,
        {written(kResultBuffer),
         written(totals),
         entries,
         kUpdatesBuffer,
         position_dims(layout),
         plan.operation,
         params});
    pass.kernel.is_wide |= !fits_32_bits(layout);
    pass.steps = 1;
  };
  reduce(first_window_bits(layout.update_count()), false);
  for (int bits = kGroupBits; bits < bits_to_cover(count); bits += kGroupBits) {
    reduce(bits, true);
  }
}

void plan_old_values(
    ScatterPlan& plan,
    const Layout& whole,
    int64_t slots,
    std::optional<Buffer> expected) {
  auto layout = numbered_layout(whole);
  auto count = plan.numbered_positions = layout.update_count();
  plan.sort_keys = slots;
  auto old_values = written(output_buffer(kOldValues));
  auto entries = add_entries(plan, count);
  plan.for_sites(
      MakeEntriesAndSeed,
      layout,
      {written(entries),
       old_values,
       expected.value_or(kResultBuffer),
       plan.operation.element_bytes,
       uint32_t{expected.has_value()}});
  entries = sorted(plan, entries);

  auto& operation = plan.operation;
  auto bytes = operation.element_bytes;
  auto [updates, is_broadcast] = dense_updates(plan, layout);
  AtomicParams params{
      identity_bits(operation.reduction, operation.encoding, bytes),
      operation.reduction,
      bytes,
      uint32_t(count),
      is_broadcast ? 0 : UINT32_MAX};
  auto add = [&](KernelId id, int64_t blocks, Arguments more) {
    more.insert(more.begin(), {entries, updates, params});
    plan.for_simd_groups(id, blocks, std::move(more));
  };
  auto blocks = tiles_to_cover(count, 1 << kBlockBits);
  if (expected) {
    return add(
        CompareAndSwapRuns, blocks, {old_values, written(kResultBuffer)});
  }
  // With none to read, any buffer stands in for the totals.
  auto totals = entries;
  if (blocks > 1 && operation.reduction != Reduction::Set) {
    totals = plan.add_scratch(2 * blocks * sizeof(uint64_t));
    for (int bits = kBlockBits; bits < bits_to_cover(count);
         bits += kBlockBits) {
      add(TotalBlocks, count >> bits, {written(totals), bits});
    }
  }
  add(ScanBlocks, blocks, {old_values, written(kResultBuffer), totals});
}

} // namespace mlx_scatter64::metal
