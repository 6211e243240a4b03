#include "mlx_scatter64/primitives.h"

#include "mlx_scatter64/validation.h"

namespace mlx_scatter64 {

std::vector<mx::Shape> Indexing::output_shapes(
    const std::vector<mx::array>& inputs) {
  if (spec_.options.has_fixed_shapes) {
    reject_shapeless(op_);
  }
  auto selection = checked_selection(op_, inputs, spec_, stream());
  return {spec_.is_gather() ? selection.shape : inputs[kOperand].shape()};
}

// When mx.compile merges two primitives with several outputs, it can keep the
// later one, and then fail on a node that comes before it.
bool Indexing::is_equivalent(const mx::Primitive& other) const {
  bool has_one_output =
      !spec_.returns_old_values() && spec_.kind != CallKind::Softmax;
  return has_one_output && spec_ == static_cast<const Indexing&>(other).spec_;
}

bool Scatter::is_equivalent(const mx::Primitive& other) const {
  return Indexing::is_equivalent(other) &&
      request_ == static_cast<const Scatter&>(other).request_;
}

void Softmax::eval_gpu(const std::vector<mx::array>&, std::vector<mx::array>&) {
  throw std::logic_error("[Scatter64] A GPU's softmax is made of other ops.");
}

} // namespace mlx_scatter64
