// A threadgroup's own running values, in threadgroup memory. Each is written to
// device memory once, at the end, however many updates went into it.
//
// For a small result, the table is a copy with a cell for every slot. For a
// large one it is a cache. Each entry of a cache has a cell, and a key that
// says which slot the cell is for. A hash gives each slot two entries to look
// in. sample.metal fills in the keys before any update is applied.
//
// Invariant: no key changes between the first update and the last. So each
// update goes either into its own slot's cell or straight to device memory.

#pragma once

#include "kernels/algorithms/hash_table.metal"
#include "kernels/block/lanes.metal"
#include "kernels/scatter/paths/visit.metal"

/** The buffers of a pass that reduces. */
struct Arrays {
  // The running values: the result itself, or a table in scratch.
  Table cells;
  Updates updates;
  // For an action whose cells are in scratch.
  device uchar* result;
  const constant PositionDim* positions;
};

template <typename Action, typename Offset, typename Value>
inline void commit(Arrays arrays, Offset slot, Value value) {
  if (needs_commit(typename Action::Monoid(), value)) {
    Action::commit(arrays, slot, value);
  }
}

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
  uint cache_bits;
  // The hash's odd multiplier. It differs between threadgroups, so two hot
  // slots collide in few of them.
  uint seed;
};

inline PrivateTable private_table(
    Arrays arrays,
    threadgroup metal::atomic_uint* memory,
    Context context) {
  const constant LayoutParams& layout = *context.layout;
  PrivateTable table = {
      arrays,
      layout.combining.table,
      memory + kTallyWords,
      memory + kTallyWords + kCacheKeys,
      layout.combining.slots,
      layout.combining.replicas,
      context.lane & (layout.combining.replicas - 1u),
      layout.cache_bits,
      hash_key(context.group.y + context.group.z + 1u) | 1u};
  return table;
}

inline uint cache_entry(PrivateTable table, uint slot) {
  return slot * table.seed >> (32u - table.cache_bits);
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
// of table.

template <typename Action>
struct DeviceSink {
  template <typename Offset, typename Value>
  static void put(PrivateTable table, Offset slot, Value value) {
    commit<Action>(table.arrays, slot, value);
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

template <typename Action>
struct CacheSink {
  template <typename Offset, typename Value>
  static void put(PrivateTable table, Offset slot, Value value) {
    uint entry = cache_entry(table, uint(slot));
    if (load_word(table.keys + entry) != uint(slot)) {
      entry = second_entry(entry);
    }
    if (load_word(table.keys + entry) == uint(slot)) {
      PrivateCell<Action>::accumulate(
          table.arrays, private_cell<Action>(table, entry), value);
    } else {
      commit<Action>(table.arrays, slot, value);
    }
  }
};

// Batches are used only if the cells are not hashed. The compiler can then
// leave the code for probing out of their unrolled loop.
template <bool IsBatched, typename Path, typename Visitor>
inline void visit_updates(Path path, Arrays arrays, thread Visitor& visitor) {
  if (arrays.cells.bits == 0u) {
    visit_batches<IsBatched>(path, arrays.updates, visitor);
  }
  visit_rest(path, arrays.updates, visitor);
}

/** A visitor that puts each update into a sink by itself. */
template <typename Action, typename Sink>
struct EachUpdate {
  typedef typename Action::Values Values;

  PrivateTable table;
};

template <typename Action, typename Sink, typename Offset, typename Bits>
inline void visit(EachUpdate<Action, Sink> each, Site<Offset> site, Bits bits) {
  Sink::put(
      each.table, site.slot, Action::value(each.table.arrays, site, bits));
}

template <typename Action, typename Sink, typename Path>
inline void reduce_each(Path path, PrivateTable table) {
  EachUpdate<Action, Sink> each = {table};
  visit_updates<Action::kIsBatched>(path, table.arrays, each);
}

// Every thread of a threadgroup must call these two.

template <typename Action>
inline void clear_copy(PrivateTable table, Context context) {
  uint entries = table.slots * table.replicas;
  for (uint entry = context.thread_index; entry < entries;
       entry += context.layout->threads) {
    PrivateCell<Action>::reset(private_cell<Action>(table, entry));
  }
  group_barrier();
}

template <typename Action, typename Offset>
inline void flush_copy(PrivateTable table, Context context) {
  typedef typename Action::Monoid Monoid;
  group_barrier();
  for (uint slot = context.thread_index; slot < table.slots;
       slot += context.layout->threads) {
    typename Monoid::Value total = Monoid::identity();
    uint entry = slot * table.replicas;
    uint end = entry + table.replicas;
    do {
      total = Monoid::combine(total, read_cell<Action>(table, entry));
    } while (++entry != end);
    // A hashed table has no room for the slots that got no update.
    if (total != Monoid::identity()) {
      Action::commit(table.arrays, Offset(slot), total);
    }
  }
}

// A cache is cleared and flushed by the threads that gave it its keys, so its
// unused entries cost nothing.

template <typename Action>
inline void claim_entry(PrivateTable table, uint entry, uint slot) {
  store_word(table.keys + entry, slot);
  PrivateCell<Action>::reset(private_cell<Action>(table, entry));
}

/** Every thread must call it, with the last entry that it claimed, or any. */
template <typename Action, typename Offset>
inline void flush_cache(PrivateTable table, uint entry) {
  group_barrier();
  uint slot = metal::atomic_exchange_explicit(
      table.keys + entry, uint(kNoSlot), RELAXED);
  if (slot != kNoSlot) {
    commit<Action>(table.arrays, Offset(slot), read_cell<Action>(table, entry));
  }
}
