// Counts the updates of each row, so that a sum can give its rows with many
// updates to one engine and the rest to another.

#pragma once

#include "kernels/scatter/launch/reduce.metal"

typedef WordMonoid<AddWords> Count;

// A reducing action, whose cells are a table of counts.
struct CountRow {
  typedef Count Monoid;

  template <typename Offset>
  static uint value(Arrays, Site<Offset>) {
    return 1u;
  }

  template <typename Offset>
  static void commit(Arrays arrays, Offset row, uint count) {
    Count::accumulate(find_cell<Count>(arrays.cells, row), count);
  }
};

// Makes an index array. It holds the row of each position if that row's count
// is from `least` to `most`, and drops the position if not.
template <typename Path>
[[kernel]] void select_rows(
    device long* rows [[buffer(0)]],
    device uchar* counts [[buffer(1)]],
    const constant TableParams& params [[buffer(2)]],
    const constant uint& least [[buffer(3)]],
    const constant uint& most [[buffer(4)]],
    CONTEXT_ARGUMENTS) {
  Table table = {counts, &params};
  Path path = Path::start(CONTEXT);
  for (uint step = 0; step < path.steps; step++) {
    auto site = site_at(path, step);
    uint count =
        site.is_kept ? Count::read(find_cell<Count>(table, site.row)) : 0u;
    bool is_wanted = site.is_kept && count >= least && count <= most;
    rows[site.position] = is_wanted ? long(site.row) : out_of_range_index();
  }
}
