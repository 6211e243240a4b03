#include "mlx_scatter64/backend/common/layout.h"

#include "mlx/backend/common/utils.h"
#include "mlx_scatter64/selection.h"

namespace mlx_scatter64 {

namespace {

// The stride of `a` along `dim`, when its last axis lies just before `end`.
int64_t broadcast_stride(const mx::array& a, int dim, int end) {
  int axis = dim - end + static_cast<int>(a.ndim());
  return axis < 0 || dim >= end || a.shape(axis) == 1 ? 0 : a.strides()[axis];
}

bool can_merge(const Dim& outer, const Dim& inner) {
  for (size_t k = 0; k < inner.index_strides.size(); ++k) {
    if (outer.index_strides[k] != inner.index_strides[k] * inner.size) {
      return false;
    }
  }
  // The cap lets any one dimension be a side of a Metal grid.
  return outer.size * inner.size <= INT32_MAX &&
      outer.update_stride == inner.update_stride * inner.size &&
      outer.slot_stride == inner.slot_stride * inner.size &&
      outer.position_stride == inner.position_stride * inner.size;
}

void append_dim(Layout& layout, Dim dim) {
  if (dim.size == 1) {
    return;
  }
  if (!layout.dims.empty() && can_merge(layout.dims.back(), dim)) {
    dim.size *= layout.pop_dim().size;
  }
  layout.dims.push_back(std::move(dim));
}

} // namespace

int64_t Layout::update_count() const {
  int64_t count = 1;
  for (auto& dim : dims) {
    count *= dim.size;
  }
  return count;
}

int64_t Layout::row_count() const {
  int64_t count = 1;
  for (auto& axis : axes) {
    count += (axis.size - 1) * axis.row_stride;
  }
  return count;
}

Dim Layout::pop_dim() {
  if (dims.empty()) {
    return {.index_strides = mx::Strides(axes.size(), 0)};
  }
  auto last = std::move(dims.back());
  dims.pop_back();
  return last;
}

Layout scatter_layout(
    const std::vector<mx::array>& inputs,
    const ScatterSpec& spec) {
  auto& operand_shape = inputs[kOperand].shape();
  auto indices = std::span(inputs).subspan(kFirstIndex);
  auto index_shape = broadcast_index_shape(indices);
  auto slot_strides = mx::make_contiguous_strides(operand_shape);
  auto position_strides = mx::make_contiguous_strides(index_shape);

  Layout layout;
  layout.mode = spec.mode;
  if (!indices.empty()) {
    layout.row_pitch = slot_strides[spec.axes.back()];
  }
  for (int k = 0; k < std::ssize(indices); ++k) {
    int axis = spec.axes[k];
    layout.axes.push_back(
        {.input = kFirstIndex + k,
         .dtype = indices[k].dtype(),
         .size = operand_shape[axis],
         .row_stride = slot_strides[axis] / layout.row_pitch});
  }

  Selection selection(operand_shape, index_shape, spec);
  int ndim = selection.shape.size();
  int index_end = spec.index_dim + index_shape.size();
  for (int d = 0; d < ndim; ++d) {
    Dim dim;
    dim.size = selection.shape[d];
    dim.update_stride = broadcast_stride(inputs[kUpdates], d, ndim);
    if (int axis = selection.operand_axes[d]; axis == Selection::kFromIndices) {
      dim.position_stride = position_strides[d - spec.index_dim];
    } else {
      dim.slot_stride = slot_strides[axis];
    }
    for (auto& index : indices) {
      dim.index_strides.push_back(broadcast_stride(index, d, index_end));
    }
    append_dim(layout, std::move(dim));
  }
  return layout;
}

Layout copy_layout(const mx::Shape& shape, const mx::Strides& strides) {
  auto slot_strides = mx::make_contiguous_strides(shape);
  Layout layout;
  for (size_t d = 0; d < shape.size(); ++d) {
    append_dim(
        layout,
        {.size = shape[d],
         .update_stride = strides[d],
         .slot_stride = slot_strides[d]});
  }
  return layout;
}

Layout sweep_layout(int64_t count) {
  Layout layout;
  append_dim(layout, {.size = count, .slot_stride = 1});
  return layout;
}

Layout rows_layout(Layout layout) {
  layout.row_pitch = 1;
  for (auto& dim : std::exchange(layout.dims, {})) {
    if (dim.is_indexed()) {
      dim.update_stride = 0;
      append_dim(layout, std::move(dim));
    }
  }
  return layout;
}

} // namespace mlx_scatter64
