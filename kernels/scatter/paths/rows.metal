// The path for `x[index]` where each index names a long row.
//
// A SIMD group takes 32 columns of up to 32 rows of the updates, a row at each
// step. Lane k decodes the index of row k, once, for all the lanes.
//
// If only 16 columns are left, the path can be *folded*: the upper lanes take
// the same columns as the lower ones, in the second half of the rows.

#pragma once

#include "kernels/block/lanes.metal"
#include "kernels/scatter/paths/site.metal"

enum : uint { kFoldedWidth = kSimdWidth / 2u };

template <bool IsFolded>
struct Rows {
  typedef int Offset;
  enum : uint { kBatch = kBatchSize };

  // The lane's site at the first step, as if that step's index were 0.
  Site<int> first;
  // These two are the same in every lane.
  uint step;
  uint steps;
  bool is_upper;
  // The row that the lane decoded, or -1.
  int own_row;
  int update_stride;
  int position_stride;
  int row_pitch;
  // A site is kept if its row is below this. It is 0 in a lane that is past the
  // last column.
  uint row_limit;

  static int top_row(Context context) {
    const constant LayoutParams& layout = *context.layout;
    uint tile = (context.group.y << layout.middle_bits) + context.simd_group;
    return metal::min(int(tile * layout.steps), int(layout.middle.size));
  }

  static uint row_count(Context context) {
    int left = int(context.layout->middle.size) - top_row(context);
    return metal::min(uint(context.layout->steps), uint(left));
  }

  static Rows start(Context context) {
    const constant LayoutParams& layout = *context.layout;
    int own_row = -1;
    if (context.lane < row_count(context)) {
      int at = (top_row(context) + int(context.lane)) *
          int(layout.middle.index_strides[0]);
      int index = decode_index(context.indices[0], at, layout.axes[0]);
      own_row = index < 0 ? -1 : index * int(layout.axes[0].row_stride);
    }
    return with_rows(context, own_row);
  }

  static Rows with_rows(Context context, int own_row) {
    const constant LayoutParams& layout = *context.layout;
    const constant DimParams& rows = layout.middle;
    const constant DimParams& columns = layout.inner;
    uint steps = row_count(context) / (IsFolded ? 2u : 1u);
    bool is_upper = IsFolded && context.lane >= kFoldedWidth;
    uint lane = context.lane - (is_upper ? uint(kFoldedWidth) : 0u);
    int column = int(context.group.x * kSimdWidth + lane);
    // Offsets past the layout's end could overflow.
    bool exists = column < int(columns.size) && steps > 0u;
    column = exists ? column : 0;
    int top = exists ? top_row(context) + int(is_upper ? steps : 0u) : 0;
    Rows path = {
        {top * int(rows.update_stride) + column * int(columns.update_stride),
         int(layout.origin) + column * int(columns.slot_stride),
         0,
         top * int(rows.position_stride) +
             column * int(columns.position_stride),
         true,
         exists},
        0u,
        steps,
        is_upper,
        own_row,
        int(rows.update_stride),
        int(rows.position_stride),
        int(layout.row_pitch),
        exists ? 1u << 31 : 0u};
    return path;
  }
};

typedef Rows<false> RowPath;
typedef Rows<true> FoldedRowPath;

inline bool can_fold(RowPath path, Context context) {
  uint left = uint(context.layout->inner.size) - context.group.x * kSimdWidth;
  return left <= kFoldedWidth && path.steps % 2u == 0u;
}

template <bool IsFolded>
inline Site<int> site_in_row(Rows<IsFolded> path, uint step, int row) {
  Site<int> site = {
      path.first.update + int(step) * path.update_stride,
      path.first.slot + row * path.row_pitch,
      row,
      path.first.position + int(step) * path.position_stride,
      uint(row) < path.row_limit,
      path.first.exists};
  return site;
}

template <bool IsFolded>
inline bool has_sites(Rows<IsFolded> path, uint count = 1u) {
  return path.step + count <= path.steps;
}

template <bool IsFolded>
inline bool has_batches(Rows<IsFolded>) {
  return true;
}

template <bool IsFolded>
inline void advance(thread Rows<IsFolded>& path, uint steps = 1u) {
  path.step += steps;
}

template <uint N, bool IsFolded>
inline Offsets<int, N> updates_of(Rows<IsFolded> path, Next<N>) {
  Offsets<int, N> offsets = {
      site_in_row(path, path.step, 0).update, path.update_stride};
  return offsets;
}

/** Every lane must call it. */
template <uint N, bool IsFolded>
inline Batch<Site<int>, N> sites_of(Rows<IsFolded> path, Next<N>) {
  Batch<Site<int>, N> sites;
  SCATTER64_UNROLL
  for (uint i = 0; i < N; i++) {
    uint step = path.step + i;
    int row = broadcast_lane(path.own_row, step);
    if constexpr (IsFolded) {
      int later_row = broadcast_lane(path.own_row, path.steps + step);
      row = path.is_upper ? later_row : row;
    }
    sites.items[i] = site_in_row(path, step, row);
  }
  return sites;
}
