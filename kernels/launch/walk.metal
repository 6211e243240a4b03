// The general path, for any layout: any strides, several index arrays of any
// dtype, masks and clipping. A thread follows a line along the middle side.

#pragma once

#include "kernels/core/site.metal"

template <typename Offset>
struct Cursor {
  Offset update;
  Offset slot;
  Offset position;
  Offset index[kMaxIndices];
};

template <typename Offset>
inline void
move_along(thread Cursor<Offset>& at, const constant WalkDim& dim, Offset n) {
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
    const constant Walk& walk = *context.walk;
    uint3 group = context.group;
    uint above_inner = context.member >> walk.inner_bits;
    Offset inner = (Offset(group.x) << walk.inner_bits) +
        Offset(low_bits(context.member, walk.inner_bits));
    Offset middle =
        ((Offset(group.y) * Offset(walk.steps)) << walk.middle_bits) +
        Offset(low_bits(above_inner, walk.middle_bits));
    Offset outer = (Offset(group.z) << walk.outer_bits) +
        Offset(above_inner >> walk.middle_bits);

    WalkPath path = {context, {0, Offset(walk.origin), 0, {0, 0, 0, 0}}, 0u};
    if (inner >= Offset(walk.inner.size) ||
        middle >= Offset(walk.middle.size) ||
        outer >= Offset(walk.outer_size)) {
      return path;
    }
    // No dimension is longer than an int.
    uint after = uint(Offset(walk.middle.size) - 1 - middle);
    path.steps = metal::min((after >> walk.middle_bits) + 1u, uint(walk.steps));
    move_along(path.first, walk.inner, inner);
    move_along(path.first, walk.middle, middle);
    // The only division, and only layouts of four or more dimensions reach it.
    for (uint d = walk.outer_ndim; d > 1; d--) {
      Offset size = Offset(context.outer_dims[d - 1].size);
      move_along(path.first, context.outer_dims[d - 1], outer % size);
      outer /= size;
    }
    if (walk.outer_ndim > 0) {
      move_along(path.first, context.outer_dims[0], outer);
    }
    return path;
  }
};

template <typename Offset>
inline Site<Offset> site_at(const thread WalkPath<Offset>& path, uint step) {
  const constant Walk& walk = *path.context.walk;
  Cursor<Offset> at = path.first;
  move_along(at, walk.middle, Offset(step << walk.middle_bits));
  Site<Offset> site = {at.update, 0, 0, at.position, true, true};

#pragma clang loop unroll(full)
  for (uint k = 0; k < kMaxIndices; k++) {
    if (k >= walk.axis_count) {
      break;
    }
    const constant WalkAxis& axis = walk.axes[k];
    const device uchar* indices = path.context.indices[k];
    if (axis.is_mask != 0) {
      site.is_kept = site.is_kept && indices[at.index[k]] != 0;
    } else {
      Offset index = decode_index(indices, at.index[k], axis, walk.clip != 0);
      site.is_kept = site.is_kept && index >= 0;
      site.row += (index < 0 ? 0 : index) * Offset(axis.row_stride);
    }
  }
  site.slot = at.slot + site.row * Offset(walk.row_pitch);
  return site;
}
