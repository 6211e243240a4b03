// Strategy: combine updates to the same slot, first along a thread's path and
// then across its SIMD group, and commit what is left with device atomics.
//
// Every lane reaches every SIMD call. Threadgroups are whole, and a thread with
// no update carries a negative slot instead of leaving.

#pragma once

#include "monoids.metal"
#include "walk.metal"

// A SIMD group with more shared slots than this has little contention on any.
enum : uint { kMergeRounds = 4 };

inline int slot_of_lane(int slot, uint lane) {
  return metal::simd_shuffle(slot, ushort(lane));
}

inline long slot_of_lane(long slot, uint lane) {
  return as_type<long>(metal::simd_shuffle(as_type<uint2>(slot), ushort(lane)));
}

// Gathers the values of the lanes that share a slot into one of them, and
// leaves the rest with the identity. A slot counts as shared when some lane
// finds it in its neighbor, so distinct slots cost only two SIMD calls.
template <typename Monoid, typename Offset>
inline typename Monoid::Value merge_lanes(
    Offset slot,
    typename Monoid::Value value,
    uint lane,
    uint neighbor) {
  Offset neighbor_slot = slot_of_lane(slot, (lane + neighbor) % kSimdWidth);
  bool shared = slot >= 0 && slot == neighbor_slot;
  for (uint i = 0; i < kMergeRounds; i++) {
    uint leader = metal::simd_min(shared ? lane : uint(kSimdWidth));
    if (leader == kSimdWidth) {
      break;
    }
    bool joins = slot == slot_of_lane(slot, leader);
    typename Monoid::Value total =
        Monoid::combine_lanes(joins ? value : Monoid::identity());
    if (joins) {
      value = lane == leader ? total : Monoid::identity();
      shared = false;
    }
  }
  return value;
}

// Runs a reducing action (see pair.metal) along a path. Sink::commit receives
// the combined values, for the cells in `sink_cells`.
template <typename Action, typename Sink, typename Cell, typename Offset>
inline void reduce_path(
    Cell sink_cells,
    device metal::atomic_uint* target,
    const device ulong* updates,
    const thread Path<Offset>& path,
    const constant Walk& walk,
    uint lane) {
  typedef typename Action::Monoid Monoid;
  typedef typename Monoid::Value Value;

  Offset run_slot = -1;
  Value run_value = Monoid::identity();
  // The extra step has no update, and so ends the last run.
  for (uint step = 0; step <= walk.steps; step++) {
    Site<Offset> site =
        step < walk.steps ? site_at(path, walk, step) : no_site<Offset>();
    Offset ended_slot = -1;
    Value ended_value = Monoid::identity();
    if (site.slot != run_slot) {
      ended_slot = run_slot;
      ended_value = run_value;
      run_slot = site.slot;
      run_value = Monoid::identity();
    }
    if (site.slot >= 0) {
      Value value = Action::value(
          updates + site.update,
          uint(site.position),
          cell_of<Action>(target, site.slot));
      run_value = Monoid::combine(run_value, value);
    }
    if (step > 0 && walk.neighbor != 0) {
      ended_value =
          merge_lanes<Monoid>(ended_slot, ended_value, lane, walk.neighbor);
    }
    if (ended_value != Monoid::identity()) {
      Sink::commit(cell_of<Sink>(sink_cells, ended_slot), ended_value);
    }
  }
}

template <typename Action, typename Offset>
[[kernel]] void combined(
    device metal::atomic_uint* target [[buffer(0)]],
    const device ulong* updates [[buffer(2)]],
    uint lane [[thread_index_in_simdgroup]],
    WALK_ARGUMENTS) {
  Path<Offset> path = START_PATH(Offset);
  reduce_path<Action, Action>(target, target, updates, path, walk, lane);
}
