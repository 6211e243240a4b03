#include "mlx_scatter64/ops/elementwise.h"

#include "mlx/ops.h"
#include "mlx_scatter64/backend/common/accuracy.h"
#include "mlx_scatter64/core/compat.h"

namespace mlx_scatter64 {

namespace {

// Under vmap, if only one input of an MLX bitwise op is batched, the op does
// not broadcast the other and reads past its end. So each is made to depend on
// both.
mx::array bitwise(
    mx::array (*op)(const mx::array&, const mx::array&, mx::StreamOrDevice),
    const mx::array& a,
    const mx::array& b,
    mx::Stream s) {
  if (!a.is_tracer() && !b.is_tracer()) {
    return op(a, b, s);
  }
  mx::array always(true);
  return op(compat::where(always, a, b, s), compat::where(always, b, a, s), s);
}

mx::array combine(
    const mx::array& slots,
    const mx::array& updates,
    Reduction reduction,
    mx::Stream s) {
  switch (reduction) {
    case Reduction::Set:
      // Unlike broadcast_to, this follows the operand's shape when it changes.
      return compat::where(mx::array(true), updates, slots, s);
    case Reduction::Add:
      return mx::add(slots, updates, s);
    case Reduction::Subtract:
      return mx::subtract(slots, updates, s);
    case Reduction::Multiply:
      return mx::multiply(slots, updates, s);
    case Reduction::Divide:
      return mx::divide(slots, updates, s);
    case Reduction::Maximum:
      return mx::maximum(slots, updates, s);
    case Reduction::Minimum:
      return mx::minimum(slots, updates, s);
    case Reduction::And:
      return bitwise(mx::bitwise_and, slots, updates, s);
    case Reduction::Or:
      return bitwise(mx::bitwise_or, slots, updates, s);
    case Reduction::Xor:
      return bitwise(compat::bitwise_xor, slots, updates, s);
  }
  throw std::logic_error("[Scatter64] Unknown reduction.");
}

} // namespace

// Slices do not qualify. MLX's slice_update keeps its old bounds under a
// shapeless compile, and MLX's scatter checks no bounds at all.
bool is_elementwise(const Arrays& inputs, const CallSpec& spec, mx::Stream s) {
  auto& operand = inputs[kOperand];
  auto is_whole = [](auto& item) { return item == Entry(entry::Slice{}); };
  auto fits = [&](auto& input) { return input.ndim() <= operand.ndim(); };
  if (spec.options.has_fixed_shapes ||
      !std::ranges::all_of(spec.index.entries, is_whole) ||
      !std::ranges::all_of(inputs, fits)) {
    return false;
  }
  // On the CPU, MLX's `where` has one thread, and a branch for each element.
  constexpr size_t kLargeSize = 1 << 14;
  if (s.device == mx::Device::cpu && spec.mask_count > 0 &&
      operand.size() >= kLargeSize) {
    return false;
  }
  auto encoding = encoding_of(spec.value_dtype(operand));
  if (!is_float(encoding)) {
    return true;
  }
  // For 64-bit floats, MLX rounds products and quotients differently from us.
  if (operand.itemsize() == 8 || spec.is_deterministic(encoding)) {
    return false;
  }
  // MLX's gradient of a divisor squares it, which can overflow. That of an
  // update that is broadcast is MLX's sum, which can drift or stall.
  auto& updates = inputs[kUpdates];
  size_t most_copies = is_half(encoding) ? 1 : kMaxPlainUpdates;
  if (updates.is_tracer() &&
      (spec.reduction == Reduction::Divide ||
       operand.size() > updates.size() * most_copies)) {
    return false;
  }
  switch (traits_of(spec.reduction).engine) {
    case Engine::Extremum:
      // MLX neither orders -0 before +0 nor shares the gradient of a tie.
      return false;
    case Engine::Product:
      // A masked zero or infinity would put a NaN in the gradient.
      return masks(inputs, spec).empty();
    case Engine::Ticket:
    case Engine::FetchOp:
      break;
  }
  return true;
}

mx::array
scatter_elementwise(const Arrays& inputs, const CallSpec& spec, mx::Stream s) {
  auto& operand = inputs[kOperand];
  auto& updates = inputs[kUpdates];
  auto result = updates;
  if (spec.reduction != Reduction::Set || masks(inputs, spec).empty()) {
    result = combine(operand, updates, spec.reduction, s);
  }
  for (auto& mask : masks(inputs, spec)) {
    result = compat::where(mask, result, operand, s);
  }
  return result;
}

} // namespace mlx_scatter64
