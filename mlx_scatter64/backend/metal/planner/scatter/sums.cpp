// Plans float sums and means whose updates may share slots.

#include "mlx_scatter64/backend/common/accuracy.h"
#include "mlx_scatter64/backend/metal/planner/scatter/builder.h"

namespace mlx_scatter64::metal {

namespace {

// As a float32. It is the identity of a sum.
constexpr uint32_t kMinusZero = 0x80000000;

using enum KernelId;

void sum_in_float32(ScatterPlan& plan, const Layout& layout, int64_t slots) {
  if (!is_half(plan.operation.encoding)) {
    return plan.reduce(AddFloat, layout, slots);
  }
  auto table = totals_table(layout, slots, kSingleWord, layout.update_count());
  table = table.bits > 0 ? plan.add_table(ResetTotals, table)
                         : plan.add_filled_table(kMinusZero, table);
  plan.reduce(AddToTotals, layout, slots, table);
  plan.finish(RoundTotals, table);
  plan.release(table.buffer);
}

// At most `most_slots` of the slots get an update.
void sum_in_fixed_point(
    ScatterPlan& plan,
    const Layout& layout,
    int64_t slots,
    int64_t most_slots,
    Buffer counts = kUpdatesBuffer,
    MeanParams mean = {}) {
  bool is_double = plan.operation.encoding == Encoding::Float64;
  auto add = is_double ? AddFixedPoint64 : AddFixedPoint32;
  // A cell is a level and an integer.
  auto table = plan.add_filled_table(
      0, totals_table(layout, slots, 1 + private_words(add), most_slots));
  plan.reduce(is_double ? FindLevels64 : FindLevels32, layout, slots, table);
  plan.reduce(add, layout, slots, table);
  plan.finish(
      is_double ? RoundFixedPoint64 : RoundFixedPoint32,
      table,
      {plan.operation, plan.operation.is_mean ? Argument(counts) : 0u, mean});
}

// The same scatter, through one array that holds the row of each position.
Layout through_rows(Layout layout) {
  layout.axes = {{mx::int64, layout.row_count(), 1}};
  layout.mode = Mode::Drop;
  for (auto& dim : layout.dims) {
    dim.index_strides = {dim.position_stride};
  }
  return layout;
}

// Only a row with more than kMaxPlainUpdates takes the fixed-point engine. Each
// engine gets an index array that drops the other's rows.
void sum_by_counts(ScatterPlan& plan, const Layout& layout, int64_t slots) {
  auto rows = rows_layout(layout);
  auto counts = plan.add_filled_table(
      0, scratch_table(rows, rows.row_count(), kSingleWord));
  plan.reduce(CountRows, rows, rows.row_count(), counts);
  auto select = [&](uint32_t least, uint32_t most) {
    auto index = plan.add_scratch(rows.update_count() * sizeof(int64_t));
    plan.for_sites(
        SelectRows,
        rows,
        {written(index), written(counts.buffer), counts.params(), least, most});
    return index;
  };
  auto light = select(0, kMaxPlainUpdates);
  auto heavy = select(kMaxPlainUpdates + 1, UINT32_MAX);

  auto selected = through_rows(layout);
  plan.indices = {light};
  sum_in_float32(plan, selected, slots);
  plan.indices = {heavy};
  auto columns = layout.update_count() / rows.update_count();
  auto most_heavy_rows = rows.update_count() / kMaxPlainUpdates;
  sum_in_fixed_point(plan, selected, slots, most_heavy_rows * columns);
}

// Counting pays if it is cheap beside the sum, and most rows may be light.
bool counting_pays(const Layout& layout, int64_t slots) {
  auto updates = layout.update_count();
  return !layout.splits_rows() && updates >= tuning::kCountedUpdates &&
      updates / layout.most_updates_of_a_slot() >= tuning::kCountedRow &&
      updates / slots <= kMaxPlainUpdates;
}

} // namespace

void plan_float_sum(
    ScatterPlan& plan,
    Layout layout,
    int64_t slots,
    bool needs_fixed_point,
    Buffer counts,
    MeanParams mean) {
  auto& operation = plan.operation;
  if (operation.encoding == Encoding::Complex64) {
    // The real and the imaginary parts are separate float32 sums.
    operation.encoding = operation.update_encoding = Encoding::Float32;
    operation.element_bytes = operation.update_bytes = kWordBytes;
    layout = halves_layout(std::move(layout));
    slots *= 2;
    mean.slots_per_count *= 2;
  }
  // float32 totals would have no more range than bfloat16 has.
  bool suits_float32 = !needs_fixed_point &&
      (operation.encoding == Encoding::Float32 ||
       operation.encoding == Encoding::Float16);
  if (!suits_float32) {
    sum_in_fixed_point(
        plan, layout, slots, layout.update_count(), counts, mean);
  } else if (layout.most_updates_of_a_slot() <= kMaxPlainUpdates) {
    sum_in_float32(plan, layout, slots);
  } else if (counting_pays(layout, slots)) {
    sum_by_counts(plan, layout, slots);
  } else {
    sum_in_fixed_point(plan, layout, slots, layout.update_count());
  }
}

} // namespace mlx_scatter64::metal
