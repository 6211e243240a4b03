#include "mlx_scatter64/backend/metal/planner/planner.h"

#include <algorithm>
#include <optional>

#include "mlx_scatter64/backend/common/accuracy.h"
#include "mlx_scatter64/backend/metal/planner/copy.h"
#include "mlx_scatter64/backend/metal/planner/ordered.h"
#include "mlx_scatter64/backend/metal/planner/strategy.h"
#include "mlx_scatter64/backend/metal/planner/sums.h"

namespace mlx_scatter64::metal {

namespace {

class Planner : PlanBuilder {
 public:
  Planner(
      const std::vector<mx::array>& inputs,
      const CallSpec& spec,
      Layout layout,
      StrategyRequest request)
      : PlanBuilder{request},
        operand_(inputs[kOperand]),
        spec_(spec),
        layout_(std::move(layout)) {
    operation.reduction = spec.reduction;
    operation.encoding = encoding_of(spec.value_dtype(operand_));
    operation.element_bytes = operand_.itemsize();
    auto& updates = inputs[kUpdates];
    operation.update_bytes = updates.itemsize();
    operation.update_encoding =
        widens() ? encoding_of(updates.dtype()) : operation.encoding;
    is_wide = !fits_32_bits(layout_);
    for (size_t k = 0; k < layout_.axes.size(); ++k) {
      indices.push_back(input_buffer(kFirstIndex + k));
    }
    if (spec.has_extra_input()) {
      extra_ = input_buffer(inputs.size() - 1);
    }
    if (spec.kind == CallKind::FloatMean) {
      operation.mean = {
          .slots_per_count = int64_t(operand_.size() / inputs.back().size()),
          .is_mean = true,
          .counts_operand = spec.options.include_self};
    }
  }

  Plan scatter(OperandIs operand) && {
    auto unique = action_without_collisions();
    if (operand == OperandIs::ToBeCopied) {
      // The word engine loads the padding along with the last slots.
      auto unit = output_unit(operand_.dtype(), spec_.reduction);
      if (!unique && operand_.nbytes() % unit != 0) {
        int64_t last_word = operand_.nbytes() / kWordBytes;
        add(Action::ZeroWords, {.origin = last_word}, kResultBuffer);
      }
      plan.passes.push_back(copy_pass(operand_));
    }
    merge_extra_indices();
    if (spec_.returns_old_values()) {
      plan_old_values(*this, layout_, operand_.size(), extra_);
    } else if (unique) {
      add(*unique, layout_, kResultBuffer);
    } else if (is_float_sum(spec_, operation.encoding)) {
      plan_float_sum(*this, spec_, layout_, operand_.size(), extra_);
    } else if (
        needs_software() || needs_fixed_order(spec_, operation.encoding)) {
      plan_in_order(*this, layout_, operand_.size());
    } else {
      reduce_with_atomics();
    }
    request.check(plan.strategy);
    return std::move(plan);
  }

  Plan gather() && {
    merge_extra_indices();
    auto action =
        spec_.kind == CallKind::Ties ? Action::FindTies : Action::Gather;
    auto& pass = add(action, layout_, kResultBuffer);
    // An empty operand has no buffer, and every index into it is dropped.
    if (operand_.size() > 0) {
      pass.lookup = kOperandBuffer;
    }
    return std::move(plan);
  }

 private:
  bool fits_in_word() const {
    return operation.element_bytes <= kWordBytes;
  }

  bool needs_software() const {
    return rounds(operation.reduction, operation.encoding) &&
        (spec_.options.deterministic || !fits_in_word());
  }

  // See mlx_scatter64/widening.h.
  bool widens() const {
    return operation.update_bytes < operation.element_bytes;
  }

  // The action to use if no two updates can share a slot.
  std::optional<Action> action_without_collisions() const {
    if (widens() || spec_.kind == CallKind::FloatMean) {
      return std::nullopt;
    }
    if (std::ranges::none_of(layout_.dims, &Dim::is_indexed)) {
      return needs_software() ? Action::UpdateSliceInSoftware
                              : Action::UpdateSlice;
    }
    if (spec_.options.promises_distinct_slots() &&
        operation.element_bytes >= kWordBytes) {
      return needs_software() ? Action::UpdateUniqueInSoftware
                              : Action::UpdateUnique;
    }
    return std::nullopt;
  }

