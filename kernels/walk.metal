// Takes a thread through its share of the updates and resolves their indices.
// Offset is int wherever sizes allow, and otherwise long.

#pragma once

#include <metal_stdlib>

#include "params.h"

// The arguments that every kernel ends with, and the Path that they give.
// Index arrays are bytes, because their dtype too is known only at run time.
// clang-format off
#define WALK_ARGUMENTS                              \
  const device uchar* index0 [[buffer(3)]],         \
  const device uchar* index1 [[buffer(4)]],         \
  const device uchar* index2 [[buffer(5)]],         \
  const device uchar* index3 [[buffer(6)]],         \
  const constant Walk& walk [[buffer(7)]],          \
  const constant WalkDim* outer_dims [[buffer(8)]], \
  uint3 group [[threadgroup_position_in_grid]],     \
  uint member [[thread_index_in_threadgroup]]
#define START_PATH(Offset) \
  start_path<Offset>(index0, index1, index2, index3, walk, outer_dims, group, member)
// clang-format on

template <typename Offset>
struct Cursor {
  Offset update;
  Offset slot;
  Offset position;
  Offset index[kMaxIndices];
};

// The line along the middle side that one thread follows.
template <typename Offset>
struct Path {
  const device uchar* indices[kMaxIndices];
  Cursor<Offset> origin;
  Offset first;
  bool inside;
};

// One update. The slot is negative if the update is dropped or there is none,
// and the position is negative if there is none.
template <typename Offset>
struct Site {
  Offset update;
  Offset slot;
  Offset row;
  Offset position;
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

inline uint low_bits(uint value, uint count) {
  return value & ((1u << count) - 1u);
}

template <typename Offset>
inline Path<Offset> start_path(
    const device uchar* index0,
    const device uchar* index1,
    const device uchar* index2,
    const device uchar* index3,
    const constant Walk& walk,
    const constant WalkDim* outer_dims,
    uint3 group,
    uint member) {
  uint above_inner = member >> walk.inner_bits;
  Offset inner = (Offset(group.x) << walk.inner_bits) +
      Offset(low_bits(member, walk.inner_bits));
  Offset middle = ((Offset(group.y) * Offset(walk.steps)) << walk.middle_bits) +
      Offset(low_bits(above_inner, walk.middle_bits));
  Offset outer = (Offset(group.z) << walk.outer_bits) +
      Offset(above_inner >> walk.middle_bits);

  Path<Offset> path = {
      {index0, index1, index2, index3},
      {0, Offset(walk.origin), 0, {0, 0, 0, 0}},
      middle,
      inner < Offset(walk.inner.size) && outer < Offset(walk.outer_size)};
  if (path.inside) {
    move_along(path.origin, walk.inner, inner);
    // The only division, and only layouts of four or more dimensions reach it.
    for (uint d = walk.outer_ndim; d > 1; d--) {
      Offset size = Offset(outer_dims[d - 1].size);
      move_along(path.origin, outer_dims[d - 1], outer % size);
      outer /= size;
    }
    if (walk.outer_ndim > 0) {
      move_along(path.origin, outer_dims[0], outer);
    }
  }
  return path;
}

// The largest long, which is past the end of every axis.
inline long beyond_any_axis() {
  return long(~ulong(0) >> 1);
}

template <typename Unsigned, typename Signed, typename Offset>
inline long load_as(const device uchar* indices, Offset at, bool is_signed) {
  Unsigned bits = reinterpret_cast<const device Unsigned*>(indices)[at];
  if (is_signed) {
    return long(as_type<Signed>(bits));
  }
  return long(bits) < 0 ? beyond_any_axis() : long(bits);
}

template <typename Offset>
inline long load_index(
    const device uchar* indices,
    Offset at,
    const constant WalkAxis& axis) {
  bool is_signed = axis.index_is_signed != 0;
  switch (axis.index_bytes) {
    case 4:
      return load_as<uint, int>(indices, at, is_signed);
    case 8:
      return load_as<ulong, long>(indices, at, is_signed);
    case 2:
      return load_as<ushort, short>(indices, at, is_signed);
    default:
      return load_as<uchar, char>(indices, at, is_signed);
  }
}

template <typename Offset>
inline Site<Offset> no_site() {
  Site<Offset> site = {0, -1, 0, -1};
  return site;
}

template <typename Offset>
inline Site<Offset>
site_at(const thread Path<Offset>& path, const constant Walk& walk, uint step) {
  Site<Offset> site = no_site<Offset>();
  Offset middle = path.first + Offset(step << walk.middle_bits);
  if (!path.inside || middle >= Offset(walk.middle.size)) {
    return site;
  }
  Cursor<Offset> at = path.origin;
  move_along(at, walk.middle, middle);
  site.update = at.update;
  site.position = at.position;

  bool kept = true;
#pragma clang loop unroll(full)
  for (uint k = 0; k < kMaxIndices; k++) {
    if (k < walk.axis_count && walk.axes[k].is_mask != 0) {
      kept = kept && path.indices[k][at.index[k]] != 0;
    } else if (k < walk.axis_count) {
      // Checked in 64 bits, so that a wide index cannot wrap into range.
      long size = walk.axes[k].size;
      long index = load_index(path.indices[k], at.index[k], walk.axes[k]);
      index += index < 0 ? size : 0;
      if (index < 0 || index >= size) {
        kept = kept && walk.clip != 0;
        index = index < 0 ? 0 : size - 1;
      }
      site.row += Offset(index) * Offset(walk.axes[k].row_stride);
    }
  }
  if (kept) {
    site.slot = at.slot + site.row * Offset(walk.row_pitch);
  }
  return site;
}
