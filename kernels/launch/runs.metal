// The loop for updates that come in runs on one slot, as sorted indices do. A
// SIMD group combines each run, and passes on one value for it.
//
// Every lane reaches every SIMD call. A lane with nothing to pass on carries a
// negative slot instead of leaving.

#pragma once

#include "kernels/core/lanes.metal"
#include "kernels/launch/private_table.metal"

// Up to this many slots in the middle of a step are each combined by one SIMD
// reduction. For more, a scan is cheaper.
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
inline typename Monoid::Value take_if_in(
    thread Partial<Monoid, Offset>& own,
    Offset slot) {
  bool is_in = own.slot == slot;
  own.slot = is_in ? -1 : own.slot;
  return is_in ? own.value : Monoid::identity();
}

/** All lanes call it, and the chosen one keeps the total of the run. */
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
  auto next_slot = from_above(own.slot, neighbor);
  uint goes_on = lanes_where(
      own.slot >= 0 && own.slot == next_slot && lane + neighbor < kSimdWidth);
  if (has_lane(goes_on << neighbor, lane)) {
    own.slot = -1;
  }
  for (uint reach = neighbor; goes_on != 0u; reach *= 2u) {
    auto further = from_above(own.value, reach);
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
    auto slot = from_lane(own.slot, leader);
    waiting ^= lanes_where(own.slot == slot);
    Part run = {slot, take_if_in(own, slot)};
    park(own, run, lane == leader);
  }
  if (waiting != 0u && neighbor != 0u) {
    scan_runs(own, lane, neighbor);
  }
}

// Invariant: all lanes have the same `open` slot, and between them they hold
// its run so far. A step that brings any other slot closes that run, and opens
// that of its last lane. The totals of closed runs are parked in a lane each,
// so that 32 can be passed on together.
template <typename Action, typename Sink, typename Path>
inline void
reduce_runs(const thread Path& path, PrivateTable table, Context context) {
  typedef typename Action::Monoid Monoid;
  typedef typename Path::Offset Offset;
  typedef Partial<Monoid, Offset> Part;
  uint lane = context.lane;
  uint steps = context.walk->steps;

  for (uint step = 0; step < steps;) {
    Part open = {-1, Monoid::identity()};
    Part parked = open;
    uint end = metal::min(step + kSimdWidth, steps);
    for (uint closed = 0; step < end; closed++) {
      Part own;
      do {
        Site<Offset> site = site_if_any(path, step);
        own.slot = site.is_kept ? site.slot : -1;
        own.value = Action::value(table.arrays, site);
        open.value = Monoid::combine(open.value, take_if_in(own, open.slot));
        step++;
      } while (lanes_where(own.slot >= 0) == 0u && step < end);

      park(parked, open, lane == closed);
      open.slot = from_lane(own.slot, kSimdWidth - 1u);
      open.value = take_if_in(own, open.slot);
      uint waiting = lanes_where(own.slot >= 0);
      if (waiting != 0u) {
        merge_lanes(own, waiting, lane, context.walk->neighbor);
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
