// Strategy: reduce into a table in threadgroup memory, and commit each entry to
// the device once. For a small target the table is a whole copy. For a large
// one it is a cache of the slots that come first, among which a hot slot is
// likely.

#pragma once

#include "combined.metal"
#include "table.metal"

// A second try keeps two hot slots with one hash from shutting each other out.
enum : uint { kCacheProbes = 2 };

struct PrivateTable {
  threadgroup metal::atomic_uint* cells;
  uint bits;
  Arrays arrays;
};

template <typename Action>
struct PrivateSink {
  typedef typename Action::Monoid Monoid;

  static void
  commit(PrivateTable table, size_t slot, typename Monoid::Value value) {
    long entry =
        find_entry<Monoid>(table.cells, table.bits, slot, kCacheProbes);
    if (entry >= 0) {
      Monoid::accumulate(
          entry_at<Monoid>(table.cells, table.bits, size_t(entry)), value);
    } else {
      Action::commit(table.arrays, slot, value);
    }
  }
};

template <typename Action, typename Offset>
[[kernel]] void privatized(
    ARRAY_ARGUMENTS,
    threadgroup metal::atomic_uint* cells [[threadgroup(0)]],
    uint lane [[thread_index_in_simdgroup]],
    WALK_ARGUMENTS) {
  typedef typename Action::Monoid Monoid;
  Arrays arrays = ARRAYS;
  PrivateTable table = {cells, walk.private_bits, arrays};
  uint threads = 1u << (walk.inner_bits + walk.middle_bits + walk.outer_bits);

  for (uint entry = member; entry < walk.private_cells; entry += threads) {
    reset_entry<Monoid>(cells, table.bits, entry);
  }
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);

  Path<Offset> path = START_PATH(Offset);
  reduce_path<Action, PrivateSink<Action>>(table, arrays, path, walk, lane);
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);

  for (uint entry = member; entry < walk.private_cells; entry += threads) {
    flush_entry<Monoid, Action>(arrays, cells, table.bits, entry);
  }
}
