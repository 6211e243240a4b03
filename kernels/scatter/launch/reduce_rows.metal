// How the kernel of reduce.metal goes along the row path.

#pragma once

#include "kernels/scatter/launch/private_table.metal"
#include "kernels/scatter/paths/rows.metal"

enum : uint { kProbedRows = 4 };

// Whether any of a few evenly spaced steps shares its row with another step.
inline bool rows_repeat(RowPath path, uint steps) {
  uint others = 0u;
  SCATTER64_UNROLL
  for (uint probe = 0; probe < kProbedRows; probe++) {
    int row = broadcast_lane(path.own_row, probe * steps / kProbedRows);
    uint same = ballot(path.own_row == row);
    others |= same & (same - 1u);
  }
  return (others & ballot(path.own_row >= 0)) != 0u;
}

template <typename Action>
inline typename Action::Monoid::Value value_at(Arrays arrays, Site<int> site) {
  return Action::value(
      arrays,
      site,
      load_one<typename Action::Values>(arrays.updates, site.update));
}

// If rows repeat, all the steps with the same row are combined in registers,
// whether or not they are adjacent. So a hot slot gets one value from each SIMD
// group, and no cache is needed.
template <typename Action, typename Sink>
inline void reduce_by_row(RowPath path, PrivateTable table, Context context) {
  typedef typename Action::Monoid Monoid;
  if (!rows_repeat(path, context.layout->steps)) {
    if (Action::kIsBatched && can_fold(path, context)) {
      auto folded = FoldedRowPath::with_rows(context, path.own_row);
      return reduce_each<Action, Sink>(folded, table);
    }
    return reduce_each<Action, Sink>(path, table);
  }
  for (uint waiting = ballot(path.own_row >= 0); waiting != 0u;) {
    uint step = last_lane(waiting);
    int row = broadcast_lane(path.own_row, step);
    uint same = ballot(path.own_row == row);
    waiting ^= same;
    if (path.first.exists) {
      Site<int> site = site_in_row(path, step, row);
      typename Monoid::Value total = value_at<Action>(table.arrays, site);
      while ((same ^= 1u << step) != 0u) {
        step = last_lane(same);
        total = Monoid::combine(
            total,
            value_at<Action>(table.arrays, site_in_row(path, step, row)));
      }
      Sink::put(table, site.slot, total);
    }
  }
}

template <typename Action>
inline void reduce_sites(RowPath path, PrivateTable table, Context context) {
  if (table.kind == TableKind::Copy) {
    clear_copy<Action>(table, context);
    reduce_by_row<Action, CopySink<Action>>(path, table, context);
    flush_copy<Action, int>(table, context);
  } else {
    reduce_by_row<Action, DeviceSink<Action>>(path, table, context);
  }
}
