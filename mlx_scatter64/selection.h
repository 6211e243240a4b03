#pragma once

#include <algorithm>
#include <span>

#include "mlx/utils.h"
#include "mlx_scatter64/spec.h"

namespace mlx_scatter64 {

/** Throws std::invalid_argument if the shapes do not broadcast. */
inline mx::Shape broadcast_index_shape(std::span<const mx::array> indices) {
  mx::Shape shape;
  for (auto& index : indices) {
    shape = mx::broadcast_shapes(shape, index.shape());
  }
  return shape;
}

/** The part of the operand that an index selects. See ScatterSpec. */
struct Selection {
  static constexpr int kFromIndices = -1;

  mx::Shape shape;
  /** For each dimension, the operand axis that it runs along. */
  std::vector<int> operand_axes;

  Selection(
      const mx::Shape& operand_shape,
      const mx::Shape& index_shape,
      const ScatterSpec& spec) {
    for (int axis = 0; axis < std::ssize(operand_shape); ++axis) {
      if (!std::binary_search(spec.axes.begin(), spec.axes.end(), axis)) {
        operand_axes.push_back(axis);
      }
    }
    operand_axes.insert(
        operand_axes.begin() + spec.index_dim,
        index_shape.size(),
        kFromIndices);
    auto index_size = index_shape.begin();
    for (int axis : operand_axes) {
      shape.push_back(
          axis == kFromIndices ? *index_size++ : operand_shape[axis]);
    }
  }
};

} // namespace mlx_scatter64
