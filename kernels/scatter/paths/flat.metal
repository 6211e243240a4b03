// The path for `x[index]`, where one contiguous array of indices names single
// slots or short rows.
//
// A thread keeps to one column. At each step a threadgroup takes as many whole
// rows as it has threads for, so few threads are idle whatever the width.

#pragma once

#include "kernels/scatter/paths/site.metal"

// For an index that is out of range, these two give at least the size of the
// axis.

inline uint wrapped(uint index, uint wrap) {
  return index + (int(index) < 0 ? wrap : 0u);
}

inline uint wrapped(ulong index, uint wrap) {
  index += long(index) < 0 ? wrap : 0u;
  return index >> 32 == 0u ? uint(index) : ~0u;
}

// Index is uint or ulong. Offsets are kept unsigned, as they may overflow past
// the end of the path.
template <typename Index, Arrangement D = Arrangement::Interleaved>
struct FlatPath {
  typedef int Offset;
  typedef FlatPath<Index, Arrangement::InStretches> InStretches;
  enum : uint { kBatch = kBatchSize };

  const device uchar* indices;
  const constant LayoutParams* layout;
  uint size;
  uint wrap;
  // The slot and the position of the thread's column in row 0.
  uint first_slot;
  uint first_position;
  // Places in the array of indices.
  uint at;
  uint end;
  uint stride;
  uint update;

  static FlatPath start(Context context) {
    const constant LayoutParams& layout = *context.layout;
    uint rank = context.thread_index * layout.per_column >> kPerColumnBits;
    uint column = context.thread_index - rank * uint(layout.inner.size);
    uint tile_size = layout.rows_per_step * layout.steps;
    uint top = context.group.y * tile_size;
    bool is_interleaved = D == Arrangement::Interleaved;
    uint at = top + (is_interleaved ? rank : rank * layout.steps);
    uint end = metal::min(
        is_interleaved ? top + tile_size : at + layout.steps,
        uint(layout.middle.size));
    FlatPath path = {
        context.indices[0],
        context.layout,
        uint(layout.axes[0].size),
        layout.wrap,
        uint(layout.origin) + column * uint(layout.inner.slot_stride),
        column * uint(layout.inner.position_stride),
        at,
        rank < layout.rows_per_step ? end : 0u,
        is_interleaved ? uint(layout.rows_per_step) : 1u,
        at * uint(layout.middle.update_stride) +
            column * uint(layout.inner.update_stride)};
    return path;
  }
};

template <typename Index, Arrangement D>
inline bool has_sites(FlatPath<Index, D> path, uint count = 1u) {
  return path.at + (count - 1u) * path.stride < path.end;
}

template <typename Index, Arrangement D>
inline void advance(thread FlatPath<Index, D>& path, uint steps = 1u) {
  path.at += steps * path.stride;
  path.update +=
      steps * (path.stride * uint(path.layout->middle.update_stride));
}

// To save multiplications, a batch takes each index as its slot. A stretch is
// loaded as vectors, so its updates must also be contiguous.
template <typename Index, Arrangement D>
inline bool has_batches(FlatPath<Index, D> path) {
  return path.layout->indices_are_slots != 0u &&
      (D == Arrangement::Interleaved || path.layout->middle.update_stride == 1);
}

template <uint N, typename Index, Arrangement D>
inline Offsets<int, N, D == Arrangement::InStretches> updates_of(
    FlatPath<Index, D> path,
    Next<N>) {
  Offsets<int, N, D == Arrangement::InStretches> offsets = {
      int(path.update),
      int(path.stride * uint(path.layout->middle.update_stride))};
  return offsets;
}

template <uint N, typename Index, Arrangement D>
inline Batch<Site<int>, N> sites_of(FlatPath<Index, D> path, Next<N>) {
  const constant LayoutParams& layout = *path.layout;
  Offsets<int, N, D == Arrangement::InStretches> at = {
      int(path.at), int(path.stride)};
  Batch<Index, N> indices = load_batch<Index, Index>(path.indices, at);

  Batch<Site<int>, N> sites;
  SCATTER64_UNROLL
  for (uint i = 0; i < N; i++, advance(path)) {
    uint index = wrapped(indices.items[i], path.wrap);
    Site<int> site = {
        int(path.update),
        int(index),
        int(index),
        int(path.at),
        index < path.size,
        true};
    // Only a single site can have a layout that has_batches() rules out.
    if constexpr (N == 1u) {
      site.slot = int(path.first_slot + index * layout.index_pitch);
      site.row = int(index * uint(layout.axes[0].row_stride));
      site.position = int(
          path.at * uint(layout.middle.position_stride) + path.first_position);
    }
    sites.items[i] = site;
  }
  return sites;
}

/** A run may go on in the next thread's stretch, as lanes merge their runs. */
template <typename Index>
inline SampledSite sample_site(
    FlatPath<Index, Arrangement::InStretches> path,
    uint step) {
  // The last site has no next one, so the one before stands in for it.
  uint at = metal::min(path.at + step, uint(path.layout->middle.size) - 2u);
  const device Index* indices =
      reinterpret_cast<const device Index*>(path.indices);
  Index own = indices[at], next = indices[at + 1u];
  uint index = wrapped(own, path.wrap);
  bool is_kept = index < path.size && has_sites(path, step + 1u);
  SampledSite seen = {
      is_kept ? path.first_slot + index * path.layout->index_pitch
              : uint(kNoSlot),
      own != next};
  return seen;
}
