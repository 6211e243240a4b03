// A threadgroup's own running values, in threadgroup memory. Each is written to
// device memory once, at the end, however many updates went into it.
//
// For a small result, the table is a copy with a cell for every slot. For a
// large one it is a cache. Each entry of a cache has a cell, and a key that
// says which slot the cell is for. A hash gives each slot two entries to look
// in. sample.metal fills in the keys before any update is applied.
//
// Invariant: once the sample is taken, a key that names a slot never changes.
// So each update goes either into its own slot's cell or straight to device
// memory.

#pragma once

#include "kernels/algorithms/hash_table.metal"
#include "kernels/core/values.metal"
#include "kernels/scatter/paths/site.metal"

/** The buffers of a pass that reduces. */
struct Arrays {
  // The running values: the result itself, or a table in scratch.
  Table cells;
  Updates updates;
  // The result before any update, for an action whose cells are in scratch.
  const device uchar* operand;
  const constant PositionDim* positions;
};

enum : uint { kNoSlot = ~0u };

struct PrivateTable {
  Arrays arrays;
  TableKind kind;
  threadgroup metal::atomic_uint* keys;
  threadgroup metal::atomic_uint* cells;
  uint slots;
  // A copy with few slots has several cells for each, so that lanes seldom meet
  // at one. `replica` says which of them this lane uses.
  uint replicas;
  uint replica;
  // The hash's seed differs between threadgroups, so two hot slots collide in
  // few of them.
  uint seed;
};

inline PrivateTable private_table(
    Arrays arrays,
    threadgroup metal::atomic_uint* memory,
    Context context) {
  const constant Combining& combining = context.layout->combining;
  uint3 group = context.group;
  PrivateTable table = {
      arrays,
      combining.table,
      memory + kTallyWords,
      memory + kTallyWords + kCacheEntries,
      combining.slots,
      combining.replicas,
      context.lane & (combining.replicas - 1u),
      (group.x + group.y + group.z) * kGoldenRatio};
  return table;
}

inline void group_barrier() {
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
}

inline uint cache_entry(PrivateTable table, uint slot) {
  return hash_key(slot + table.seed) >> (32u - kCacheBits);
}

// Where a slot looks if another slot has its first entry.
inline uint second_entry(uint first) {
  return first ^ 1u;
}

/** By default an action's private cell is its monoid's. */
template <typename Action>
struct PrivateCell {
  typedef typename Action::Monoid Monoid;
  typedef typename Monoid::Value Value;
  enum : uint { kWords = Monoid::kWords };

  static void reset(threadgroup metal::atomic_uint* cell) {
    Monoid::reset(cell);
  }

  static void
  accumulate(Arrays, threadgroup metal::atomic_uint* cell, Value value) {
    Monoid::accumulate(cell, value);
  }

  static Value read(Arrays, threadgroup metal::atomic_uint* cell) {
    return Monoid::read(cell);
  }
};

template <typename Action>
inline threadgroup metal::atomic_uint* private_cell(
    PrivateTable table,
    uint entry) {
  return table.cells + entry * uint(PrivateCell<Action>::kWords);
}

template <typename Action>
inline typename Action::Monoid::Value read_cell(
    PrivateTable table,
    uint entry) {
  return PrivateCell<Action>::read(
      table.arrays, private_cell<Action>(table, entry));
}

// A sink is where a loop puts its value for a slot. There is one for each kind
// of table, and AnySink tests the kind at run time.

template <typename Action>
struct DeviceSink {
  template <typename Offset, typename Value>
  static void put(PrivateTable table, Offset slot, Value value) {
    if (needs_commit(typename Action::Monoid(), value)) {
      Action::commit(table.arrays, slot, value);
    }
  }
};

template <typename Action>
struct CopySink {
  template <typename Offset, typename Value>
  static void put(PrivateTable table, Offset slot, Value value) {
    uint entry = uint(slot) * table.replicas + table.replica;
    PrivateCell<Action>::accumulate(
        table.arrays, private_cell<Action>(table, entry), value);
  }
};

// With `Claims`, a slot may claim an entry that the sample left free, by a
// compare-exchange on its key.
template <typename Action, bool Claims>
struct CacheSink {
  static bool owns(threadgroup metal::atomic_uint* key, uint slot) {
    uint owner = load_word(key);
    while (Claims && owner == kNoSlot && !compare_exchange(key, owner, slot)) {
    }
    return owner == slot || (Claims && owner == kNoSlot);
  }

  template <typename Offset, typename Value>
  static void put(PrivateTable table, Offset slot, Value value) {
    uint entry = cache_entry(table, uint(slot));
    entry = owns(table.keys + entry, uint(slot)) ? entry : second_entry(entry);
    if (owns(table.keys + entry, uint(slot))) {
      PrivateCell<Action>::accumulate(
          table.arrays, private_cell<Action>(table, entry), value);
    } else {
      DeviceSink<Action>::put(table, slot, value);
    }
  }
};

template <typename Action, bool Claims>
struct AnySink {
  template <typename Offset, typename Value>
  static void put(PrivateTable table, Offset slot, Value value) {
    if (table.kind == TableKind::Copy) {
      CopySink<Action>::put(table, slot, value);
    } else if (table.kind == TableKind::Cache) {
      CacheSink<Action, Claims>::put(table, slot, value);
    } else {
      DeviceSink<Action>::put(table, slot, value);
    }
  }
};

template <typename Action, typename Sink, typename Path>
inline void reduce_each(const thread Path& path, PrivateTable table) {
  for (uint step = 0; step < path.steps; step++) {
    auto site = site_at(path, step);
    if (site.is_kept) {
      Sink::put(table, site.slot, Action::value(table.arrays, site));
    }
  }
}

// Every thread of a threadgroup must call these two.

template <typename Action>
inline void clear_table(PrivateTable table, Context context) {
  uint threads = threads_in_group(*context.layout);
  uint entries = table.slots * table.replicas;
  for (uint entry = context.thread_index; entry < entries; entry += threads) {
    PrivateCell<Action>::reset(private_cell<Action>(table, entry));
  }
  group_barrier();
}

template <typename Action, typename Offset>
inline void flush_table(PrivateTable table, Context context) {
  typedef typename Action::Monoid Monoid;
  group_barrier();
  uint threads = threads_in_group(*context.layout);
  if (table.kind == TableKind::Cache) {
    for (uint entry = context.thread_index; entry < kCacheEntries;
         entry += threads) {
      uint slot = load_word(table.keys + entry);
      if (slot != kNoSlot) {
        DeviceSink<Action>::put(
            table, Offset(slot), read_cell<Action>(table, entry));
      }
    }
    return;
  }
  for (uint slot = context.thread_index; slot < table.slots; slot += threads) {
    typename Monoid::Value total = Monoid::identity();
    uint entry = slot * table.replicas;
    uint end = entry + table.replicas;
    do {
      total = Monoid::combine(total, read_cell<Action>(table, entry));
    } while (++entry != end);
    DeviceSink<Action>::put(table, Offset(slot), total);
  }
}
