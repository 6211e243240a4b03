#include "mlx/ops.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/ops/guard.h"
#include "mlx_scatter64/ops/in_place.h"
#include "mlx_scatter64/ops/primitives.h"

namespace mlx_scatter64 {

namespace {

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

Arrays build_atomic(Call& call) {
  auto& [spec, inputs, s] = call;
  auto selection = call.checked("value", "mask");
  auto& operand = inputs[kOperand];
  auto dtype = operand.dtype();
  call.cast_updates();
  bool compares = inputs.size() > spec.first_extra_input();
  if (compares) {
    check_argument(call.op(), "expected", inputs.back(), selection, operand, s);
    inputs.back() = expanded(inputs.back(), selection.shape, dtype, s);
  }
  if (operand.size() > 0 && !selection.is_empty() &&
      element_count(selection.index_shape) > 1 &&
      !spec.options.promises_distinct_slots()) {
    auto outputs = call.add_node(
        std::make_shared<Atomic>(s, spec),
        selection,
        {operand.shape(), selection.shape},
        {dtype, dtype});
    return {InPlaceResult::of(outputs[kResult]), outputs[kOldValues]};
  }
  // No two updates share a slot, so the old values are just the operand's.
  auto old_values = call.read(operand);
  if (compares) {
    // The expected values become one more mask.
    inputs.back() = mx::equal(old_values, inputs.back(), s);
    ++spec.mask_count;
  } else {
    inputs[kUpdates] = AfterRead::of(inputs[kUpdates], old_values, s);
  }
  return {Scatter::of(call), old_values};
}

} // namespace

Arrays Atomic::of(Call call) {
  auto dtype = call.inputs[kOperand].dtype();
  if (!mx::issubdtype(dtype, mx::integer) || dtype.size() < sizeof(uint32_t)) {
    fail<DtypeError>(
        call.op(),
        "The array is ",
        dtype,
        ", and atomics need integers of 32 or 64 bits. Cast it, or use `at` if "
        "the old values are not needed.");
  }
  // Old values come from a scan, which needs an associative reduction.
  if (call.spec.reduction == Reduction::Subtract) {
    fail(call.op(), "An atomic cannot subtract. Add the negated updates.");
  }
  call.spec.options.has_fixed_shapes = true;
  return std::move(call).build(build_atomic);
}

std::pair<mx::array, mx::array> atomic(
    const mx::array& x,
    Index index,
    const mx::array& updates,
    Reduction reduction,
    Options options,
    mx::StreamOrDevice s) {
  auto outputs = Atomic::of(
      Call::of(
          "atomic",
          x,
          std::move(index),
          updates,
          reduction,
          std::move(options),
          s));
  return {outputs[kResult], outputs[kOldValues]};
}

std::pair<mx::array, mx::array> compare_and_swap(
    const mx::array& x,
    Index index,
    const mx::array& updates,
    const mx::array& expected,
    Options options,
    mx::StreamOrDevice s) {
  auto call = Call::of(
      "compare_and_swap",
      x,
      std::move(index),
      updates,
      Reduction::Set,
      std::move(options),
      s);
  call.inputs.push_back(expected);
  auto outputs = Atomic::of(std::move(call));
  return {outputs[kResult], outputs[kOldValues]};
}

} // namespace mlx_scatter64
