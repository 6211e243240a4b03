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
  SCATTER64_UNROLL
  for (uint k = 0; k < kMaxIndices; k++) {
    at.index[k] += n * Offset(dim.index_strides[k]);
  }
}

template <typename T, Arrangement D = Arrangement::Interleaved>
struct WalkPath {
  typedef T Offset;
  typedef WalkPath<T, Arrangement::InStretches> InStretches;
  enum : uint { kBatch = 1 };

  Context context;
  Cursor<Offset> first;
  uint step;
  uint steps;

  // A step moves 2^step_bits along the middle side.
  static uint step_bits(const constant LayoutParams& layout) {
    return D == Arrangement::Interleaved ? uint(layout.middle_bits) : 0u;
  }

  static WalkPath start(Context context) {
    const constant LayoutParams& layout = *context.layout;
    uint3 group = context.group;
    uint above_inner = context.thread_index >> layout.inner_bits;
    Offset inner = (Offset(group.x) << layout.inner_bits) +
        Offset(low_bits(context.thread_index, layout.inner_bits));
    uint rank = low_bits(above_inner, layout.middle_bits);
    Offset middle =
        ((Offset(group.y) * Offset(layout.steps)) << layout.middle_bits) +
        Offset(D == Arrangement::Interleaved ? rank : rank * layout.steps);
    Offset outer = (Offset(group.z) << layout.outer_bits) +
        Offset(above_inner >> layout.middle_bits);

    WalkPath path = {
        context, {0, Offset(layout.origin), 0, {0, 0, 0, 0}}, 0u, 0u};
    if (inner >= Offset(layout.inner.size) ||
        middle >= Offset(layout.middle.size) ||
        outer >= Offset(layout.outer_size)) {
      return path;
    }
    // No dimension is longer than an int.
    uint after = uint(Offset(layout.middle.size) - 1 - middle);
    path.steps =
        metal::min((after >> step_bits(layout)) + 1u, uint(layout.steps));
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

template <typename Offset, Arrangement D>
inline bool has_sites(WalkPath<Offset, D> path, uint count = 1u) {
  return path.step + count <= path.steps;
}

template <typename Offset, Arrangement D>
inline void advance(thread WalkPath<Offset, D>& path, uint steps = 1u) {
  path.step += steps;
}

template <typename Offset, Arrangement D>
inline Offset moved(WalkPath<Offset, D> path, Offset first, long stride) {
  uint bits = WalkPath<Offset, D>::step_bits(*path.context.layout);
  return first + Offset(path.step << bits) * Offset(stride);
}

template <uint N, typename Offset, Arrangement D>
inline Offsets<Offset, N> updates_of(WalkPath<Offset, D> path, Next<N>) {
  const constant DimParams& middle = path.context.layout->middle;
  return one_offset(moved(path, path.first.update, middle.update_stride));
}

// Indexing the array by a variable would move it out of registers.
template <typename T>
inline T one_of(T first, T second, T third, T fourth, uint k) {
  return k == 0u ? first : k == 1u ? second : k == 2u ? third : fourth;
}

template <typename Offset, Arrangement D>
inline void take_axis(
    WalkPath<Offset, D> path,
    uint k,
    thread Offset& row,
    thread Offset& dropped) {
  const constant LayoutParams& layout = *path.context.layout;
  const constant AxisParams& axis = layout.axes[k];
  Context c = path.context;
  Cursor<Offset> first = path.first;
  const device uchar* indices =
      one_of(c.indices[0], c.indices[1], c.indices[2], c.indices[3], k);
  Offset at = moved(
      path,
      one_of(first.index[0], first.index[1], first.index[2], first.index[3], k),
      layout.middle.index_strides[k]);
  Offset index = axis.is_mask != 0 ? -Offset(indices[at] == 0)
                                   : decode_index(indices, at, axis);
  dropped |= index;
  row += metal::max(index, Offset(0)) * Offset(axis.row_stride);
}

template <uint N, typename Offset, Arrangement D>
inline Batch<Site<Offset>, N> sites_of(WalkPath<Offset, D> path, Next<N> next) {
  const constant LayoutParams& layout = *path.context.layout;
  const constant DimParams& middle = layout.middle;
  Offset row = 0;
  // It is negative if any index is dropped.
  Offset dropped = 0;
  SCATTER64_UNROLL
  for (uint k = 0; k < 2u; k++) {
    if (k < layout.axis_count) {
      take_axis(path, k, row, dropped);
    }
  }
  // With these unrolled too, the strides would not fit in registers.
#pragma clang loop unroll(disable)
  for (uint k = 2; k < layout.axis_count; k++) {
    take_axis(path, k, row, dropped);
  }
  Site<Offset> site = {
      updates_of(path, next).first,
      moved(path, path.first.slot, middle.slot_stride) +
          row * Offset(layout.row_pitch),
      row,
      moved(path, path.first.position, middle.position_stride),
      dropped >= 0,
      true};
  Batch<Site<Offset>, 1> sites = {{site}};
  return sites;
}

template <typename Offset>
inline uint slot_after(
    WalkPath<Offset, Arrangement::InStretches> path,
    uint steps) {
  advance(path, steps);
  if (!has_sites(path)) {
    return kNoSlot;
  }
  Site<Offset> site = site_of(path);
  return site.is_kept ? uint(site.slot) : uint(kNoSlot);
}

/** A run ends with its stretch, as the next may be in no nearby lane. */
template <typename Offset>
inline SampledSite sample_site(
    WalkPath<Offset, Arrangement::InStretches> path,
    uint step) {
  uint slot = slot_after(path, step);
  SampledSite seen = {slot, slot != slot_after(path, step + 1u)};
  return seen;
}
