// What the vmap rules share. An axis of -1 means that an array has no batch.

#pragma once

#include <algorithm>
#include <optional>

#include "mlx/ops.h"
#include "mlx_scatter64/core/spec.h"

namespace mlx_scatter64 {

/** The size of the batch, unless no input has one. */
inline std::optional<int> batch_size_of(
    const Arrays& inputs,
    const std::vector<int>& axes) {
  auto axis = std::ranges::max_element(axes);
  if (*axis < 0) {
    return std::nullopt;
  }
  return inputs[axis - axes.begin()].shape(*axis);
}

/** With the batch first, as size 1 if `a` has none. */
inline mx::array batch_first(const mx::array& a, int axis, mx::Stream s) {
  return axis < 0 ? mx::expand_dims(a, 0, s) : mx::moveaxis(a, axis, 0, s);
}

/** With the batch first, and broadcast to its size if `a` has none. */
inline mx::array
whole_batch(const mx::array& a, int axis, int size, mx::Stream s) {
  auto batch = batch_first(a, axis, s);
  auto shape = batch.shape();
  shape[0] = size;
  return mx::broadcast_to(batch, shape, s);
}

/** The result of a rule whose outputs all have their batch on one axis. */
inline std::pair<Arrays, std::vector<int>> with_axis(
    const Arrays& outputs,
    int axis) {
  return {outputs, std::vector(outputs.size(), axis)};
}

} // namespace mlx_scatter64
