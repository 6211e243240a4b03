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
#include "mlx_scatter64/core/compat.h"
#include "mlx_scatter64/ops/guard.h"
#include "mlx_scatter64/ops/primitives.h"

namespace mlx_scatter64::derivatives {

using mx::array;

/** The vjp of an op on integers. */
inline Arrays zero_cotangents(
    const Arrays& primals,
    const std::vector<int>& argnums,
    mx::Stream s) {
  Arrays zeros;
  for (int arg : argnums) {
    zeros.push_back(mx::zeros_like(primals[arg], s));
  }
  return zeros;
}

/** A call that is being differentiated. */
struct Primal : Call {
  array operand;
  /** In the operand's dtype. */
  array updates;
  Selection selection;

  Primal(Indexing& primitive, const Arrays& primals)
      : Call{primitive.spec(), primals, primitive.stream()},
        operand(guarded(inputs[kOperand], s)),
        updates(mx::astype(guarded(inputs[kUpdates], s), operand.dtype(), s)),
        selection(inputs, spec) {}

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

  array sum_by_slot(const array& values) const {
    return reduce_by_slot(Reduction::Add, values);
  }

  array count_by_slot(const array& flags) const {
    return reduce(Reduction::Add, in_every_slot(array(0u)), flags);
  }

  /** Whether each update is kept, and ties with its slot. */
  array ties_with(const array& slots) const {
    return Ties::of(with(Reduction::Set, slots, updates));
  }

  /** Gives 0 where `mask` is false, as it must be for a dropped update. */
  array read_where(const array& mask, const array& slots) const {
    if (s.device == mx::Device::gpu) {
      // A mask would send the gather down the GPU's slowest path.
      return compat::where(mask, read(slots), number(0), s);
    }
    return only_where(mask).read(slots);
  }

  array is_kept() const {
    return read(in_every_slot(array(true)));
  }

  /** The updates, with 1 for any that is dropped. */
  array factors() const {
    return compat::where(is_kept(), updates, number(1), s);
  }

  /**
   * The transpose of casting the updates, and broadcasting them. It sums by a
   * scatter, since MLX's own sum can drift or stall.
   */
  array sum_to_updates(const array& values) const {
    auto shape = values.shape();
    CallSpec sum{Reduction::Add};
    sum.options = {
        .deterministic = spec.options.deterministic,
        .has_fixed_shapes = true,
        .name = op()};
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
      sums = Scatter::of({std::move(sum), {zeros, values, index}, s});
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
Linear linearize_scaling(const Primal& call, Reduction reduction);

} // namespace mlx_scatter64::derivatives
