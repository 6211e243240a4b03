#include "mlx_scatter64/backend/common/layout.h"

#include "mlx/backend/common/utils.h"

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

Layout selection_layout(
    const Arrays& inputs,
    const CallSpec& spec,
    const Selection& selection,
    const mx::Strides& slot_strides,
    const mx::Strides& position_strides) {
  auto& operand = inputs[kOperand];
  auto stride_of = [&](int axis) {
    return axis == Selection::kNoAxis ? 0 : slot_strides[axis];
  };

  Layout layout;
  // An empty axis has no end to clip to.
  layout.mode = operand.size() == 0 ? Mode::Drop : spec.options.mode;
  layout.is_sorted = spec.options.indices_are_sorted;
  for (size_t axis = 0; axis < operand.ndim(); ++axis) {
    layout.origin += selection.starts[axis] * slot_strides[axis];
  }
  auto axes = selection.array_axes;
  axes.resize(axes.size() + masks(inputs, spec).size(), Selection::kNoAxis);
  for (int input = kFirstIndex; int axis : axes) {
    layout.axes.push_back(
        {.dtype = inputs[input].dtype(),
         .size = axis == Selection::kNoAxis ? 1 : operand.shape(axis),
         .row_stride = stride_of(axis)});
    ++input;
  }

  int ndim = selection.shape.size();
  for (int d = 0; d < ndim; ++d) {
    auto& direction = selection.directions[d];
    Dim dim{
        .size = selection.shape[d],
        .update_stride = broadcast_stride(inputs[kUpdates], d, ndim),
        .slot_stride = direction.step * stride_of(direction.axis),
        .position_stride = position_strides[d]};
    for (int input = kFirstIndex; auto& axis : layout.axes) {
      int end = axis.is_mask() ? ndim : selection.index_end;
      dim.index_strides.push_back(broadcast_stride(inputs[input++], d, end));
    }
    append_dim(layout, std::move(dim));
  }
  return layout;
}

} // namespace

int64_t Layout::update_count() const {
  int64_t count = 1;
  for (auto& dim : dims) {
    count *= dim.size;
  }
  return count;
}

int64_t Layout::most_updates_of_a_slot() const {
  int64_t count = 1;
  for (auto& dim : dims) {
    count *= dim.slot_stride == 0 ? dim.size : 1;
  }
  return count;
}

int64_t Layout::row_count() const {
  int64_t count = 1;
  for (auto& axis : axes) {
    count += std::max<int64_t>(axis.size - 1, 0) * axis.row_stride;
  }
  return count;
}

bool Layout::splits_rows() const {
  return std::any_of(dims.begin(), dims.end(), [](auto& dim) {
    return dim.is_indexed() ? dim.slot_stride != 0 : !dim.keeps_indices();
  });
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
    const Arrays& inputs,
    const CallSpec& spec,
    const Selection& selection) {
  auto slot_strides = mx::make_contiguous_strides(inputs[kOperand].shape());
  auto position_strides = mx::make_contiguous_strides(selection.index_shape);
  position_strides.insert(position_strides.begin(), spec.index.index_dim, 0);
  position_strides.resize(selection.shape.size(), 0);
  auto layout =
      selection_layout(inputs, spec, selection, slot_strides, position_strides);

  // Rows are counted in the stride of the last indexed axis, for fewer tickets.
  for (auto& axis : layout.axes) {
    layout.row_pitch = axis.row_stride ? axis.row_stride : layout.row_pitch;
  }
  for (auto& axis : layout.axes) {
    axis.row_stride /= layout.row_pitch;
  }
  return layout;
}

Layout gather_layout(const Arrays& inputs, const CallSpec& spec) {
  Selection selection(inputs, spec);
  return selection_layout(
      inputs,
      spec,
      selection,
      inputs[kOperand].strides(),
      mx::make_contiguous_strides(selection.shape));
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

Layout rows_layout(Layout layout) {
  layout.origin = 0;
  layout.row_pitch = 1;
  for (auto& dim : std::exchange(layout.dims, {})) {
    if (dim.is_indexed()) {
      dim.update_stride = 0;
      append_dim(layout, std::move(dim));
    }
  }
  return layout;
}

Layout positions_layout(const Layout& layout) {
  Layout positions;
  for (auto& dim : layout.dims) {
    if (dim.is_indexed()) {
      append_dim(
          positions, {.size = dim.size, .update_stride = dim.update_stride});
    }
  }
  return positions;
}

Layout numbered_layout(Layout layout) {
  auto stride = layout.update_count();
  for (auto& dim : layout.dims) {
    dim.position_stride = stride /= dim.size;
  }
  return layout;
}

Layout halves_layout(Layout layout) {
  layout.origin *= 2;
  layout.row_pitch *= 2;
  for (auto& dim : layout.dims) {
    dim.update_stride *= 2;
    dim.slot_stride *= 2;
  }
  append_dim(layout, {2, 1, 1, 0, mx::Strides(layout.axes.size(), 0)});
  return layout;
}

Layout windows_layout(const Layout& layout, int64_t count, int column_bits) {
  Layout windows;
  auto columns =
      layout.update_count() / positions_layout(layout).update_count();
  for (auto& dim : layout.dims) {
    if (dim.is_indexed()) {
      // The first indexed dimension gives its place to the windows.
      auto stride = int64_t{1} << column_bits;
      append_dim(windows, {std::exchange(count, 1), 0, 0, stride});
    } else {
      columns /= dim.size;
      append_dim(
          windows, {dim.size, dim.update_stride, dim.slot_stride, columns});
    }
  }
  return windows;
}

} // namespace mlx_scatter64
