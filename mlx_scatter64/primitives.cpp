#include "mlx_scatter64/primitives.h"

#include "mlx_scatter64/validation.h"

namespace mlx_scatter64 {

std::vector<mx::Shape> Indexing::output_shapes(
    const std::vector<mx::array>& inputs) {
  if (spec_.is_shape_bound) {
    refuse_shapeless(op_);
  }
  auto selection = checked_selection(op_, inputs, spec_, reduction_, stream());
  return {reduction_ ? inputs[kOperand].shape() : selection.shape};
}

bool Indexing::is_equivalent(const mx::Primitive& other) const {
  auto& that = static_cast<const Indexing&>(other);
  return spec_ == that.spec_ && reduction_ == that.reduction_;
}

} // namespace mlx_scatter64
