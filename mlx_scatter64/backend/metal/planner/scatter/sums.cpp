// Plans float sums and means whose updates may share slots.

#include "mlx_scatter64/backend/common/accuracy.h"
#include "mlx_scatter64/backend/metal/planner/scatter/builder.h"

namespace mlx_scatter64::metal {

namespace {

// As a float32. It is the identity of a sum.
constexpr uint32_t kMinusZero = 0x80000000;

using enum KernelId;

void sum_into_result(ScatterPlan& plan, const Layout& layout, int64_t slots) {
  if (layout.most_updates_of_a_slot() <= kMaxPlainUpdates) {
    return plan.reduce(AddFloat, layout, slots);
  }
  plan.operation.has_residues = true;
  auto residues = totals_table(layout, slots, kSingleWord);
  plan.reduce(AddFloat, layout, slots, plan.add_filled_table(0, residues));
}

void sum_into_totals(ScatterPlan& plan, const Layout& layout, int64_t slots) {
  auto table = totals_table(layout, slots, private_words(AddToTotals));
  table = table.bits > 0 ? plan.add_table(ResetTotals, table)
                         : plan.add_filled_table(kMinusZero, table);
  plan.reduce(AddToTotals, layout, slots, table);
  plan.finish(RoundTotals, table);
}

void sum_in_fixed_point(
    ScatterPlan& plan,
    const Layout& layout,
    int64_t slots,
    Buffer counts,
    MeanParams mean) {
  bool is_double = plan.operation.encoding == Encoding::Float64;
  auto add = is_double ? AddFixedPoint64 : AddFixedPoint32;
  // A cell is a level key and an integer.
  auto table = plan.add_filled_table(
      0, totals_table(layout, slots, 1 + private_words(add)));
  plan.reduce(is_double ? FindLevels64 : FindLevels32, layout, slots, table);
  plan.reduce(add, layout, slots, table);
  plan.finish(
      is_double ? RoundFixedPoint64 : RoundFixedPoint32,
      table,
      {plan.operation, plan.operation.is_mean ? Argument(counts) : 0u, mean});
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
  operation.sign_flip =
      operation.reduction == Reduction::Subtract ? kMinusZero : 0;
  if (operation.encoding == Encoding::Complex64) {
    // The real and the imaginary parts are separate float32 sums.
    operation.encoding = operation.update_encoding = Encoding::Float32;
    operation.element_bytes = operation.update_bytes = kWordBytes;
    layout = halves_layout(std::move(layout));
    slots *= 2;
    mean.slots_per_count *= 2;
  }
  bool has_float_atomics = !needs_fixed_point &&
      layout.most_updates_of_a_slot() <= kMaxCompensatedUpdates;
  // float32 totals would have no more range than bfloat16 has.
  if (has_float_atomics && operation.encoding == Encoding::Float32) {
    sum_into_result(plan, layout, slots);
  } else if (has_float_atomics && operation.encoding == Encoding::Float16) {
    sum_into_totals(plan, layout, slots);
  } else {
    sum_in_fixed_point(plan, layout, slots, counts, mean);
  }
}

} // namespace mlx_scatter64::metal
