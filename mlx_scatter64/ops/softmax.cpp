// The softmax of each segment, and the exponentials that it is made of.

#include "mlx/ops.h"
#include "mlx_scatter64/core/compat.h"
#include "mlx_scatter64/core/graph_memory.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/ops/float64.h"
#include "mlx_scatter64/ops/guard.h"
#include "mlx_scatter64/ops/primitives.h"
#include "mlx_scatter64/transforms/custom_derivatives.h"
#include "mlx_scatter64/transforms/tracing.h"

namespace mlx_scatter64 {

namespace {

using mx::array;

bool use_fallback(
    const Call& call,
    const Selection& selection,
    bool normalizes) {
  bool suits_gpu = normalizes && !selection.is_empty() &&
      call.inputs[kOperand].size() > 0 &&
      element_count(selection.shape_of_rivals()) <= UINT32_MAX;
  return call.inputs[kUpdates].dtype() != mx::float32 ||
      (call.s.device == mx::Device::gpu && !suits_gpu);
}

// The definition of Exponentials.
Arrays by_simple_ops(const Call& call, bool normalizes) {
  auto s = call.s;
  auto& x = call.inputs[kUpdates];
  auto number = [&](double value) {
    return guarded(array(value, x.dtype()), s);
  };
  auto shifts = normalizes ? call.reduce_by_slot(Reduction::Maximum, x)
                           : call.inputs[kOperand];
  auto least = number(-INFINITY);
  auto own = call.read(shifts, least);
  auto terms = compat::exp(
      compat::where(
          mx::equal(own, least, s), least, mx::subtract(x, own, s), s),
      s);
  auto sums = call.reduce_by_slot(Reduction::Add, terms);
  sums = mx::add(sums, mx::equal(sums, number(0), s), s);
  return {
      sums,
      normalizes
          ? mx::divide(terms, call.read(sums, 1), s)
          : compat::where(mx::equal(terms, number(1), s), number(0), terms, s)};
}

// The Jacobian is symmetric, so this is both the jvp and the vjp. It takes from
// the changes their average. If one share is nearly 1, its result cancels, and
// a second round recovers that from the others.
array softmax_rule(const Call& call, const array& shares, array change) {
  auto s = call.s;
  array zero(0, shares.dtype());
  // An element with no share takes no part, whatever arrives there.
  change = compat::where(mx::equal(shares, zero, s), zero, change, s);
  for (int round = 0; round < 2; ++round) {
    auto means =
        call.reduce_by_slot(Reduction::Add, mx::multiply(shares, change, s));
    change = mx::subtract(change, call.read(means), s);
  }
  return mx::multiply(shares, change, s);
}

} // namespace

Arrays Exponentials::of(Call call, bool normalizes) {
  auto& [spec, inputs, s] = call;
  spec.options.has_fixed_shapes = true;
  auto given = inputs;
  auto selection = call.checked("data");
  for (auto input : {kOperand, kUpdates}) {
    inputs[input] = mx::stop_gradient(inputs[input], s);
  }
  auto& x = inputs[kUpdates] =
      mx::broadcast_to(inputs[kUpdates], selection.shape, s);
  auto outputs = use_fallback(call, selection, normalizes)
      ? by_simple_ops(call, normalizes)
      : call.add_node(
            std::make_shared<Exponentials>(s, spec, normalizes),
            selection,
            {inputs[kOperand].shape(), x.shape()},
            {x.dtype(), x.dtype()});
  return within_memory(call.op(), std::move(outputs), given);
}

array segment_softmax(
    const array& data,
    Index index,
    const mx::Shape& shape,
    Options options,
    mx::StreamOrDevice stream) {
  auto call = Call::of(
      "segment_softmax",
      data,
      std::move(index),
      data,
      Reduction::Add,
      std::move(options),
      stream);
  auto& [spec, inputs, s] = call;
  if (!mx::issubdtype(data.dtype(), mx::floating) || lacks_float64(data, s)) {
    fail<DtypeError>(
        call.op(),
        "The data is ",
        data.dtype(),
        ", which this op cannot take on this stream. Cast it to float32.");
  }
  auto dtype = mx::promote_types(data.dtype(), mx::float32);
  inputs[kOperand] = call.filled(array(0, dtype), shape);
  auto& x = inputs[kUpdates];
  x = mx::broadcast_to(
      mx::astype(guarded(x, s), dtype, s), call.checked("data").shape, s);
  auto shares = Exponentials::of(call, true)[1];
  if (is_tracing()) {
    // Its arrays are the shares, the data, the index and the change.
    auto rule = [spec = call.spec, shape, s = call.s](const Arrays& arrays) {
      Call on_index{spec, arrays, s};
      on_index.inputs[kOperand] = on_index.filled(array(0), shape);
      return Arrays{softmax_rule(on_index, arrays[0], arrays.back())};
    };
    shares = with_derivatives(
        shares,
        {x},
        {inputs.begin() + kFirstIndex, inputs.end()},
        {rule, rule},
        s);
  }
  return mx::astype(shares, data.dtype(), s);
}

} // namespace mlx_scatter64
