// What the derivative rules share. For small changes, a scatter is linear:
//
//   change of the result = through_operand(change of the operand)
//                        + scatter_add(weigh(change of the updates))
//
// Both functions scale each element by itself, so each is its own transpose.
// One Linear therefore gives both the jvp and the vjp.

#pragma once

#include <functional>

#include "mlx/ops.h"
#include "mlx_scatter64/guard.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/selection.h"
#include "mlx_scatter64/where.h"

namespace mlx_scatter64::derivatives {

using mx::array;

/** The call being differentiated, with helpers for more calls like it. */
struct Call {
  std::string_view op;
  mx::Stream s;
  array operand;
  /** In the operand's dtype. */
  array updates;
  CallSpec spec;
  std::vector<array> inputs;
  Selection selection;

  Call(
      std::string_view op,
      const CallSpec& spec,
      const std::vector<array>& inputs,
      mx::Stream s)
      : op(op),
        s(s),
        operand(guarded(inputs[kOperand], s)),
        updates(mx::astype(guarded(inputs[kUpdates], s), operand.dtype(), s)),
        spec(spec),
        inputs(inputs),
        selection(inputs, spec) {
    if (spec.kind == CallKind::FloatMean) {
      // The calls of its derivative are plain sums and reads, with no counts.
      this->spec.kind = CallKind::Scatter;
      this->inputs.pop_back();
    }
  }

  /** Another call with the same index, masks and options. */
  array again(
      CallKind kind,
      Reduction reduction,
      const array& slots,
      const array& values) const {
    CallSpec other{kind, reduction, spec.index, spec.options};
    other.options.has_fixed_shapes = true;
    auto arrays = inputs;
    arrays[kOperand] = slots;
    arrays[kUpdates] = values;
    return build_call(op, std::move(other), std::move(arrays), s)[kResult];
  }

  bool is_differentiable() const {
    return mx::issubdtype(operand.dtype(), mx::inexact);
  }

  bool has_duplicates() const {
    return !selection.index_shape.empty() &&
        !spec.options.promises_distinct_slots();
  }

  array number(int value) const {
    return array(value, operand.dtype());
  }

  array in_every_slot(const array& value) const {
    return mx::broadcast_to(value, operand.shape(), s);
  }

  array reduce(Reduction reduction, const array& into, const array& u) const {
    return again(CallKind::Scatter, reduction, into, u);
  }

  array sum_by_slot(const array& values) const {
    auto zeros = in_every_slot(array(0, values.dtype()));
    return reduce(Reduction::Add, zeros, values);
  }

  array count_by_slot(const array& flags) const {
    return reduce(Reduction::Add, in_every_slot(array(0u)), flags);
  }

  /** Whether each update is kept, and ties with its slot. */
  array ties_with(const array& slots) const {
    return again(CallKind::Ties, Reduction::Set, slots, updates);
  }

  /** Gives 0 where `mask` is false, as it must be for a dropped update. */
  array read_where(const array& mask, const array& slots) const {
    if (s.device == mx::Device::gpu) {
      // A mask would send the gather down the GPU's slowest path.
      return safe_where(mask, read(slots), number(0), s);
    }
    auto masked = *this;
    auto& arrays = masked.inputs;
    arrays.erase(arrays.end() - masks(inputs, spec).size(), arrays.end());
    arrays.push_back(mask);
    return masked.read(slots);
  }

  array read(const array& slots, const array& fill) const {
    return again(CallKind::Gather, Reduction::Set, slots, fill);
  }

  array read(const array& slots, int fill = 0) const {
    return read(slots, array(fill, slots.dtype()));
  }

  array is_kept() const {
    return read(in_every_slot(array(true)));
  }

  /** The updates, with 1 for any that is dropped. */
  array factors() const {
    return safe_where(is_kept(), updates, number(1), s);
  }

  /**
   * The transpose of casting the updates, and broadcasting them. It sums by a
   * scatter, since MLX's own sum can drift or stall.
   */
  array sum_to_updates(const array& values) const {
    auto shape = values.shape();
    CallSpec sum{CallKind::Scatter, Reduction::Add};
    sum.options = {
        .deterministic = spec.options.deterministic, .has_fixed_shapes = true};
    for (int dim = -std::ssize(shape); dim < 0; ++dim) {
      bool is_summed =
          -dim > std::ssize(updates.shape()) || updates.shape(dim) == 1;
      shape.end()[dim] = is_summed ? 1 : shape.end()[dim];
      // One index array sends every value to place 0 of the summed axes.
      sum.index.entries.push_back(
          is_summed ? Entry(entry::Int{0}) : entry::Paired{dim});
    }
    auto sums = values;
    if (shape != values.shape()) {
      auto first =
          std::ranges::find_if(sum.index.entries, is_one_of<entry::Int>);
      *first = entry::Array{};
      auto zeros = mx::broadcast_to(array(0, values.dtype()), shape, s);
      auto index = mx::broadcast_to(array(0), values.shape(), s);
      sums = build_call(op, std::move(sum), {zeros, values, index}, s)[kResult];
    }
    sums = mx::reshape(sums, updates.shape(), s);
    return mx::astype(sums, inputs[kUpdates].dtype(), s);
  }
};

struct Linear {
  std::function<array(const array&)> through_operand;
  /** Multiplies by the weights, which are zero for a dropped update. */
  std::function<array(const array&)> weigh;
  /** If set, it gives weigh(read(slots)) in fewer passes. */
  std::function<array(const array&)> read_and_weigh;
};

/**
 * For a product or a quotient, which may have repeated indices. The result
 * borrows `call`.
 */
Linear linearize_scaling(const Call& call, Reduction reduction);

} // namespace mlx_scatter64::derivatives
