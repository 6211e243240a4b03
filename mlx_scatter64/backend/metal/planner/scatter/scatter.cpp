// Picks the engine of a scatter, and plans the engines that have no file here.

#include <algorithm>
#include <optional>

#include "mlx_scatter64/backend/common/accuracy.h"
#include "mlx_scatter64/backend/metal/planner/planner.h"
#include "mlx_scatter64/backend/metal/planner/scatter/builder.h"
#include "mlx_scatter64/ops/primitives.h"

namespace mlx_scatter64::metal {

namespace {

class Planner : public ScatterPlan {
 public:
  Planner(const Arrays& inputs, const CallSpec& spec)
      : Planner(
            inputs,
            spec,
            scatter_layout(inputs, spec, Selection(inputs, spec))) {}

  Planner(const Arrays& inputs, const CallSpec& spec, Layout layout)
      : operand_(inputs[kOperand]), spec_(spec), layout_(std::move(layout)) {
    request = spec.request;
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
    merge_extra_indices();
  }

  Plan scatter() && {
    if (auto unique = kernel_without_collisions()) {
      for_sites(
          *unique,
          layout_,
          {written(kResultBuffer), kUpdatesBuffer, operation});
    } else if (is_float_sum(spec_, operation.encoding)) {
      plan_float_sum(
          *this, layout_, operand_.size(), spec_.options.deterministic);
    } else if (
        needs_software() || needs_fixed_order(spec_, operation.encoding)) {
      plan_in_order(*this, layout_, operand_.size());
    } else {
      reduce_with_atomics();
    }
    request.check(strategy);
    return std::move(*this);
  }

  Plan mean(Buffer counts, MeanParams params) && {
    operation.is_mean = true;
    plan_float_sum(*this, layout_, operand_.size(), true, counts, params);
    return std::move(*this);
  }

  Plan atomic(std::optional<Buffer> expected) && {
    plan_old_values(*this, layout_, operand_.size(), expected);
    return std::move(*this);
  }

  Plan softmax() && {
    result = output_buffer(1);
    auto layout = numbered_layout(layout_);
    int64_t slots = operand_.size();
    auto cells = add_filled_table(0, {slots, kSoftmaxCellWords});
    for (uint32_t adds : {false, true}) {
      reduce(
          adds ? KernelId::AddTerms : KernelId::FindMaxima,
          layout,
          slots,
          cells);
      for_items(KernelId::FinishCells, slots, {written(cells.buffer), adds})
          .kernel.is_wide |= is_wide || cells.is_wide();
    }
    cells.widen_if_needed(for_sites(
        KernelId::DivideTerms, layout, {written(result), cells.buffer}));
    return std::move(*this);
  }

  // The operand may have no negative stride.
  Plan read(KernelId id) && {
    // An empty operand has no buffer, and every index into it is dropped.
    auto operand = operand_.size() > 0 ? kOperandBuffer : kUpdatesBuffer;
    for_sites(
        id,
        layout_,
        {written(kResultBuffer), operand, kUpdatesBuffer, operation});
    return std::move(*this);
  }

 private:
  bool fits_in_word() const {
    return operation.element_bytes <= kWordBytes;
  }

  bool needs_software() const {
    return rounds(operation.reduction, operation.encoding) &&
        (spec_.options.deterministic || !fits_in_word());
  }

  // See mlx_scatter64/core/widening.h.
  bool widens() const {
    return operation.update_bytes < operation.element_bytes;
  }

  // The kernel to use if no two updates can share a slot.
  std::optional<KernelId> kernel_without_collisions() const {
    if (widens()) {
      return std::nullopt;
    }
    if (std::ranges::none_of(layout_.dims, &Dim::is_indexed)) {
      return needs_software() ? KernelId::UpdateSliceInSoftware
                              : KernelId::UpdateSlice;
    }
    if (spec_.options.promises_distinct_slots() &&
        operation.element_bytes >= kWordBytes) {
      return needs_software() ? KernelId::UpdateUniqueInSoftware
                              : KernelId::UpdateUnique;
    }
    return std::nullopt;
  }

