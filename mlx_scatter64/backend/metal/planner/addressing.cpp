#include "mlx_scatter64/backend/metal/planner/addressing.h"

#include <algorithm>
#include <cstdlib>

#include "mlx_scatter64/backend/metal/planner/tuning.h"

namespace mlx_scatter64::metal {

namespace {

// Whether the first dimension alone goes through one index array.
bool has_one_index(const Layout& layout, size_t ndim) {
  return layout.dims.size() == ndim && layout.axes.size() == 1 &&
      !layout.axes[0].is_mask() && layout.dims[0].slot_stride == 0;
}

// Whether each index is a slot, and its place in its array is its position.
bool is_flat(const Layout& layout) {
  if (!has_one_index(layout, 1)) {
    return false;
  }
  auto& dim = layout.dims[0];
  auto& axis = layout.axes[0];
  return dim.index_strides[0] == 1 && dim.position_stride == 1 &&
      axis.row_stride == 1 && layout.row_pitch == 1 && layout.origin == 0 &&
      axis.dtype.size() >= 4 && layout.mode == Mode::Drop;
}

bool is_rows(const Layout& layout) {
  return has_one_index(layout, 2) && layout.dims[1].keeps_indices() &&
      layout.dims[0].size >= tuning::kFewestRows &&
      layout.dims[1].size >= tuning::kShortestRow;
}

} // namespace

bool fits_32_bits(const Layout& layout) {
  int64_t update = 0;
  int64_t slot = layout.origin + (layout.row_count() - 1) * layout.row_pitch;
  int64_t position = 0;
  int64_t index = 0;
  for (auto& dim : layout.dims) {
    update += (dim.size - 1) * std::abs(dim.update_stride);
    slot += (dim.size - 1) * std::max<int64_t>(dim.slot_stride, 0);
    position += (dim.size - 1) * dim.position_stride;
    int64_t widest = 0;
    for (auto stride : dim.index_strides) {
      widest = std::max(widest, std::abs(stride));
    }
    index += (dim.size - 1) * widest;
  }
  auto count = layout.update_count();
  return std::max({update, slot, position, index, layout.row_pitch, count}) <=
      tuning::kNarrowLimit;
}

Kernel general_kernel_for(Action action, const Layout& layout) {
  bool sweeps = has_kernel(action, Addressing::Sweep);
  return {
      action,
      sweeps ? Addressing::Sweep : Addressing::Walk,
      !fits_32_bits(layout)};
}

Kernel kernel_for(Action action, const Layout& layout) {
  auto kernel = general_kernel_for(action, layout);
  if (kernel.is_wide) {
    return kernel;
  }
  if (is_flat(layout) && has_kernel(action, Addressing::Flat32)) {
    bool is_32 = layout.axes[0].dtype.size() == 4;
    kernel.addressing = is_32 ? Addressing::Flat32 : Addressing::Flat64;
  } else if (is_rows(layout) && has_kernel(action, Addressing::Rows)) {
    kernel.addressing = Addressing::Rows;
  }
  return kernel;
}

} // namespace mlx_scatter64::metal
