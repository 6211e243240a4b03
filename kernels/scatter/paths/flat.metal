// The path for layouts with one dimension. A SIMD group takes one stretch of
// that dimension, 32 adjacent sites at each step. So consecutive updates of one
// slot mostly stay in one SIMD group, which can combine them.

#pragma once

#include "kernels/scatter/paths/site.metal"

// These two read an index for FlatPath. `wrap` is added to a negative index. It
// is the size of the axis, or 0 for an unsigned dtype. For an index that is out
// of range, the result is at least the size of the axis.

struct Index32 {
  static uint slot_at(const device uchar* indices, uint at, uint wrap) {
    uint index = reinterpret_cast<const device uint*>(indices)[at];
    return index + (int(index) < 0 ? wrap : 0u);
  }
};

struct Index64 {
  static uint slot_at(const device uchar* indices, uint at, uint wrap) {
    ulong index = reinterpret_cast<const device ulong*>(indices)[at];
    index += long(index) < 0 ? wrap : 0u;
    return index >> 32 == 0u ? uint(index) : ~0u;
  }
};

/** For `x[index]`, where both are contiguous and each index names one slot. */
template <typename Index>
struct FlatPath {
  typedef int Offset;
  enum : uint { kIsGeneral = 0 };

  const device uchar* indices;
  int first;
  uint steps;
  uint size;
  uint wrap;
  int update_stride;

  static FlatPath start(Context context) {
    const constant LayoutParams& layout = *context.layout;
    uint threads_before = (context.group.y << layout.middle_bits) +
        context.simd_group * kSimdWidth;
    int first = int(threads_before * layout.steps + context.lane);
    int left = metal::clamp(
        int(layout.middle.size) - first, 0, int(layout.steps * kSimdWidth));
    uint size = uint(layout.axes[0].size);
    FlatPath path = {
        context.indices[0],
        first,
        (uint(left) + kSimdWidth - 1u) / kSimdWidth,
        size,
        layout.axes[0].index_is_signed != 0 ? size : 0u,
        int(layout.middle.update_stride)};
    return path;
  }
};

template <typename Index>
inline Site<int> flat_site(const thread FlatPath<Index>& path, int at) {
  uint slot = Index::slot_at(path.indices, uint(at), path.wrap);
  Site<int> site = {
      at * path.update_stride,
      int(slot),
      int(slot),
      at,
      slot < path.size,
      true};
  return site;
}

template <typename Index>
inline Site<int> site_at(const thread FlatPath<Index>& path, uint step) {
  return flat_site(path, path.first + int(step * kSimdWidth));
}

// The same as the general one in site.metal, but with no branch.
template <typename Index>
inline Site<int> site_or_idle(const thread FlatPath<Index>& path, uint step) {
  bool exists = step < path.steps;
  Site<int> site =
      flat_site(path, exists ? path.first + int(step * kSimdWidth) : 0);
  site.exists = exists;
  site.is_kept = site.is_kept && exists;
  site.slot = site.is_kept ? site.slot : 0;
  return site;
}