  // The only float arithmetic that gets here is a float32 product.
  void reduce_with_atomics() {
    using enum KernelId;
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
    using enum KernelId;
    bool is_signed = operation.encoding == Encoding::Signed;
    if (keeps_greatest(operation.reduction)) {
      reduce_into_result(is_signed ? MaxHighSigned : MaxHighUnsigned);
      reduce_into_result(MaxLow);
    } else {
      reduce_into_result(is_signed ? MinHighSigned : MinHighUnsigned);
      reduce_into_result(MinLow);
    }
  }

  void multiply_pairs(KernelId accumulate) {
    int64_t slots = operand_.size();
    auto table = add_table(
        KernelId::ResetProducts, scratch_table(layout_, slots, kProductWords));
    reduce(accumulate, layout_, slots, table);
    finish(KernelId::ApplyProducts, table);
  }

  // `record` visits `ticketed`, and picks a winner for each of its `count`
  // slots.
  void keep_winners(
      KernelId record,
      const Layout& ticketed,
      int64_t count,
      const Layout& updates,
      bool has_ticket_per_slot) {
    auto tickets =
        add_filled_table(0, scratch_table(ticketed, count, kSingleWord));
    reduce(record, ticketed, count, tickets);
    for_sites(
        KernelId::StoreWinners,
        updates,
        {written(kResultBuffer),
         written(tickets.buffer),
         tickets.params(),
         kUpdatesBuffer,
         operation.element_bytes,
         uint32_t{has_ticket_per_slot}});
  }

  void keep_best_update() {
    auto layout = numbered_layout(layout_);
    numbered_positions = layout.update_count();
    keep_winners(
        KernelId::RecordBestUpdate, layout, operand_.size(), layout, true);
  }

  void keep_last_update() {
    bool splits_rows = layout_.splits_rows();
    auto rows = splits_rows ? layout_ : rows_layout(layout_);
    int64_t count = splits_rows ? operand_.size() : rows.row_count();
    keep_winners(KernelId::RecordLastUpdate, rows, count, layout_, splits_rows);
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
    for_sites(KernelId::MergeIndices, part, {written(merged)});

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

  void reduce_into_result(KernelId id) {
    loads_whole_words = true;
    reduce(id, layout_, operand_.size());
  }

  const mx::array& operand_;
  const CallSpec& spec_;
  Layout layout_;
};

} // namespace

size_t output_unit(mx::Dtype dtype, Reduction reduction) {
  bool uses_tickets = traits_of(reduction).engine == Engine::Ticket;
  return std::max<size_t>(dtype.size(), uses_tickets ? 1 : kWordBytes);
}

} // namespace mlx_scatter64::metal

namespace mlx_scatter64 {

using namespace metal;

Plan Scatter::plan(const Arrays& inputs) const {
  return Planner(inputs, spec_).scatter();
}

Plan FloatMean::plan(const Arrays& inputs) const {
  int64_t slots_per_count = inputs[kOperand].size() / inputs.back().size();
  return Planner(inputs, spec_)
      .mean(
          input_buffer(inputs.size() - 1),
          {slots_per_count, spec_.options.include_self});
}

Plan Atomic::plan(const Arrays& inputs) const {
  auto extra = spec_.first_extra_input();
  return Planner(inputs, spec_)
      .atomic(
          inputs.size() > extra ? std::optional(input_buffer(extra))
                                : std::nullopt);
}

Plan Exponentials::plan(const Arrays& inputs) const {
  return Planner(inputs, spec_).softmax();
}

Plan Gather::plan(const Arrays& inputs) const {
  return Planner(inputs, spec_, gather_layout(inputs, spec_))
      .read(KernelId::Gather);
}

Plan Ties::plan(const Arrays& inputs) const {
  return Planner(inputs, spec_, gather_layout(inputs, spec_))
      .read(KernelId::FindTies);
}

} // namespace mlx_scatter64
