// The path for `x[index]` where each index names a row.
//
// A SIMD group takes 32 columns of up to 32 rows of the updates, a row at each
// step. Lane k decodes the index of step k, once, for all the lanes.

#pragma once

#include "kernels/block/lanes.metal"
#include "kernels/scatter/paths/site.metal"

struct RowPath {
  typedef int Offset;

  // The lane's site at the first step, as if that step's index were 0.
  Site<int> first;
  // The same in every lane.
  uint steps;
  // The row that the lane decoded, or -1.
  int own_row;
  int update_stride;
  int position_stride;
  int row_pitch;
  // A site is kept if its row is below this. It is 0 in a lane that is past the
  // last column.
  uint row_limit;

  static RowPath start(Context context) {
    const constant LayoutParams& layout = *context.layout;
    const constant DimParams& rows = layout.middle;
    const constant DimParams& columns = layout.inner;
    uint tile = (context.group.y << layout.middle_bits) + context.simd_group;
    int top = metal::min(int(tile * layout.steps), int(rows.size));
    int column = int(context.group.x * kSimdWidth + context.lane);
    uint steps = metal::min(uint(layout.steps), uint(int(rows.size) - top));

    int own_row = -1;
    if (context.lane < steps) {
      int at = (top + int(context.lane)) * int(rows.index_strides[0]);
      int index = decode_index(
          context.indices[0], at, layout.axes[0], layout.clip != 0);
      own_row = index < 0 ? -1 : index * int(layout.axes[0].row_stride);
    }
    // Offsets past the layout's end could overflow.
    bool exists = column < int(columns.size) && steps > 0u;
    column = exists ? column : 0;
    top = exists ? top : 0;
    RowPath path = {
        {top * int(rows.update_stride) + column * int(columns.update_stride),
         int(layout.origin) + column * int(columns.slot_stride),
         0,
         top * int(rows.position_stride) +
             column * int(columns.position_stride),
         true,
         exists},
        steps,
        own_row,
        int(rows.update_stride),
        int(rows.position_stride),
        int(layout.row_pitch),
        exists ? 1u << 31 : 0u};
    return path;
  }
};

inline Site<int> site_in_row(const thread RowPath& path, uint step, int row) {
  Site<int> site = {
      path.first.update + int(step) * path.update_stride,
      path.first.slot + row * path.row_pitch,
      row,
      path.first.position + int(step) * path.position_stride,
      uint(row) < path.row_limit,
      path.first.exists};
  return site;
}

/** Every lane must call it. */
inline Site<int> site_at(const thread RowPath& path, uint step) {
  return site_in_row(path, step, broadcast_lane(path.own_row, step));
}
