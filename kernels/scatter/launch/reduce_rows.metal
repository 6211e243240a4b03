// How the kernel of reduce.metal goes along the row path.

#pragma once

#include "kernels/scatter/launch/private_table.metal"
#include "kernels/scatter/paths/rows.metal"

enum : uint { kProbedRows = 4 };

// Whether any of a few evenly spaced steps shares its row with another step.
inline bool rows_repeat(const thread RowPath& path) {
  uint others = 0u;
#pragma clang loop unroll(full)
  for (uint step = 0; step < kSimdWidth; step += kSimdWidth / kProbedRows) {
    int row = broadcast_lane(path.own_row, step);
    others |= ballot(path.own_row == row) & ~(1u << step);
  }
  return (others & ballot(path.own_row >= 0)) != 0u;
}

// If rows repeat, all the steps with the same row are combined in registers,
// whether or not they are adjacent. So a hot slot gets one value from each SIMD
// group, and no cache is needed.
template <typename Action, typename Sink>
inline void reduce_by_row(const thread RowPath& path, PrivateTable table) {
  typedef typename Action::Monoid Monoid;
  if (!rows_repeat(path)) {
    reduce_each<Action, Sink>(path, table);
    return;
  }
  for (uint waiting = ballot(path.own_row >= 0); waiting != 0u;) {
    uint step = last_lane(waiting);
    int row = broadcast_lane(path.own_row, step);
    uint steps = ballot(path.own_row == row);
    waiting ^= steps;
    if (path.first.exists) {
      Site<int> site = site_in_row(path, step, row);
      typename Monoid::Value total = Action::value(table.arrays, site);
      while ((steps ^= 1u << step) != 0u) {
        step = last_lane(steps);
        total = Monoid::combine(
            total, Action::value(table.arrays, site_in_row(path, step, row)));
      }
      Sink::put(table, site.slot, total);
    }
  }
}

template <typename Action>
inline void
reduce_sites(const thread RowPath& path, PrivateTable table, Context context) {
  if (table.kind == TableKind::Copy) {
    clear_table<Action>(table, context);
    reduce_by_row<Action, CopySink<Action>>(path, table);
    flush_table<Action, int>(table, context);
  } else {
    reduce_by_row<Action, DeviceSink<Action>>(path, table);
  }
}
