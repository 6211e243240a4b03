// Resolves an index against the shapes of a call's inputs.

#pragma once

#include "mlx_scatter64/core/spec.h"

namespace mlx_scatter64 {

/** In floating point, as broadcast shapes can overflow any integer. */
double element_count(const mx::Shape& shape);

/** Throws std::invalid_argument if the shapes do not broadcast. */
mx::Shape broadcast_index_shape(std::span<const mx::array> indices);

/** The part of the operand that a valid index selects. See IndexSpec. */
struct Selection {
  static constexpr int kNoAxis = -1;

  /** The axis that a dimension moves along in the operand, and its step. */
  struct Direction {
    int axis = kNoAxis;
    int64_t step = 0;
  };

  mx::Shape shape;
  /** One for each dimension of `shape`. */
  std::vector<Direction> directions;
  /** The shape that the index arrays broadcast to. */
  mx::Shape index_shape;
  /** The dimension of `shape` that comes just after those of `index_shape`. */
  int index_end;
  /** Where it begins on each operand axis. */
  mx::Strides starts;
  /** The operand axis of each index array. */
  std::vector<int> array_axes;

  Selection(const Arrays& inputs, const CallSpec& spec);

  /**
   * `shape`, with 1 for each dimension that moves to another slot. So it has a
   * place for each update that could go to one slot.
   */
  mx::Shape shape_of_rivals() const {
    auto rivals = shape;
    for (size_t d = 0; d < shape.size(); ++d) {
      rivals[d] = directions[d].axis == kNoAxis ? shape[d] : 1;
    }
    return rivals;
  }

  bool is_empty() const {
    return std::find(shape.begin(), shape.end(), 0) != shape.end();
  }
};

} // namespace mlx_scatter64
