#include "mlx_scatter64/ops.h"

#include <utility>

#include "mlx/ops.h"
#include "mlx_scatter64/backend/common/encoding.h"
#include "mlx_scatter64/float64.h"
#include "mlx_scatter64/primitives.h"
#include "mlx_scatter64/validation.h"

namespace mlx_scatter64 {

namespace {

std::vector<mx::array> inputs_of(
    const mx::array& operand,
    const mx::array& updates,
    const Index& index) {
  std::vector<mx::array> inputs{operand, updates};
  inputs.insert(inputs.end(), index.arrays.begin(), index.arrays.end());
  return inputs;
}

bool needs_bits(const mx::array& operand, mx::Stream stream) {
  return operand.dtype() == mx::float64 && stream.device == mx::Device::gpu;
}

Index on_bits(Index index) {
  index.spec.is_float64_bits = true;
  return index;
}

// Keeps a bool 0 or 1, so that backends can treat it as a byte.
Reduction on_bools(Reduction reduction) {
  switch (reduction) {
    case Reduction::Add:
    case Reduction::Maximum:
      return Reduction::Or;
    case Reduction::Multiply:
    case Reduction::Minimum:
      return Reduction::And;
    default:
      return reduction;
  }
}

// mx.compile writes a scalar into a fused kernel as text, where -0 becomes 0.
bool may_be_minus_zero(const mx::array& a) {
  return mx::issubdtype(a.dtype(), mx::floating) && a.ndim() == 0 &&
      a.is_available() && a.data<uint8_t>()[a.itemsize() - 1] == 0x80;
}

// Whether stock ops give our values and derivatives, for any shapes. MLX's
// scatter never does, as it checks no bounds, nor does its slice_update, which
// keeps its bounds under a shapeless compile.
bool is_elementwise(
    const std::vector<mx::array>& inputs,
    const IndexSpec& spec,
    Reduction reduction) {
  auto& operand = inputs[kOperand];
  auto is_whole = [](auto& entry) { return entry == Entry{}; };
  auto fits = [&](auto& input) { return input.ndim() <= operand.ndim(); };
  if (spec.is_shape_bound || may_be_minus_zero(inputs[kUpdates]) ||
      !std::all_of(spec.entries.begin(), spec.entries.end(), is_whole) ||
      !std::all_of(inputs.begin(), inputs.end(), fits)) {
    return false;
  }
  // MLX's complex products, quotients and compiled constants round otherwise.
  auto encoding = encoding_of(spec.value_dtype(operand));
  if ((is_float(encoding) && operand.itemsize() == 8) ||
      spec.needs_order(reduction, encoding)) {
    return false;
  }
  switch (reduction) {
    case Reduction::Maximum:
    case Reduction::Minimum:
      // MLX neither orders zeros nor shares the gradient of a tie.
      return !mx::issubdtype(operand.dtype(), mx::inexact);
    case Reduction::Multiply:
    case Reduction::Divide:
      // A masked zero or infinity would put a NaN in the gradient.
      return !mx::issubdtype(operand.dtype(), mx::inexact) ||
          masks(inputs, spec).empty();
    default:
      return true;
  }
}

// Under vmap, MLX's bitwise ops do not broadcast an input that has no batch to
// one that has, and read past its end. So each is made to depend on both.
mx::array bitwise(
    mx::array (*op)(const mx::array&, const mx::array&, mx::StreamOrDevice),
    const mx::array& a,
    const mx::array& b,
    mx::Stream s) {
  if (!a.is_tracer() && !b.is_tracer()) {
    return op(a, b, s);
  }
  mx::array always(true);
  return op(mx::where(always, a, b, s), mx::where(always, b, a, s), s);
}

mx::array combine(
    const mx::array& slots,
    const mx::array& updates,
    Reduction reduction,
    mx::Stream s) {
  switch (reduction) {
    case Reduction::Set:
      // Unlike broadcast_to, this follows the operand's shape when it changes.
      return mx::where(mx::array(true), updates, slots, s);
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
      return bitwise(mx::bitwise_xor, slots, updates, s);
  }
  throw std::logic_error("[Scatter64] Unknown reduction.");
}

mx::array scatter_elementwise(
    const mx::array& operand,
    const mx::array& updates,
    std::span<const mx::array> masks,
    Reduction reduction,
    mx::Stream s) {
  bool only_selects = reduction == Reduction::Set && !masks.empty();
  auto result =
      only_selects ? updates : combine(operand, updates, reduction, s);
  for (auto& mask : masks) {
    result = mx::where(mask, result, operand, s);
  }
  return result;
}

// A layout has strides for one source, so a second is read by position.
mx::array by_position(
    mx::array a,
    const mx::Shape& shape,
    mx::Dtype dtype,
    mx::Stream s) {
  while (a.ndim() > shape.size()) {
    a = mx::squeeze(a, 0, s);
  }
  a = mx::broadcast_to(mx::astype(a, dtype, s), shape, s);
  return mx::contiguous(a, false, s);
}

// For updates that share no slot, and so find what the operand holds.
std::vector<mx::array> gather_and_scatter(
    std::string_view op,
    const mx::array& operand,
    Index index,
    const mx::array& updates,
    Reduction reduction,
    mx::Stream s) {
  index.spec.is_atomic = false;
  std::optional<mx::array> expected;
  if (std::exchange(index.spec.compares, false)) {
    expected = index.arrays.back();
    index.arrays.pop_back();
  }
  auto found = gather(op, operand, index, mx::array(0, operand.dtype()), s);
  if (expected) {
    index.arrays.push_back(mx::equal(found, *expected, s));
  }
  return {scatter(op, operand, index, updates, reduction, s), found};
}

} // namespace

mx::array scatter(
    std::string_view op,
    const mx::array& operand,
    const Index& index,
    const mx::array& updates,
    Reduction reduction,
    mx::StreamOrDevice s) {
  auto stream = checked_stream(op, s);
  if (needs_bits(operand, stream)) {
    auto slots = float64_bits(op, operand, stream);
    auto values = float64_bits(op, updates, stream);
    return float64_of_bits(
        op, scatter(op, slots, on_bits(index), values, reduction, stream));
  }
  auto inputs = inputs_of(operand, updates, index);
  checked_selection(op, inputs, index.spec, reduction, stream);
  if (operand.dtype() == mx::bool_) {
    reduction = on_bools(reduction);
  }
  bool uses_stock = is_elementwise(inputs, index.spec, reduction);
  // Backends broadcast through strides, so the cast is the only other node.
  inputs[kUpdates] = mx::astype(updates, operand.dtype(), stream);
  if (uses_stock) {
    return scatter_elementwise(
        operand, inputs[kUpdates], index.arrays, reduction, stream);
  }
  return mx::array(
      operand.shape(),
      operand.dtype(),
      std::make_shared<Scatter>(stream, op, index.spec, reduction),
      std::move(inputs));
}

mx::array gather(
    std::string_view op,
    const mx::array& operand,
    const Index& index,
    const mx::array& fill,
    mx::StreamOrDevice s) {
  auto stream = checked_stream(op, s);
  if (needs_bits(operand, stream)) {
    auto slots = float64_bits(op, operand, stream);
    auto values = float64_bits(op, fill, stream);
    return float64_of_bits(
        op, gather(op, slots, on_bits(index), values, stream));
  }
  auto inputs = inputs_of(operand, fill, index);
  auto shape = checked_selection(op, inputs, index.spec, {}, stream).shape;
  inputs[kUpdates] = mx::astype(fill, operand.dtype(), stream);
  return mx::array(
      std::move(shape),
      operand.dtype(),
      std::make_shared<Gather>(stream, op, index.spec),
      std::move(inputs));
}

std::vector<mx::array> atomic(
    std::string_view op,
    const mx::array& operand,
    Index index,
    const mx::array& updates,
    Reduction reduction,
    mx::StreamOrDevice s) {
  auto stream = checked_stream(op, s);
  auto dtype = operand.dtype();
  index.spec.is_atomic = index.spec.is_shape_bound = true;
  auto selection = checked_selection(
      op, inputs_of(operand, updates, index), index.spec, reduction, stream);
  auto values = mx::astype(updates, dtype, stream);
  if (index.spec.compares) {
    index.arrays.back() =
        by_position(index.arrays.back(), selection.shape, dtype, stream);
  }
  if (operand.size() == 0 || selection.is_empty() ||
      element_count(selection.index_shape) == 1 ||
      index.spec.promises_distinct_slots()) {
    return gather_and_scatter(op, operand, index, values, reduction, stream);
  }
  return mx::array::make_arrays(
      {operand.shape(), selection.shape},
      {dtype, dtype},
      std::make_shared<Scatter>(stream, op, index.spec, reduction),
      inputs_of(operand, values, index));
}

std::vector<mx::array> compare_and_swap(
    std::string_view op,
    const mx::array& operand,
    Index index,
    const mx::array& expected,
    const mx::array& updates,
    mx::StreamOrDevice s) {
  index.spec.compares = true;
  index.arrays.push_back(expected);
  return atomic(op, operand, std::move(index), updates, Reduction::Set, s);
}

} // namespace mlx_scatter64
