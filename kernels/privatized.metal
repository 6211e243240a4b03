// Strategy: reduce into a private copy of a small target in threadgroup memory,
// and commit each cell of it to the device once.

#pragma once

#include "combined.metal"

template <typename Monoid>
struct PrivateSink {
  enum : uint { kWords = Monoid::kWords };

  static void commit(
      threadgroup metal::atomic_uint* cell,
      typename Monoid::Value value) {
    Monoid::accumulate(cell, value);
  }
};

template <typename Action, typename Offset>
[[kernel]] void privatized(
    device metal::atomic_uint* target [[buffer(0)]],
    const device ulong* updates [[buffer(2)]],
    threadgroup metal::atomic_uint* cells [[threadgroup(0)]],
    uint lane [[thread_index_in_simdgroup]],
    WALK_ARGUMENTS) {
  typedef typename Action::Monoid Monoid;
  uint threads = 1u << (walk.inner_bits + walk.middle_bits + walk.outer_bits);

  for (uint slot = member; slot < walk.private_cells; slot += threads) {
    Monoid::reset(cell_of<Monoid>(cells, slot));
  }
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);

  Path<Offset> path = START_PATH(Offset);
  reduce_path<Action, PrivateSink<Monoid>>(
      cells, target, updates, path, walk, lane);
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);

  for (uint slot = member; slot < walk.private_cells; slot += threads) {
    typename Monoid::Value value = Monoid::read(cell_of<Monoid>(cells, slot));
    if (value != Monoid::identity()) {
      Action::commit(cell_of<Action>(target, slot), value);
    }
  }
}
