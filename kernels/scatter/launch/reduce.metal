// The kernel for reducing actions, whose updates may share slots.
//
// The kernel combines the updates of one slot as far as it can, and then
// commits them to device memory. A reducing action provides:
//
//   Values                       how to load the updates
//   Monoid                       how to combine them
//   kIsBatched                   whether its code is short enough to unroll
//   value(arrays, site, bits)    an update, as a value of the monoid
//   commit(arrays, slot, value)  applies a value to the cells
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

/** As EachUpdate, but the updates of one hot slot stay in registers. */
template <typename Action, typename Sink>
struct AllButHotSlot {
  typedef typename Action::Values Values;

  PrivateTable table;
  uint hot_slot;
  typename Action::Monoid::Value hot_value;
};

template <typename Action, typename Sink, typename Offset, typename Bits>
inline void
visit(thread AllButHotSlot<Action, Sink>& all, Site<Offset> site, Bits bits) {
  auto value = Action::value(all.table.arrays, site, bits);
  if (uint(site.slot) == all.hot_slot) {
    all.hot_value = Action::Monoid::combine(all.hot_value, value);
  } else {
    Sink::put(all.table, site.slot, value);
  }
}

template <typename Action, typename Sink, typename Path>
inline void
reduce_with_hot_slot(Path path, PrivateTable table, uint hot_slot, uint lane) {
  typedef typename Action::Monoid Monoid;
  AllButHotSlot<Action, Sink> all = {table, hot_slot, Monoid::identity()};
  visit_updates<Action::kIsBatched>(path, table.arrays, all);
  if (hot_slot != kNoSlot) {
    auto total = Monoid::combine_lanes(all.hot_value);
    if (lane == 0u) {
      commit<Action>(table.arrays, typename Path::Offset(hot_slot), total);
    }
  }
}

template <typename Action, typename Path>
inline void
reduce_privately(PrivateTable table, Sample sample, Context context) {
  OpenTable open = open_table<Action>(table, sample, context);
  Path path = Path::start(context);
  if (table.kind == TableKind::Cache) {
    reduce_with_hot_slot<Action, CacheSink<Action>>(
        path, table, open.hot_slot, context.lane);
  } else if (open.hot_slot != kNoSlot) {
    reduce_with_hot_slot<Action, CopySink<Action>>(
        path, table, open.hot_slot, context.lane);
  } else {
    reduce_each<Action, CopySink<Action>>(path, table);
  }
  if (table.kind == TableKind::Cache) {
    flush_cache<Action, typename Path::Offset>(table, open.entry);
  } else {
    flush_copy<Action, typename Path::Offset>(table, context);
  }
}

// Every branch here is the same for the whole threadgroup.
template <typename Action, typename Path>
inline void reduce_sites(Path, PrivateTable table, Context context) {
  auto stretch = Path::InStretches::start(context);
  Loop loop = context.layout->combining.loop;
  bool takes_runs = loop == Loop::Runs;
  if (table.kind != TableKind::None) {
    Sample sample = take_sample(stretch, table, context);
    takes_runs = has_runs(sample, table, context.layout->threads);
    if (needs_table(sample) || loop == Loop::Private ||
        (table.kind == TableKind::Copy && !takes_runs)) {
      return reduce_privately<Action, Path>(table, sample, context);
    }
  }
  if (takes_runs) {
    reduce_runs<Action>(stretch, table.arrays, context);
  } else {
    reduce_each<Action, DeviceSink<Action>>(Path::start(context), table);
  }
}

template <typename Action, typename Path>
[[kernel]] void reduce(
    device uchar* cells [[buffer(0)]],
    const constant TableParams& cell_params [[buffer(1)]],
    const device uchar* updates [[buffer(2)]],
    const constant Operation& operation [[buffer(3)]],
    device uchar* result [[buffer(4)]],
    const constant PositionDim* positions [[buffer(5)]],
    threadgroup metal::atomic_uint* memory [[threadgroup(0)]],
    CONTEXT_ARGUMENTS) {
  Arrays arrays = {
      table_of(cells, cell_params), {updates, &operation}, result, positions};
  Context context = CONTEXT;
  Path path = Path::start(context);
  reduce_sites<Action>(path, private_table(arrays, memory, context), context);
}
