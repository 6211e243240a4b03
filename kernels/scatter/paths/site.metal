// A site is one update: where it comes from and which slot it goes to. This
// file defines sites, and decodes the indices that they are made from.
//
// A path is the list of sites that one thread visits. Each kind of path, in
// this folder, suits one kind of layout and provides:
//
//   Offset               int wherever sizes allow, and otherwise long
//   start(context)       the path of the calling thread
//   steps                how many sites the thread visits
//   site_at(path, step)  the site at one of those steps

#pragma once

#include <metal_stdlib>

#include "kernels/core/elements.metal"
#include "kernels/scatter/params.h"

/** The indices of a dispatch, and a thread's place in it. */
struct Context {
  // Bytes, because their dtype is known only at run time.
  const device uchar* indices[kMaxIndices];
  const constant LayoutParams* layout;
  const constant DimParams* outer_dims;
  uint3 group;
  uint thread_index;
  uint simd_group;
  uint lane;
};

// The arguments that a kernel on a path ends with, and the Context of them.
// clang-format off
#define CONTEXT_ARGUMENTS                                               \
  const constant LayoutParams& layout [[buffer(kLaunchBinding)]],       \
  const constant DimParams* outer_dims [[buffer(kLaunchBinding + 1)]],  \
  const device uchar* index0 [[buffer(kLaunchBinding + 2)]],            \
  const device uchar* index1 [[buffer(kLaunchBinding + 3)]],            \
  const device uchar* index2 [[buffer(kLaunchBinding + 4)]],            \
  const device uchar* index3 [[buffer(kLaunchBinding + 5)]],            \
  uint3 group [[threadgroup_position_in_grid]],                         \
  uint thread_index [[thread_index_in_threadgroup]],                    \
  uint simd_group [[simdgroup_index_in_threadgroup]],                   \
  uint lane [[thread_index_in_simdgroup]]
#define CONTEXT                                                       \
  Context{{index0, index1, index2, index3}, &layout, outer_dims,      \
          group, thread_index, simd_group, lane}
// clang-format on

inline uint threads_in_group(const constant LayoutParams& layout) {
  return 1u << (layout.inner_bits + layout.middle_bits + layout.outer_bits);
}

/** Offsets are in elements. `slot` and `row` are valid only if `is_kept`. */
template <typename Offset>
struct Site {
  Offset update;
  Offset slot;
  Offset row;
  Offset position;
  // False where an index is out of range or a mask is false.
  bool is_kept;
  // False for an idle lane, which has no update but must make SIMD calls.
  bool exists;
};

/**
 * Like site_at(), but gives an idle site past the end of the path. It is for
 * loops with SIMD calls, which no lane may leave early. The update and the slot
 * are safe to read even if the site is not kept.
 */
template <typename Path>
inline Site<typename Path::Offset> site_or_idle(
    const thread Path& path,
    uint step) {
  if (step < path.steps) {
    return site_at(path, step);
  }
  Site<typename Path::Offset> none = {0, 0, 0, 0, false, false};
  return none;
}

// The offset of the update at `position` from the one at position 0. Contiguous
// updates have one dimension, and so need no division.
template <typename Offset>
inline Offset update_at(const constant PositionDim* dim, uint position) {
  Offset at = 0;
  for (; uint(dim->size) != 0u; dim++) {
    uint above = position / uint(dim->size);
    at +=
        Offset(position - above * uint(dim->size)) * Offset(dim->update_stride);
    position = above;
  }
  return at + Offset(position) * Offset(dim->update_stride);
}

// The largest long, which is past the end of every axis.
inline long out_of_range_index() {
  return long(~ulong(0) >> 1);
}

template <typename Unsigned, typename Signed, typename Offset>
inline long load_as(const device uchar* indices, Offset at, bool is_signed) {
  Unsigned bits = reinterpret_cast<const device Unsigned*>(indices)[at];
  if (is_signed) {
    return long(as_type<Signed>(bits));
  }
  return long(bits) < 0 ? out_of_range_index() : long(bits);
}

template <typename Offset>
inline long load_index(
    const device uchar* indices,
    Offset at,
    const constant AxisParams& axis) {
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

/** Loads an index, and wraps or clips it into its axis. -1 means dropped. */
template <typename Offset>
inline Offset decode_index(
    const device uchar* indices,
    Offset at,
    const constant AxisParams& axis,
    bool clips) {
  // Checked in 64 bits, so that a wide index cannot wrap into range.
  long index = load_index(indices, at, axis);
  index += index < 0 ? axis.size : 0;
  if (ulong(index) < ulong(axis.size)) {
    return Offset(index);
  }
  return !clips ? -1 : index < 0 ? 0 : Offset(axis.size) - 1;
}
