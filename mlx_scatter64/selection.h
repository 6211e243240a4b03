#pragma once

#include "mlx_scatter64/call.h"

namespace mlx_scatter64 {

/** In floating point, as broadcast shapes can overflow any integer. */
double element_count(const mx::Shape& shape);

/** Throws std::invalid_argument if the shapes do not broadcast. */
mx::Shape broadcast_index_shape(std::span<const mx::array> indices);

/** The part of the operand that a valid index selects. See IndexSpec. */
struct Selection {
  static constexpr int kNoAxis = -1;

  /** How a dimension runs through the operand. */
  struct Line {
    int axis = kNoAxis;
    int64_t step = 0;
  };

  mx::Shape shape;
  std::vector<Line> lines;
  mx::Shape index_shape;
  /** The dimension after the last of `index_shape`. */
  int index_end;
  /** Where it begins on each operand axis. */
  mx::Strides starts;
  /** The operand axis of each index array. */
  std::vector<int> array_axes;

  Selection(const std::vector<mx::array>& inputs, const IndexSpec& spec);

  bool is_empty() const {
    return std::find(shape.begin(), shape.end(), 0) != shape.end();
  }
};

} // namespace mlx_scatter64
