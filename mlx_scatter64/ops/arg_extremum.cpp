// The first element that holds each segment's maximum or minimum.

#include "mlx/ops.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/ops/float64.h"
#include "mlx_scatter64/ops/primitives.h"

namespace mlx_scatter64 {

namespace {

// Finds the extremes, and then the least number among the elements that tie.
mx::array by_ties(const Call& call, const mx::Shape& rivals) {
  auto s = call.s;
  auto data = moved(call.op(), call.inputs[kUpdates], s, [&](auto a) {
    return mx::stop_gradient(a, s);
  });
  auto extremes = call.reduce_by_slot(call.spec.reduction, data);
  auto is_best = Ties::of(call.with(Reduction::Set, extremes, data));
  auto numbers =
      mx::reshape(mx::arange(element_count(rivals), mx::uint32, s), rivals, s);
  // An empty slot gets the bits of -1, which as unsigned is the greatest.
  auto first =
      call.only_where(is_best).reduce_by_slot(Reduction::Minimum, numbers);
  return mx::astype(mx::view(first, mx::int32, s), mx::int64, s);
}

Arrays build_arg_extremum(Call& call) {
  auto& [spec, inputs, s] = call;
  // float64 on the GPU is checked by its bits.
  auto as_seen = call;
  if (auto& data = as_seen.inputs[kUpdates]; lacks_float64(data, s)) {
    data = float64_bits(call.op(), data, s);
  }
  auto selection = as_seen.checked("data");
  auto rivals = selection.shape_of_rivals();
  if (double rows = element_count(rivals); rows > INT32_MAX) {
    fail(
        call.op(),
        "Cannot number ",
        int64_t(rows),
        " rows, past the limit of ",
        INT32_MAX,
        ". Split the call.");
  }
  if (ArgExtremum::use_fallback(call)) {
    return {by_ties(call, rivals)};
  }
  inputs[kUpdates] = mx::stop_gradient(inputs[kUpdates], s);
  return call.add_node(
      std::make_shared<ArgExtremum>(s, spec),
      selection,
      {inputs[kOperand].shape()},
      {mx::int64});
}

mx::array arg_extremum(Call call, const mx::Shape& shape) {
  call.spec.options.has_fixed_shapes = true;
  call.inputs[kOperand] = call.filled(mx::array(-1, mx::int64), shape);
  return ArgExtremum::of(std::move(call));
}

} // namespace

mx::array ArgExtremum::of(Call call) {
  return std::move(call).build(build_arg_extremum)[0];
}

mx::array segment_argmax(
    const mx::array& data,
    Index index,
    const mx::Shape& shape,
    Options options,
    mx::StreamOrDevice s) {
  return arg_extremum(
      Call::of(
          "segment_argmax", data, index, data, Reduction::Maximum, options, s),
      shape);
}

mx::array segment_argmin(
    const mx::array& data,
    Index index,
    const mx::Shape& shape,
    Options options,
    mx::StreamOrDevice s) {
  return arg_extremum(
      Call::of(
          "segment_argmin", data, index, data, Reduction::Minimum, options, s),
      shape);
}

} // namespace mlx_scatter64
