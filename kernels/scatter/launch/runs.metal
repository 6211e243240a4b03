// The loop for updates that come in runs, as they do with sorted indices. A run
// is consecutive updates of one slot.
//
// Each thread takes a stretch of consecutive updates, and commits once for each
// run that ends in it. The runs that are still open at the end are merged
// across the SIMD group, so a long run costs few commits. Every commit is
// atomic, so the result is right for indices in any order.

#pragma once

#include "kernels/block/lanes.metal"
#include "kernels/scatter/launch/private_table.metal"

/** The part of a run that a thread has seen, and not yet committed. */
template <typename Action, typename Offset>
struct OpenRun {
  typedef typename Action::Values Values;

  Arrays arrays;
  Offset slot;
  typename Action::Monoid::Value value;
};

template <typename Action, typename Offset, typename Bits>
inline void
visit(thread OpenRun<Action, Offset>& run, Site<Offset> site, Bits bits) {
  typedef typename Action::Monoid Monoid;
  auto value = Action::value(run.arrays, site, bits);
  if (site.slot != run.slot) {
    commit<Action>(run.arrays, run.slot, run.value);
  } else {
    value = Monoid::combine(run.value, value);
  }
  run.slot = site.slot;
  run.value = value;
}

// Leaves each run in its first lane, and returns whether this lane is such a
// first. Lanes are adjacent in a run if they are `neighbor` apart.
//
// Invariant: a lane holds the values of its run from itself up to `reach`, and
// `goes_on` has the lanes whose run extends that far.
template <typename Action, typename Offset>
inline bool
merge_open_runs(thread OpenRun<Action, Offset>& run, uint lane, uint neighbor) {
  typedef typename Action::Monoid Monoid;
  if (ballot(run.slot != broadcast_lane(run.slot, 0u)) == 0u) {
    run.value = Monoid::combine_lanes(run.value);
    return lane == 0u;
  }
  Offset next_slot = shuffle_down(run.slot, neighbor);
  uint goes_on = ballot(run.slot == next_slot && lane + neighbor < kSimdWidth);
  bool is_first = !has_lane(goes_on << neighbor, lane);
  for (uint reach = neighbor; goes_on != 0u; reach *= 2u) {
    auto further = shuffle_down(run.value, reach);
    if (has_lane(goes_on, lane)) {
      run.value = Monoid::combine(run.value, further);
    }
    goes_on &= goes_on >> reach;
  }
  return is_first;
}

template <typename Action, typename Path>
inline void reduce_runs(Path path, Arrays arrays, Context context) {
  // To commit the identity does nothing, so any slot will do to start with.
  OpenRun<Action, typename Path::Offset> run = {
      arrays, 0, Action::Monoid::identity()};
  visit_updates<true>(path, arrays, run);
  uint neighbor = context.layout->neighbor;
  if (neighbor == 0u || merge_open_runs(run, context.lane, neighbor)) {
    commit<Action>(arrays, run.slot, run.value);
  }
}
