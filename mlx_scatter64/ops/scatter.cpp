#include "mlx/ops.h"
#include "mlx_scatter64/core/reductions.h"
#include "mlx_scatter64/core/widening.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/ops/elementwise.h"
#include "mlx_scatter64/ops/guard.h"
#include "mlx_scatter64/ops/primitives.h"

namespace mlx_scatter64 {

namespace {

Arrays build_scatter(Call& call) {
  auto& [spec, inputs, s] = call;
  auto selection = call.checked();
  auto& operand = inputs[kOperand];
  if (operand.dtype() == mx::bool_) {
    spec.reduction = traits_of(spec.reduction).on_bools;
  }
  bool uses_mlx_ops = is_elementwise(inputs, spec, s);
  // Backends broadcast through strides, so the cast is the only other node.
  if (!widens_on_read(inputs, spec, s)) {
    call.cast_updates();
  }
  // With nothing to update, the result is a view of the operand.
  if (uses_mlx_ops || selection.is_empty()) {
    operand = guarded(operand, s);
  }
  if (uses_mlx_ops) {
    inputs[kUpdates] = guarded(inputs[kUpdates], s);
    return {scatter_elementwise(inputs, spec, s)};
  }
  return call.add_node(
      std::make_shared<Scatter>(s, spec),
      selection,
      {operand.shape()},
      {operand.dtype()});
}

} // namespace

mx::array Scatter::of(Call call) {
  bool widens = widens_on_read(call.inputs, call.spec, call.s);
  return std::move(call).build(build_scatter, widens)[0];
}

mx::array scatter(
    const mx::array& x,
    Index index,
    const mx::array& updates,
    Reduction reduction,
    Options options,
    mx::StreamOrDevice s) {
  return Scatter::of(
      Call::of(
          "scatter",
          x,
          std::move(index),
          updates,
          reduction,
          std::move(options),
          s));
}

mx::array
greatest(const std::string& op, const mx::array& a, mx::StreamOrDevice stream) {
  auto s = checked_stream(op, stream);
  // From this size on, a pass over the array costs more than a call does.
  constexpr size_t kLargeSize = 1 << 16;
  if (a.size() < kLargeSize || s.device != mx::Device::cpu) {
    return mx::max(a, s);
  }
  // A scatter of every value into one slot.
  auto least = mx::reshape(identity_of(Reduction::Maximum, a.dtype()), {1}, s);
  auto zeros = mx::broadcast_to(mx::array(0), a.shape(), s);
  return mx::squeeze(
      scatter(least, zeros, a, Reduction::Maximum, {.name = op}, s), s);
}

} // namespace mlx_scatter64
