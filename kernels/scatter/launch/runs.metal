// The loop for updates that come in runs, as they do with sorted indices. A run
// is consecutive updates of one slot. A SIMD group combines each run, and puts
// one value for it into the sink.
//
// Every lane must reach every SIMD call. So a lane that has no value does not
// leave the loop, but holds a negative slot.

#pragma once

#include "kernels/block/lanes.metal"
#include "kernels/scatter/launch/private_table.metal"

// Some runs begin and end within one step. Up to this many are each combined by
// a SIMD reduction. For any more, a scan is cheaper.
enum : uint { kReducedSlots = 2 };

/** Some of the updates of one slot, combined. */
template <typename M, typename Offset>
struct Partial {
  typedef M Monoid;

  Offset slot;
  typename M::Value value;
};

/** Empties `own` and returns its value, if it is for `slot`. */
template <typename Monoid, typename Offset>
inline typename Monoid::Value take_if_for(
    thread Partial<Monoid, Offset>& own,
    Offset slot) {
  bool is_in = own.slot == slot;
  own.slot = is_in ? -1 : own.slot;
  return either(is_in, own.value, Monoid::identity());
}

/** Totals `run` across all lanes, and leaves that in the chosen lane alone. */
template <typename Part>
inline void park(thread Part& parked, Part run, bool is_chosen) {
  run.value = Part::Monoid::combine_lanes(run.value);
  if (is_chosen) {
    parked = run;
  }
}

// A segmented scan, which leaves each run in its first lane. Lanes are adjacent
// in a run if they are `neighbor` apart.
//
// Invariant: a lane holds the values of its run from itself up to `reach`, and
// `goes_on` has the lanes whose run extends that far.
template <typename Part>
inline void scan_runs(thread Part& own, uint lane, uint neighbor) {
  auto next_slot = shuffle_down(own.slot, neighbor);
  uint goes_on = ballot(
      own.slot >= 0 && own.slot == next_slot && lane + neighbor < kSimdWidth);
  if (has_lane(goes_on << neighbor, lane)) {
    own.slot = -1;
  }
  for (uint reach = neighbor; goes_on != 0u; reach *= 2u) {
    auto further = shuffle_down(own.value, reach);
    if (has_lane(goes_on, lane)) {
      own.value = Part::Monoid::combine(own.value, further);
    }
    goes_on &= goes_on >> reach;
  }
}

/** Leaves each run in one lane. `waiting` has the lanes that hold something. */
template <typename Part>
inline void
merge_lanes(thread Part& own, uint waiting, uint lane, uint neighbor) {
#pragma clang loop unroll(disable)
  for (uint i = 0; i < kReducedSlots && waiting != 0u; i++) {
    uint leader = last_lane(waiting);
    auto slot = broadcast_lane(own.slot, leader);
    waiting ^= ballot(own.slot == slot);
    Part run = {slot, take_if_for(own, slot)};
    park(own, run, lane == leader);
  }
  if (waiting != 0u && neighbor != 0u) {
    scan_runs(own, lane, neighbor);
  }
}

// Invariant: `open` is the run that is still going on. All lanes have the same
// slot for it, and each holds a part of its total. A step with any other slot
// closes that run, and opens the run of the step's last lane. The total of each
// closed run is parked in a lane of its own, so that 32 go to the sink at once.
template <typename Action, typename Sink, typename Path>
inline void
reduce_runs(const thread Path& path, PrivateTable table, Context context) {
  typedef typename Action::Monoid Monoid;
  typedef typename Path::Offset Offset;
  typedef Partial<Monoid, Offset> Part;
  uint lane = context.lane;
  uint steps = context.layout->steps;

  for (uint step = 0; step < steps;) {
    Part open = {-1, Monoid::identity()};
    Part parked = open;
    uint end = metal::min(step + kSimdWidth, steps);
    for (uint closed = 0; step < end; closed++) {
      Part own;
      do {
        Site<Offset> site = site_or_idle(path, step);
        own.slot = site.is_kept ? site.slot : -1;
        own.value = Action::value(table.arrays, site);
        open.value = Monoid::combine(open.value, take_if_for(own, open.slot));
        step++;
      } while (ballot(own.slot >= 0) == 0u && step < end);

      park(parked, open, lane == closed);
      open.slot = broadcast_lane(own.slot, kSimdWidth - 1u);
      open.value = take_if_for(own, open.slot);
      uint waiting = ballot(own.slot >= 0);
      if (waiting != 0u) {
        merge_lanes(own, waiting, lane, context.layout->neighbor);
        if (own.slot >= 0) {
          Sink::put(table, own.slot, own.value);
        }
      }
    }
    // Nothing was open at the first close, so its lane is free.
    park(parked, open, lane == 0u);
    if (parked.slot >= 0) {
      Sink::put(table, parked.slot, parked.value);
    }
  }
}