  // The only float arithmetic that gets here is a float32 product.
  void reduce_with_atomics() {
    using enum Action;
    bool on_floats = is_float(operation.encoding);
    switch (traits_of(operation.reduction).engine) {
      case Engine::Ticket:
        return keep_last_update();
      case Engine::FetchOp:
        if (fits_in_word()) {
          return reduce_into_result(
              widens() ? WidenAndAddWord : AccumulateWord);
        }
        return reduce_into_result(widens() ? WidenIntoPair : AccumulatePair);
      case Engine::Product:
        if (on_floats) {
          return reduce_into_result(ScaleFloat);
        }
        if (fits_in_word()) {
          return reduce_into_result(
              widens() ? WidenAndMultiplyWord : MultiplyWord);
        }
        return multiply_pairs(widens() ? WidenIntoProduct : AccumulateProduct);
      case Engine::Extremum:
        if (fits_in_word()) {
          return reduce_into_result(Extremum32);
        }
        return on_floats ? keep_best_update() : extremum_of_pairs();
    }
  }

  void extremum_of_pairs() {
    using enum Action;
    bool is_signed = operation.encoding == Encoding::Signed;
    if (keeps_greatest(operation.reduction)) {
      reduce_into_result(is_signed ? MaxHighSigned : MaxHighUnsigned);
      reduce_into_result(MaxLow);
    } else {
      reduce_into_result(is_signed ? MinHighSigned : MinHighUnsigned);
      reduce_into_result(MinLow);
    }
  }

  void multiply_pairs(Action accumulate) {
    int64_t slots = operand_.size();
    auto table = scratch_table(layout_, slots, kProductWords);
    auto products = add_table(Action::ResetProducts, table);
    reduce(accumulate, layout_, products, slots);
    sweep(Action::ApplyProducts, table.cells(), kResultBuffer).scratch =
        products;
  }

  void keep_best_update() {
    auto layout = numbered_layout(layout_);
    int64_t slots = operand_.size();
    operation.ticket_per_slot = true;
    auto tickets =
        add_table(Action::ZeroWords, scratch_table(layout, slots, kSingleWord));
    auto& pass = reduce(Action::RecordBestUpdate, layout, tickets, slots);
    // The result holds the operand until the next pass.
    pass.lookup = kResultBuffer;
    number_updates(pass, layout);
    add(Action::StoreWinners, layout, kResultBuffer).scratch = tickets;
  }

  void keep_last_update() {
    bool splits_rows = layout_.splits_rows();
    operation.ticket_per_slot = splits_rows;
    auto rows = splits_rows ? layout_ : rows_layout(layout_);
    int64_t count = splits_rows ? operand_.size() : rows.row_count();
    auto tickets =
        add_table(Action::ZeroWords, scratch_table(rows, count, kSingleWord));
    reduce(Action::RecordLastUpdate, rows, tickets, count);
    add(Action::StoreWinners, layout_, kResultBuffer).scratch = tickets;
  }

  // A kernel binds at most kMaxIndices index arrays and masks.
  void merge_extra_indices() {
    auto& axes = layout_.axes;
    while (axes.size() > kMaxIndices) {
      auto arrays = std::ranges::count(axes, false, &IndexedAxis::is_mask);
      merge_first_indices(std::min<int>(arrays, kMaxIndices));
    }
  }

  // Replaces the first `count` index arrays by one array of their rows.
  void merge_first_indices(int count) {
    auto part = layout_;
    part.axes.erase(part.axes.begin() + count, part.axes.end());
    for (auto& dim : part.dims) {
      dim.index_strides.resize(count);
    }
    part = rows_layout(std::move(part));
    auto merged = add_scratch(part.update_count() * sizeof(int64_t));
    add(Action::MergeIndices, part, merged);

    release(indices[0]);
    indices.erase(indices.begin() + 1, indices.begin() + count);
    indices[0] = merged;
    auto& axes = layout_.axes;
    axes.erase(axes.begin() + 1, axes.begin() + count);
    axes[0] = {mx::int64, part.row_count(), 1};
    for (auto& dim : layout_.dims) {
      auto& strides = dim.index_strides;
      strides = mx::Strides(strides.begin() + count - 1, strides.end());
      strides[0] = dim.position_stride;
    }
  }

  void reduce_into_result(Action action) {
    reduce(action, layout_, kResultBuffer, operand_.size());
  }

  const mx::array& operand_;
  const CallSpec& spec_;
  Layout layout_;
  // See CallSpec::has_extra_input().
  std::optional<Buffer> extra_;
};

} // namespace

size_t output_unit(mx::Dtype dtype, Reduction reduction) {
  bool uses_tickets = traits_of(reduction).engine == Engine::Ticket;
  return std::max<size_t>(dtype.size(), uses_tickets ? 1 : kWordBytes);
}

Plan plan_scatter(
    const std::vector<mx::array>& inputs,
    const CallSpec& spec,
    const Selection& selection,
    OperandIs operand,
    StrategyRequest request) {
  return Planner(inputs, spec, scatter_layout(inputs, spec, selection), request)
      .scatter(operand);
}

Plan plan_gather(const std::vector<mx::array>& inputs, const CallSpec& spec) {
  return Planner(inputs, spec, gather_layout(inputs, spec), {}).gather();
}

} // namespace mlx_scatter64::metal
