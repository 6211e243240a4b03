// Where an update comes from and where it goes, and the decoding of an index.
//
// A path is one thread's share of the updates. Each kind of path suits one kind
// of layout, and has:
//
//   Offset         int wherever sizes allow, and otherwise long
//   start()        the path of the calling thread
//   steps          how many sites the thread visits
//   site_at(path, step)

#pragma once

#include <metal_stdlib>

#include "kernels/shared/params.h"

/** The indices of a dispatch, and a thread's place in it. */
struct Context {
  // Bytes, because their dtype is known only at run time.
  const device uchar* indices[kMaxIndices];
  const constant Walk* walk;
  const constant WalkDim* outer_dims;
  uint3 group;
  uint member;
  uint simd_group;
  uint lane;
};

// The arguments that every kernel ends with, and the Context that they give.
// clang-format off
#define CONTEXT_ARGUMENTS                               \
  const device uchar* index0 [[buffer(3)]],             \
  const device uchar* index1 [[buffer(4)]],             \
  const device uchar* index2 [[buffer(5)]],             \
  const device uchar* index3 [[buffer(6)]],             \
  const constant Walk& walk [[buffer(7)]],              \
  const constant WalkDim* outer_dims [[buffer(8)]],     \
  uint3 group [[threadgroup_position_in_grid]],         \
  uint member [[thread_index_in_threadgroup]],          \
  uint simd_group [[simdgroup_index_in_threadgroup]],   \
  uint lane [[thread_index_in_simdgroup]]
#define CONTEXT \
  Context{{index0, index1, index2, index3}, &walk, outer_dims, group, member, simd_group, lane}
// clang-format on

inline uint threads_in_group(const constant Walk& walk) {
  return 1u << (walk.inner_bits + walk.middle_bits + walk.outer_bits);
}

/** One update. Its slot and row mean nothing unless it is kept. */
template <typename Offset>
struct Site {
  Offset update;
  Offset slot;
  Offset row;
  Offset position;
  // False where an index is out of range or a mask is false.
  bool is_kept;
  // False for a lane that only keeps in step with its SIMD group.
  bool exists;
};

/**
 * For the calls that all lanes must reach, however short their paths are. Even
 * if the site is not kept, its update and its slot are safe to read.
 */
template <typename Path>
inline Site<typename Path::Offset> site_if_any(
    const thread Path& path,
    uint step) {
  Site<typename Path::Offset> none = {0, 0, 0, 0, false, false};
  return step < path.steps ? site_at(path, step) : none;
}

inline uint low_bits(uint value, uint count) {
  return value & ((1u << count) - 1u);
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

/** The place along its axis that an index of any dtype names, or -1. */
template <typename Offset>
inline Offset decode_index(
    const device uchar* indices,
    Offset at,
    const constant WalkAxis& axis,
    bool clips) {
  // Checked in 64 bits, so that a wide index cannot wrap into range.
  long index = load_index(indices, at, axis);
  index += index < 0 ? axis.size : 0;
  if (ulong(index) < ulong(axis.size)) {
    return Offset(index);
  }
  return !clips ? -1 : index < 0 ? 0 : Offset(axis.size) - 1;
}
