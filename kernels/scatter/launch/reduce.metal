// The kernel for reducing actions, whose updates may share slots.
//
// A reducing action has a Monoid, value(arrays, site) to turn an update into a
// value of that monoid, and commit(arrays, slot, value) to apply a value to the
// cells. The kernel combines the values for one slot as far as it can before it
// commits them.
//
// Atomics on one word run one after another, so a slot with many updates (a hot
// slot) would set the speed of the whole pass. Each threadgroup therefore
// samples its updates, and then runs the cheapest loop that avoids such a
// queue.

#pragma once

#include "kernels/scatter/launch/reduce_rows.metal"
#include "kernels/scatter/launch/runs.metal"
#include "kernels/scatter/launch/sample.metal"
#include "kernels/scatter/paths/flat.metal"
#include "kernels/scatter/paths/walk.metal"

// As reduce_each(), but the updates of `hot_slot`, if any, stay in registers.
template <typename Action, typename Sink, typename Path>
inline void reduce_with_hot_slot(
    const thread Path& path,
    PrivateTable table,
    typename Path::Offset hot_slot,
    uint lane) {
  typedef typename Action::Monoid Monoid;
  typename Monoid::Value hot_value = Monoid::identity();
  for (uint step = 0; step < path.steps; step++) {
    auto site = site_at(path, step);
    if (site.is_kept) {
      typename Monoid::Value value = Action::value(table.arrays, site);
      if (site.slot == hot_slot) {
        hot_value = Monoid::combine(hot_value, value);
      } else {
        Sink::put(table, site.slot, value);
      }
    }
  }
  if (hot_slot >= 0) {
    hot_value = Monoid::combine_lanes(hot_value);
    if (lane == 0u) {
      Sink::put(table, hot_slot, hot_value);
    }
  }
}

template <typename Action, typename Path>
inline void
reduce_sites(const thread Path& path, PrivateTable table, Context context) {
  typedef typename Path::Offset Offset;
  // A step of the general path is so costly that it can afford to claim free
  // cache entries, and to test the kind of table at each update. The flat path
  // does neither, and has a separate loop for each kind of table.
  constexpr bool is_general = Path::kIsGeneral != 0;
  const constant LayoutParams& layout = *context.layout;
  uint lane = context.lane;

  // Every branch from here on is the same for the whole threadgroup.
  Loop loop = layout.combining.loop;
  if (table.kind != TableKind::None) {
    take_sample(path, table, context);
    if (loop == Loop::Sampled) {
      loop = sampled_loop(table, threads_in_group(layout));
    }
  }
  if (loop == Loop::Direct) {
    reduce_each<Action, DeviceSink<Action>>(path, table);
    return;
  }

  // Read before the barrier, since a claim can change a free key after it.
  Offset hot_slot = loop == Loop::Private ? hot_slot_of<Offset>(table) : -1;
  clear_table<Action>(table, context);
  if (loop == Loop::Runs) {
    reduce_runs<Action, AnySink<Action, is_general>>(path, table, context);
  } else if constexpr (is_general) {
    reduce_with_hot_slot<Action, AnySink<Action, true>>(
        path, table, hot_slot, lane);
  } else if (table.kind == TableKind::Cache) {
    reduce_with_hot_slot<Action, CacheSink<Action, false>>(
        path, table, hot_slot, lane);
  } else if (hot_slot >= 0) {
    reduce_with_hot_slot<Action, CopySink<Action>>(path, table, hot_slot, lane);
  } else {
    reduce_each<Action, CopySink<Action>>(path, table);
  }
  flush_table<Action, Offset>(table, context);
}

template <typename Action, typename Path>
[[kernel]] void reduce(
    device uchar* cells [[buffer(0)]],
    const constant TableParams& cell_params [[buffer(1)]],
    const device uchar* updates [[buffer(2)]],
    const constant Operation& operation [[buffer(3)]],
    const device uchar* operand [[buffer(4)]],
    const constant PositionDim* positions [[buffer(5)]],
    threadgroup metal::atomic_uint* memory [[threadgroup(0)]],
    CONTEXT_ARGUMENTS) {
  Arrays arrays = {
      {cells, &cell_params}, {updates, &operation}, operand, positions};
  Context context = CONTEXT;
  Path path = Path::start(context);
  reduce_sites<Action>(path, private_table(arrays, memory, context), context);
}
