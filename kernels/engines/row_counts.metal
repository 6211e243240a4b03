// Counts the updates of each row, so that a sum can give its rows with many
// updates to one engine and the rest to another.

#pragma once

#include "kernels/algorithms/hash_table.metal"

typedef WordMonoid<AddWords> Count;

// A reducing action, whose target is the table of counts.
struct CountRow {
  typedef Count Monoid;

  template <typename Offset>
  static uint value(Arrays, Site<Offset>) {
    return 1u;
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset row, uint count) {
    Count::accumulate(scratch_cell<Count>(arrays, arrays.target, row), count);
  }
};

// A direct action that makes an index array. It holds the row of each position
// if that row's count is in the wanted range, and drops the position if not.
struct SelectRow {
  enum : uint { kVisitsDropped = 1 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    long index = out_of_range_index();
    if (site.is_kept) {
      const constant Operation& operation = *arrays.operation;
      uint count =
          Count::read(scratch_cell<Count>(arrays, arrays.scratch, site.row));
      if (count >= operation.least_count && count <= operation.most_count) {
        index = long(site.row);
      }
    }
    reinterpret_cast<device long*>(arrays.target)[site.position] = index;
  }
};
