#include "mlx_scatter64/ops.h"

#include "mlx/ops.h"
#include "mlx_scatter64/elementwise.h"
#include "mlx_scatter64/float64.h"
#include "mlx_scatter64/graph_memory.h"
#include "mlx_scatter64/guard.h"
#include "mlx_scatter64/primitives.h"
#include "mlx_scatter64/validation.h"
#include "mlx_scatter64/widening.h"

namespace mlx_scatter64 {

namespace {

using Arrays = std::vector<mx::array>;

mx::array cast(const mx::array& a, mx::Dtype dtype, mx::Stream s) {
  return a.dtype() == dtype ? a : mx::astype(guarded(a, s), dtype, s);
}

mx::array
gather(std::string_view op, CallSpec spec, Arrays inputs, mx::Stream s) {
  auto shape = checked_selection(op, inputs, spec, s).shape;
  auto dtype = inputs[kOperand].dtype();
  inputs[kUpdates] = cast(inputs[kUpdates], dtype, s);
  if (spec.kind == CallKind::Ties) {
    dtype = mx::bool_;
    for (auto input : {kOperand, kUpdates}) {
      inputs[input] = mx::stop_gradient(inputs[input], s);
    }
  }
  return mx::array(
      std::move(shape),
      dtype,
      std::make_shared<Gather>(s, op, std::move(spec)),
      std::move(inputs));
}

// A backend finds a slot's count by one division. So the counts are laid out in
// full, except along the last axes that they are broadcast on.
mx::array
counts_in_order(const mx::array& counts, mx::Shape shape, mx::Stream s) {
  for (int axis = shape.size() - 1; axis >= 0 && counts.shape(axis) == 1;
       --axis) {
    shape[axis] = 1;
  }
  return mx::contiguous(mx::broadcast_to(counts, shape, s), false, s);
}

mx::array
scatter(std::string_view op, CallSpec spec, Arrays inputs, mx::Stream s) {
  if (spec.kind == CallKind::FloatMean) {
    spec.options.has_fixed_shapes = true;
    inputs.back() = counts_in_order(inputs.back(), inputs[kOperand].shape(), s);
  }
  bool is_empty = checked_selection(op, inputs, spec, s).is_empty();
  auto shape = inputs[kOperand].shape();
  auto dtype = inputs[kOperand].dtype();
  if (dtype == mx::bool_) {
    spec.reduction = traits_of(spec.reduction).on_bools;
  }
  bool uses_mlx_ops = is_elementwise(inputs, spec);
  // Backends broadcast through strides, so the cast is the only other node.
  if (!widens_on_read(inputs, spec)) {
    inputs[kUpdates] = cast(inputs[kUpdates], dtype, s);
  }
  // With nothing to update, the result is a view of the operand.
  if (uses_mlx_ops || is_empty) {
    inputs[kOperand] = guarded(inputs[kOperand], s);
  }
  if (uses_mlx_ops) {
    inputs[kUpdates] = guarded(inputs[kUpdates], s);
    return scatter_elementwise(inputs, spec, s);
  }
  return mx::array(
      std::move(shape),
      dtype,
      std::make_shared<Scatter>(s, op, std::move(spec)),
      std::move(inputs));
}

// A layout has strides only for the updates. So the expected values of a
// compare-and-swap are laid out in full, and read by position.
mx::array
expanded(mx::array a, const mx::Shape& shape, mx::Dtype dtype, mx::Stream s) {
  while (a.ndim() > shape.size()) {
    a = mx::squeeze(a, 0, s);
  }
  a = mx::broadcast_to(mx::astype(guarded(a, s), dtype, s), shape, s);
  return mx::contiguous(a, false, s);
}

// If no two updates share a slot, the old values are just the operand's.
Arrays atomic_without_collisions(
    std::string_view op,
    CallSpec spec,
    Arrays inputs,
    mx::Stream s) {
  auto read = inputs;
  read[kUpdates] = mx::array(0, inputs[kOperand].dtype());
  if (spec.is_compare_and_swap()) {
    read.pop_back();
  }
  CallSpec read_spec{
      CallKind::Gather, Reduction::Set, spec.index, spec.options};
  auto old_values = gather(op, std::move(read_spec), std::move(read), s);
  if (spec.is_compare_and_swap()) {
    // The expected values become one more mask.
    inputs.back() = mx::equal(old_values, inputs.back(), s);
  }
  spec.kind = CallKind::Scatter;
  return {scatter(op, std::move(spec), std::move(inputs), s), old_values};
}

Arrays atomic(std::string_view op, CallSpec spec, Arrays inputs, mx::Stream s) {
  spec.options.has_fixed_shapes = true;
  auto selection = checked_selection(op, inputs, spec, s);
  auto& operand = inputs[kOperand];
  auto dtype = operand.dtype();
  inputs[kUpdates] = cast(inputs[kUpdates], dtype, s);
  if (spec.is_compare_and_swap()) {
    inputs.back() = expanded(inputs.back(), selection.shape, dtype, s);
  }
  if (operand.size() == 0 || selection.is_empty() ||
      element_count(selection.index_shape) == 1 ||
      spec.options.promises_distinct_slots()) {
    return atomic_without_collisions(op, std::move(spec), std::move(inputs), s);
  }
  return mx::array::make_arrays(
      {operand.shape(), selection.shape},
      {dtype, dtype},
      std::make_shared<Scatter>(s, op, std::move(spec)),
      inputs);
}

Arrays
softmax(std::string_view op, CallSpec spec, Arrays inputs, mx::Stream s) {
  spec.options.has_fixed_shapes = true;
  auto shape = checked_selection(op, inputs, spec, s).shape;
  for (auto input : {kOperand, kUpdates}) {
    inputs[input] = mx::stop_gradient(cast(inputs[input], mx::float32, s), s);
  }
  inputs[kUpdates] = mx::broadcast_to(inputs[kUpdates], shape, s);
  return mx::array::make_arrays(
      {inputs[kOperand].shape(), shape},
      {mx::float32, mx::float32},
      std::make_shared<Softmax>(s, op, std::move(spec)),
      inputs);
}

// For the kinds of scatter that only the CPU has. None has a derivative.
mx::array
cpu_scatter(std::string_view op, CallSpec spec, Arrays inputs, mx::Stream s) {
  auto operand = inputs[kOperand];
  bool is_mean = spec.kind == CallKind::IntegerMean;
  bool has_its_inputs = is_mean
      ? (operand.dtype() == mx::int64 || operand.dtype() == mx::uint64) &&
          masks(inputs, spec).empty()
      : operand.dtype() == mx::uint64 &&
          inputs[kUpdates].itemsize() <= sizeof(uint32_t);
  if (s.device != mx::Device::cpu || !has_its_inputs) {
    throw std::logic_error("[Scatter64] This call is made of other ops.");
  }
  checked_selection(op, inputs, spec, s);
  if (is_mean) {
    inputs[kUpdates] = cast(inputs[kUpdates], operand.dtype(), s);
  }
  for (auto& input : inputs) {
    input = mx::stop_gradient(input, s);
  }
  return mx::array(
      operand.shape(),
      operand.dtype(),
      std::make_shared<Scatter>(s, op, std::move(spec)),
      std::move(inputs));
}

Arrays nodes_of(
    std::string_view op,
    CallSpec spec,
    Arrays inputs,
    mx::Stream s,
    bool needs_bits) {
  if (spec.returns_old_values()) {
    return atomic(op, std::move(spec), std::move(inputs), s);
  }
  if (spec.kind == CallKind::Softmax) {
    return softmax(op, std::move(spec), std::move(inputs), s);
  }
  if (spec.is_arg_extremum() || spec.kind == CallKind::IntegerMean) {
    return {cpu_scatter(op, std::move(spec), std::move(inputs), s)};
  }
  if (needs_bits) {
    spec.is_float64_bits = true;
    inputs[kOperand] = float64_bits(op, inputs[kOperand], s);
    if (!widens_on_read(inputs, spec)) {
      inputs[kUpdates] = float64_bits(op, inputs[kUpdates], s);
    }
  }
  auto build = spec.is_gather() ? gather : scatter;
  return {build(op, std::move(spec), std::move(inputs), s)};
}

// Validation has checked the memory of such a node, and most calls are just
// one.
bool is_single_node(const mx::array& result, const Arrays& inputs) {
  auto is_ready = [](auto& node, auto& given) {
    return node.id() == given.id() || node.size() == 1;
  };
  return dynamic_cast<Indexing*>(result.primitive_ptr().get()) &&
      std::ranges::equal(result.inputs(), inputs, is_ready);
}

} // namespace

Arrays build_call(
    std::string_view op,
    CallSpec spec,
    Arrays inputs,
    mx::StreamOrDevice s) {
  auto stream = checked_stream(op, s);
  bool needs_bits = inputs[kOperand].dtype() == mx::float64 &&
      stream.device == mx::Device::gpu;
  auto outputs = nodes_of(op, std::move(spec), inputs, stream, needs_bits);
  if (!is_single_node(outputs[kResult], inputs)) {
    outputs = within_memory(op, std::move(outputs), inputs);
  }
  if (needs_bits && outputs[kResult].dtype() == mx::uint64) {
    outputs[kResult] = float64_of_bits(op, outputs[kResult]);
  }
  return outputs;
}

} // namespace mlx_scatter64
