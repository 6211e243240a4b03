#include "mlx_scatter64/ops/float64.h"

namespace mlx_scatter64 {

namespace {

mx::array add_node(std::string_view op, const mx::array& a, mx::Stream s) {
  bool gives_floats = s.device == mx::Device::cpu && a.dtype() == mx::uint64;
  return mx::array(
      a.shape(),
      gives_floats ? mx::float64 : mx::uint64,
      std::make_shared<Float64Bits>(s, op),
      {a});
}

} // namespace

mx::array
float64_bits(std::string_view op, const mx::array& a, mx::Stream gpu) {
  if (a.dtype() != mx::float64) {
    return add_node(op, a, gpu);
  }
  // A view is a CPU node, so each one makes the GPU wait. In a chain of calls,
  // the view back to float64 and the next view as bits cancel out.
  if (primitive_of<Float64Bits>(a)) {
    return a.inputs()[0];
  }
  return add_node(op, a, mx::default_stream(mx::Device::cpu));
}

mx::array float64_of_bits(std::string_view op, const mx::array& bits) {
  return add_node(op, bits, mx::default_stream(mx::Device::cpu));
}

void Float64Bits::eval_cpu(const Arrays& inputs, mx::array& out) {
  out.copy_shared_buffer(inputs[0]);
}

std::pair<Arrays, std::vector<int>> Float64Bits::vmap(
    const Arrays& inputs,
    const std::vector<int>& axes) {
  return {{add_node(op_, inputs[0], stream())}, axes};
}

Arrays Float64Bits::jvp(const Arrays&, const Arrays&, const std::vector<int>&) {
  reject_derivative();
}

Arrays Float64Bits::vjp(
    const Arrays&,
    const Arrays&,
    const std::vector<int>&,
    const Arrays&) {
  reject_derivative();
}

void Float64Bits::reject_derivative() const {
  throw std::invalid_argument(
      "[" + op_ +
      "] Gradients of float64 need a CPU stream, as MLX has no float64 "
      "arithmetic on the GPU. Pass stream=mx.cpu.");
}

} // namespace mlx_scatter64
