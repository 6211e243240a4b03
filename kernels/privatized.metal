// Strategy: reduce into a private copy of a small target in threadgroup memory,
// and commit each cell of it to the device once.

#pragma once

#include "combined.metal"

template <typename Monoid>
struct PrivateSink {
  static void commit(
      threadgroup metal::atomic_uint* cells,
      size_t slot,
      typename Monoid::Value value) {
    Monoid::accumulate(cell_of<Monoid>(cells, slot), value);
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
  uint threads = 1u << (walk.inner_bits + walk.middle_bits + walk.outer_bits);

  for (uint slot = member; slot < walk.private_cells; slot += threads) {
    Monoid::reset(cell_of<Monoid>(cells, slot));
  }
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);

  Path<Offset> path = START_PATH(Offset);
  reduce_path<Action, PrivateSink<Monoid>>(cells, arrays, path, walk, lane);
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);

  for (uint slot = member; slot < walk.private_cells; slot += threads) {
    typename Monoid::Value value = Monoid::read(cell_of<Monoid>(cells, slot));
    if (value != Monoid::identity()) {
      Action::commit(arrays, slot, value);
    }
  }
}
