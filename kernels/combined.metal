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

// Lanes are counted round the SIMD group.
template <typename T>
inline T from_lane(T value, uint lane) {
  ushort source = ushort(lane % kSimdWidth);
  if constexpr (sizeof(T) == 8) {
    return as_type<T>(metal::simd_shuffle(as_type<uint2>(value), source));
  } else {
    return metal::simd_shuffle(value, source);
  }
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
  Offset neighbor_slot = from_lane(slot, lane + neighbor);
  bool shared = slot >= 0 && slot == neighbor_slot;
  for (uint i = 0; i < kMergeRounds; i++) {
    uint leader = metal::simd_min(shared ? lane : uint(kSimdWidth));
    if (leader == kSimdWidth) {
      break;
    }
    bool joins = slot == from_lane(slot, leader);
    typename Monoid::Value total =
        Monoid::combine_lanes(joins ? value : Monoid::identity());
    if (joins) {
      value = lane == leader ? total : Monoid::identity();
      shared = false;
    }
  }
  return value;
}

// The same for sorted indices, by a segmented scan: it costs more SIMD calls up
// front, and takes every run of neighbors, however many there are.
//
// Invariant: a lane holds the values of its run from itself up to `reach`, and
// `goes_on` says whether the run extends that far. Unsorted indices merely
// make shorter runs.
template <typename Monoid, typename Offset>
inline typename Monoid::Value merge_runs(
    Offset slot,
    typename Monoid::Value value,
    uint lane,
    uint neighbor) {
  Offset slot_before = from_lane(slot, lane - neighbor);
  Offset slot_after = from_lane(slot, lane + neighbor);
  uint goes_on = lane + neighbor < kSimdWidth && slot == slot_after ? 1u : 0u;
  for (uint reach = neighbor; reach < kSimdWidth; reach *= 2) {
    typename Monoid::Value further = from_lane(value, lane + reach);
    uint goes_further = from_lane(goes_on, lane + reach);
    if (goes_on != 0u) {
      value = Monoid::combine(value, further);
      goes_on = goes_further;
    }
  }
  return lane < neighbor || slot != slot_before ? value : Monoid::identity();
}

// Runs a reducing action (see pair.metal) along a path. Sink::commit receives
// `destination`, a slot and its combined value.
template <typename Action, typename Sink, typename Destination, typename Offset>
inline void reduce_path(
    Destination destination,
    Arrays arrays,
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
      run_value = Monoid::combine(run_value, Action::value(arrays, site));
    }
    if (step > 0 && walk.neighbor != 0) {
      ended_value = walk.is_sorted != 0
          ? merge_runs<Monoid>(ended_slot, ended_value, lane, walk.neighbor)
          : merge_lanes<Monoid>(ended_slot, ended_value, lane, walk.neighbor);
    }
    if (ended_value != Monoid::identity()) {
      Sink::commit(destination, size_t(ended_slot), ended_value);
    }
  }
}

template <typename Action, typename Offset>
[[kernel]] void combined(
    ARRAY_ARGUMENTS,
    uint lane [[thread_index_in_simdgroup]],
    WALK_ARGUMENTS) {
  Arrays arrays = ARRAYS;
  Path<Offset> path = START_PATH(Offset);
  reduce_path<Action, Action>(arrays, arrays, path, walk, lane);
}
