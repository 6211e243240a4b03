#include "mlx_scatter64/backend/metal/planner/sums.h"

#include "mlx_scatter64/backend/common/accuracy.h"
#include "mlx_scatter64/backend/metal/planner/strategy.h"
#include "mlx_scatter64/backend/metal/planner/tuning.h"

namespace mlx_scatter64::metal {

namespace {

// As a float32. It is the identity of a sum.
constexpr uint32_t kMinusZero = 0x80000000;

struct FixedPointPasses {
  Action find_levels;
  Action add;
  Action round;
};

constexpr FixedPointPasses kFixed32{
    Action::FindLevels32,
    Action::AddFixedPoint32,
    Action::RoundFixedPoint32};
constexpr FixedPointPasses kFixed64{
    Action::FindLevels64,
    Action::AddFixedPoint64,
    Action::RoundFixedPoint64};

void sum_in_float32(PlanBuilder& builder, const Layout& layout, int64_t slots) {
  if (!is_half(builder.operation.encoding)) {
    builder.reduce(Action::AddFloat, layout, kResultBuffer, slots);
    return;
  }
  auto table = totals_table(layout, slots, kSingleWord, layout.update_count());
  auto totals = table.bits > 0 ? builder.add_table(Action::ResetTotals, table)
                               : builder.add_filled_table(kMinusZero, table);
  builder.reduce(Action::AddToTotals, layout, totals, slots);
  builder.sweep(Action::RoundTotals, table.cells(), kResultBuffer).scratch =
      totals;
  builder.release(totals);
}

// At most `most_slots` of the slots get an update. A mean has `counts`.
void sum_in_fixed_point(
    PlanBuilder& builder,
    const Layout& layout,
    int64_t slots,
    int64_t most_slots,
    std::optional<Buffer> counts = std::nullopt) {
  auto passes =
      builder.operation.encoding == Encoding::Float64 ? kFixed64 : kFixed32;
  // A cell is a level and an integer.
  auto table =
      totals_table(layout, slots, 1 + private_words(passes.add), most_slots);
  auto totals = builder.add_filled_table(0, table);
  // The result holds the operand until the last pass.
  builder.reduce(passes.find_levels, layout, totals, slots).lookup =
      kResultBuffer;
  builder.reduce(passes.add, layout, totals, slots);
  auto& round = builder.sweep(passes.round, table.cells(), kResultBuffer);
  round.scratch = totals;
  round.lookup = counts;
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
void sum_by_counts(PlanBuilder& builder, const Layout& layout, int64_t slots) {
  auto rows = rows_layout(layout);
  auto counts = builder.add_filled_table(
      0, scratch_table(rows, rows.row_count(), kSingleWord));
  apply_strategy(
      builder.add(Action::CountRows, rows, counts), rows.row_count(), {});
  auto select = [&](uint32_t least_count, uint32_t most_count) {
    auto index = builder.add_scratch(rows.update_count() * sizeof(int64_t));
    auto& pass = builder.add(Action::SelectRows, rows, index);
    pass.scratch = counts;
    pass.operation.least_count = least_count;
    pass.operation.most_count = most_count;
    return index;
  };
  auto light = select(0, kMaxPlainUpdates);
  auto heavy = select(kMaxPlainUpdates + 1, UINT32_MAX);

  auto selected = through_rows(layout);
  builder.indices = {light};
  sum_in_float32(builder, selected, slots);
  builder.indices = {heavy};
  auto columns = layout.update_count() / rows.update_count();
  auto most_heavy_rows = rows.update_count() / kMaxPlainUpdates;
  sum_in_fixed_point(builder, selected, slots, most_heavy_rows * columns);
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
    PlanBuilder& builder,
    const CallSpec& spec,
    Layout layout,
    int64_t slots,
    std::optional<Buffer> counts) {
  auto& operation = builder.operation;
  if (operation.encoding == Encoding::Complex64) {
    // The real and the imaginary parts are separate float32 sums.
    operation.encoding = operation.update_encoding = Encoding::Float32;
    operation.element_bytes = operation.update_bytes = kWordBytes;
    layout = halves_layout(std::move(layout));
    slots *= 2;
    operation.mean.slots_per_count *= 2;
  }
  // float32 totals would have no more range than bfloat16 has.
  bool suits_float32 = !counts && !spec.options.deterministic &&
      (operation.encoding == Encoding::Float32 ||
       operation.encoding == Encoding::Float16);
  if (!suits_float32) {
    sum_in_fixed_point(builder, layout, slots, layout.update_count(), counts);
  } else if (layout.most_updates_of_a_slot() <= kMaxPlainUpdates) {
    sum_in_float32(builder, layout, slots);
  } else if (counting_pays(layout, slots)) {
    sum_by_counts(builder, layout, slots);
  } else {
    sum_in_fixed_point(builder, layout, slots, layout.update_count());
  }
}

} // namespace mlx_scatter64::metal
