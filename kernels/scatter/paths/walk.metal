// The general path, which can walk any layout: any strides, several index
// arrays of any dtype, masks and clipping. A thread moves along the middle side
// of the box that LayoutParams describes.

#pragma once

#include "kernels/scatter/paths/site.metal"

template <typename Offset>
struct Cursor {
  Offset update;
  Offset slot;
  Offset position;
  Offset index[kMaxIndices];
};

template <typename Offset>
inline void
move_along(thread Cursor<Offset>& at, const constant DimParams& dim, Offset n) {
  at.update += n * Offset(dim.update_stride);
  at.slot += n * Offset(dim.slot_stride);
  at.position += n * Offset(dim.position_stride);
#pragma clang loop unroll(full)
  for (uint k = 0; k < kMaxIndices; k++) {
    at.index[k] += n * Offset(dim.index_strides[k]);
  }
}

template <typename T>
struct WalkPath {
  typedef T Offset;
  enum : uint { kIsGeneral = 1 };

  Context context;
  Cursor<Offset> first;
  uint steps;

  static WalkPath start(Context context) {
    const constant LayoutParams& layout = *context.layout;
    uint3 group = context.group;
    uint above_inner = context.thread_index >> layout.inner_bits;
    Offset inner = (Offset(group.x) << layout.inner_bits) +
        Offset(low_bits(context.thread_index, layout.inner_bits));
    Offset middle =
        ((Offset(group.y) * Offset(layout.steps)) << layout.middle_bits) +
        Offset(low_bits(above_inner, layout.middle_bits));
    Offset outer = (Offset(group.z) << layout.outer_bits) +
        Offset(above_inner >> layout.middle_bits);

    WalkPath path = {context, {0, Offset(layout.origin), 0, {0, 0, 0, 0}}, 0u};
    if (inner >= Offset(layout.inner.size) ||
        middle >= Offset(layout.middle.size) ||
        outer >= Offset(layout.outer_size)) {
      return path;
    }
    // No dimension is longer than an int.
    uint after = uint(Offset(layout.middle.size) - 1 - middle);
    path.steps =
        metal::min((after >> layout.middle_bits) + 1u, uint(layout.steps));
    move_along(path.first, layout.inner, inner);
    move_along(path.first, layout.middle, middle);
    // The only division, and only layouts of four or more dimensions reach it.
    for (uint d = layout.outer_ndim; d > 1; d--) {
      Offset size = Offset(context.outer_dims[d - 1].size);
      move_along(path.first, context.outer_dims[d - 1], outer % size);
      outer /= size;
    }
    if (layout.outer_ndim > 0) {
      move_along(path.first, context.outer_dims[0], outer);
    }
    return path;
  }
};

template <typename Offset>
inline Site<Offset> site_at(const thread WalkPath<Offset>& path, uint step) {
  const constant LayoutParams& layout = *path.context.layout;
  Cursor<Offset> at = path.first;
  move_along(at, layout.middle, Offset(step << layout.middle_bits));
  Site<Offset> site = {at.update, 0, 0, at.position, true, true};

#pragma clang loop unroll(full)
  for (uint k = 0; k < kMaxIndices; k++) {
    if (k >= layout.axis_count) {
      break;
    }
    const constant AxisParams& axis = layout.axes[k];
    const device uchar* indices = path.context.indices[k];
    if (axis.is_mask != 0) {
      site.is_kept = site.is_kept && indices[at.index[k]] != 0;
    } else {
      Offset index = decode_index(indices, at.index[k], axis, layout.clip != 0);
      site.is_kept = site.is_kept && index >= 0;
      site.row += (index < 0 ? 0 : index) * Offset(axis.row_stride);
    }
  }
  site.slot = at.slot + site.row * Offset(layout.row_pitch);
  return site;
}
