// The mean of the updates of each slot, from a sum, a count and a division.

#include "mlx/ops.h"
#include "mlx_scatter64/core/compat.h"
#include "mlx_scatter64/core/widening.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/ops/guard.h"
#include "mlx_scatter64/ops/primitives.h"

namespace mlx_scatter64 {

namespace {

using mx::array;

// Adds each slot's number of updates to `start`, a scalar. The slots along an
// axis that the index takes whole get equally many, so one count serves them.
array counts_of(const Call& call, const array& start) {
  auto shape = call.inputs[kOperand].shape();
  auto entries = call.spec.index.entries;
  std::erase_if(entries, std::not_fn(takes_operand_axis));
  entries.resize(shape.size());
  for (size_t axis = 0; axis < shape.size() && call.spec.mask_count == 0;
       ++axis) {
    shape[axis] = entries[axis] == Entry{} ? 1 : shape[axis];
  }
  return call.reduce(
      Reduction::Add, call.filled(start, shape), array(1, start.dtype()));
}

// A backend finds a slot's count by one division. So the counts are laid out in
// full, except along the last axes that they are broadcast on.
array counts_in_order(const array& counts, mx::Shape shape, mx::Stream s) {
  for (int axis = shape.size() - 1; axis >= 0 && counts.shape(axis) == 1;
       --axis) {
    shape[axis] = 1;
  }
  return mx::contiguous(mx::broadcast_to(counts, shape, s), false, s);
}

Arrays build_float_mean(Call& call) {
  auto& [spec, inputs, s] = call;
  auto selection = call.checked();
  if (!widens_on_read(inputs, spec, s)) {
    call.cast_updates();
  }
  if (inputs.size() == spec.first_extra_input()) {
    inputs.push_back(counts_of(call, array(0u)));
  }
  auto& operand = inputs[kOperand];
  inputs.back() = counts_in_order(inputs.back(), operand.shape(), s);
  if (selection.is_empty()) {
    operand = guarded(operand, s);
  }
  return call.add_node(
      std::make_shared<FloatMean>(s, spec),
      selection,
      {operand.shape()},
      {operand.dtype()});
}

// Through a view, as MLX's shifts give wrong results under vmap.
array high_words(const array& a, mx::Stream s) {
  auto word = a.dtype() == mx::int64 ? mx::int32 : mx::uint32;
  auto pairs = mx::view(mx::expand_dims(a, -1, s), word, s);
  return mx::squeeze(mx::split(pairs, 2, -1, s)[1], -1, s);
}

// It is exact even if the sum overflows 64 bits. No count is over 2^32.
//
// First, the mean of the terms' high words gives an estimate, which is too low
// by less than 2^33. So the terms together exceed it by less than count * 2^33.
// That excess fits in 64 bits, and a sum that wraps finds it exactly. The mean
// is then the estimate plus excess / count.
//
// At most three arrays of the result's size are alive at a time.
array mean_of_64_bits(const Call& call, const array& count, double most_terms) {
  auto s = call.s;
  auto &start = call.inputs[kOperand], &updates = call.inputs[kUpdates];
  auto as_unsigned = [&](const array& a) { return mx::view(a, mx::uint64, s); };
  array word(uint64_t{1} << 32, mx::uint64);

  auto highs = call.reduce(
      Reduction::Add,
      mx::astype(high_words(start, s), start.dtype(), s),
      high_words(updates, s));
  auto estimate =
      mx::multiply(as_unsigned(compat::floor_divide(highs, count, s)), word, s);
  auto terms = as_unsigned(count);
  if (most_terms > 0x1p31) {
    // The excess could pass 2^64, so the estimate is brought within 2^32.
    auto rest =
        mx::multiply(as_unsigned(mx::remainder(highs, count, s)), word, s);
    estimate = mx::add(estimate, compat::floor_divide(rest, terms, s), s);
  }
  auto excess =
      mx::subtract(as_unsigned(start), mx::multiply(estimate, terms, s), s);
  excess = call.reduce(Reduction::Add, excess, as_unsigned(updates));
  return mx::view(
      mx::add(compat::floor_divide(excess, terms, s), estimate, s),
      start.dtype(),
      s);
}

Arrays build_integer_mean(Call& call) {
  auto& [spec, inputs, s] = call;
  auto selection = call.checked();
  call.cast_updates();
  auto& start = inputs[kOperand];
  auto dtype = start.dtype();
  if (!IntegerMean::use_fallback(call) && !selection.is_empty()) {
    return call.add_node(
        std::make_shared<IntegerMean>(s, spec),
        selection,
        {start.shape()},
        {dtype});
  }

  for (auto input : {kOperand, kUpdates}) {
    inputs[input] = mx::stop_gradient(guarded(inputs[input], s), s);
  }
  double most_terms = element_count(selection.shape_of_rivals()) + 1;
  bool fits_a_word = most_terms < std::exp2(32 - 8 * int{dtype.size()});
  auto wide = mx::issubdtype(dtype, mx::signedinteger)
      ? (fits_a_word ? mx::int32 : mx::int64)
      : (fits_a_word ? mx::uint32 : mx::uint64);
  auto count = counts_of(call, array(int{spec.options.include_self}, wide));
  count = mx::maximum(count, array(1, wide), s);
  if (dtype == wide) {
    return {mean_of_64_bits(call, count, most_terms)};
  }
  auto total =
      call.reduce(Reduction::Add, mx::astype(start, wide, s), inputs[kUpdates]);
  return {mx::astype(compat::floor_divide(total, count, s), dtype, s)};
}

} // namespace

array FloatMean::of(Call call) {
  bool widens = widens_on_read(call.inputs, call.spec, call.s);
  return std::move(call).build(build_float_mean, widens)[0];
}

array IntegerMean::of(Call call) {
  return std::move(call).build(build_integer_mean)[0];
}

array scatter_mean(
    const array& x,
    Index index,
    const array& updates,
    Options options,
    mx::StreamOrDevice s) {
  options.has_fixed_shapes = true;
  auto call = Call::of(
      "scatter_mean",
      x,
      std::move(index),
      updates,
      Reduction::Add,
      std::move(options),
      s);
  if (x.dtype() == mx::bool_) {
    fail<DtypeError>(
        call.op(),
        "The array is bool, which cannot hold a mean. Cast it first, as with "
        "astype(mx.float32).");
  }
  auto mean =
      mx::issubdtype(x.dtype(), mx::integer) ? IntegerMean::of : FloatMean::of;
  return mean(std::move(call));
}

} // namespace mlx_scatter64
