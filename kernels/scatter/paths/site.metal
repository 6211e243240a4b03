// A site is one update: where it comes from and which slot it goes to. This
// file defines sites, and decodes the indices that they are made from.
//
// A path is the list of sites that one thread visits. Each kind of path, in
// this folder, suits one kind of layout and provides:
//
//   Offset                  int wherever sizes allow, and otherwise long
//   kBatch                  the most sites that it is worth loading together
//   has_batches(path)       if that is above 1, whether this layout allows it
//   start(context)          the path of the calling thread
//   has_sites(path, count)  whether that many sites are left
//   sites_of(path, next)    the next few sites
//   updates_of(path, next)  the offsets of their updates
//   advance(path, steps)    moves past that many sites
//
// The flat path and the walk also provide, for launch/reduce.metal:
//
//   InStretches              the same kind of path, arranged in stretches
//   sample_site(path, step)  what a sample needs to know of one of its sites

#pragma once

#include <metal_stdlib>

#include "kernels/core/batch.metal"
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
 * How the threads of a threadgroup share its sites. If they are interleaved,
 * adjacent lanes read adjacent memory. If each thread takes a *stretch* of
 * consecutive sites, it can combine those that have the same slot.
 */
enum class Arrangement { Interleaved, InStretches };

enum : uint { kNoSlot = ~0u };

/** What a sample sees of one site in a stretch. */
struct SampledSite {
  // Or kNoSlot, if the site is not kept.
  uint slot;
  // Whether launch/runs.metal might commit after this site.
  bool ends_run;
};

/** Passes a number of sites as a constant, as in sites_of(path, Next<4>()). */
template <uint N>
struct Next {};

template <typename Path>
inline Site<typename Path::Offset> site_of(Path path) {
  return sites_of(path, Next<1>()).items[0];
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

// The largest Offset, which is past the end of every axis.
template <typename Offset>
inline Offset out_of_range_index() {
  return Offset(~ulong(0) >> (65u - 8u * sizeof(Offset)));
}

// An index that Offset cannot hold saturates, and so stays out of range.
template <typename Unsigned, typename Signed, typename Offset>
inline Offset load_as(const device uchar* indices, Offset at, bool is_signed) {
  Unsigned bits = reinterpret_cast<const device Unsigned*>(indices)[at];
  Signed value = as_type<Signed>(bits);
  if constexpr (sizeof(Signed) < sizeof(Offset)) {
    return is_signed ? Offset(value) : Offset(bits);
  } else {
    Offset most = out_of_range_index<Offset>();
    Offset fitted = Offset(value) == value ? Offset(value)
        : value < 0                        ? ~most
                                           : most;
    return value < 0 && !is_signed ? most : fitted;
  }
}

template <typename Offset>
inline Offset load_index(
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
    const constant AxisParams& axis) {
  Offset index = load_index(indices, at, axis);
  Offset size = Offset(axis.size);
  index += index < 0 ? size : 0;
  return metal::max(
      index < size ? index : Offset(axis.if_above), Offset(axis.if_below));
}
