// The ordered engine, for products and quotients in the order of
// shared/fixed_order.h. It runs after algorithms/sort.metal, and uses no
// atomics.
//
// The first pass joins single updates into groups of 32. Each later pass joins
// the totals of the last into groups 32 times as large. A thread takes one
// column of the rows and one window (a range of the sorted entries), and joins
// at most 63 parts.
//
// Invariant: a group is joined by one thread, the one whose window it begins
// in. A key's first group goes straight into the slot. Any other begins at
// least 32 entries after its key's first, so no two begin in the same block of
// 32 entries. That block's number therefore picks the cell for the group's
// total. Only a key with over 32 entries has a running value to keep between
// passes, so its first block picks a cell for that in the same way.

#pragma once

#include "kernels/algorithms/sort.metal"
#include "kernels/shared/complex.h"
#include "kernels/shared/fixed_order.h"
#include "kernels/shared/soft_float.h"

struct SortedEntry {
  uint index;
  uint key;
  uint position;
  // How many earlier entries have the same key.
  uint rank;
};

inline SortedEntry sorted_entry_at(Arrays arrays, uint index) {
  ulong entry = entry_at(arrays, index);
  uint first = 0u;
  for (uint last = index; first < last;) {
    uint middle = first + (last - first) / 2u;
    if (key_at(arrays, middle) < high_word(entry)) {
      first = middle + 1u;
    } else {
      last = middle;
    }
  }
  SortedEntry at = {index, high_word(entry), low_word(entry), index - first};
  return at;
}

inline SortedEntry next_sorted_entry(Arrays arrays, SortedEntry at) {
  ulong entry = entry_at(arrays, at.index + 1u);
  uint rank = high_word(entry) == at.key ? at.rank + 1u : 0u;
  SortedEntry next = {at.index + 1u, high_word(entry), low_word(entry), rank};
  return next;
}

// A direct action. The high bits of a site's position are its window, and the
// low bits are its column. The site's slot is that column of row 0, and its
// update is that column of the first row of updates.
template <typename Order>
struct ReduceInOrder {
  enum : uint { kVisitsDropped = 0 };
  // A block has a cell for a group, and may have one for a running value.
  enum : uint { kCells = Order::kRunsInSlot != 0u ? 1u : 2u };

  typedef typename Order::Scaled Scaled;
  typedef typename Order::Bits Bits;
  typedef typename Order::Total Total;

  template <typename Offset>
  static Offset slot_of(Arrays arrays, Site<Offset> site, uint key) {
    Offset pitch = Offset(arrays.operation->sort.row_pitch);
    return site.slot + Offset(key) * pitch;
  }

  template <typename Offset>
  static device ulong* cell_at(Arrays arrays, Site<Offset> site, uint index) {
    uint bits = arrays.operation->sort.column_bits;
    size_t column = size_t(site.position) & ((size_t(1) << bits) - 1u);
    size_t cell = (size_t(index / kGroupSize) << bits) + column;
    device ulong* totals = reinterpret_cast<device ulong*>(arrays.scratch);
    return totals + 2u * kCells * cell;
  }

  static Total load_total(const device ulong* cell) {
    Total total = {Bits(cell[0]), as_type<long>(cell[1])};
    return total;
  }

  static void store_total(device ulong* cell, Total total) {
    cell[0] = total.value;
    cell[1] = as_type<ulong>(total.exponent);
  }

  template <typename Offset>
  static Total load_slot(Arrays arrays, Site<Offset> site, uint key) {
    uint bytes = arrays.operation->element_bytes;
    return Order::start(
        Bits(load_element(arrays.target, slot_of(arrays, site, key), bytes)));
  }

  // `at` is any entry of the key.
  template <typename Offset>
  static Total load_running(Arrays arrays, Site<Offset> site, SortedEntry at) {
    if (Order::kRunsInSlot != 0u) {
      return load_slot(arrays, site, at.key);
    }
    return load_total(cell_at(arrays, site, at.index - at.rank) + 2);
  }

  template <typename Offset>
  static void store_running(
      Arrays arrays,
      Site<Offset> site,
      SortedEntry at,
      Total running,
      bool is_last) {
    if (Order::kRunsInSlot != 0u || is_last) {
      store_element(
          arrays.target,
          slot_of(arrays, site, at.key),
          arrays.operation->element_bytes,
          Order::finish(running));
    } else {
      store_total(cell_at(arrays, site, at.index - at.rank) + 2, running);
    }
  }

  // One loop serves every group, so that lanes stay in step.
  template <typename Offset>
  static void join_updates(Arrays arrays, Site<Offset> site, SortedEntry at) {
    bool divides = arrays.operation->reduction == Reduction::Divide;
    uint end = at.index + (1u << arrays.operation->sort.window_bits);
    while (at.rank % kGroupSize != 0u) {
      at = next_sorted_entry(arrays, at);
      if (at.index == end) {
        return;
      }
    }
    Total total = {0u, 0};
    while (at.key != kNoKey && (at.index < end || at.rank % kGroupSize != 0u)) {
      Bits update = Bits(load_update(
          arrays, site.update + update_at<Offset>(arrays, at.position)));
      if (at.rank == 0u) {
        total = load_slot(arrays, site, at.key);
      }
      uint place = at.rank % kGroupSize;
      if (at.rank < kGroupSize) {
        total = Order::with_update(total, update, divides);
      } else if (place == 0u) {
        total = Order::total_of(update);
      } else {
        total = Scaled::join(total, Order::total_of(update), false);
      }

      SortedEntry next = next_sorted_entry(arrays, at);
      if (next.rank % kGroupSize == 0u && at.rank < kGroupSize) {
        store_running(arrays, site, at, total, next.rank == 0u);
      } else if (next.rank % kGroupSize == 0u) {
        store_total(cell_at(arrays, site, at.index - place), total);
      }
      at = next;
    }
  }

  // Here a window is as long as one part. So apart from a key's first part, the
  // only one that can begin in it belongs to the key at the window's start.
  template <typename Offset>
  static void join_groups(Arrays arrays, Site<Offset> site, SortedEntry at) {
    bool divides = arrays.operation->reduction == Reduction::Divide;
    uint span = 1u << arrays.operation->sort.window_bits;
    uint part = (at.rank + span - 1u) / span;
    uint index = at.index - at.rank + part * span;
    if (part == 0u || key_at(arrays, index) != at.key) {
      return;
    }
    if (part == 1u) {
      Total running = load_running(arrays, site, at);
      for (; part < kGroupSize && key_at(arrays, index) == at.key; part++) {
        Total group = load_total(cell_at(arrays, site, index));
        running = Order::with_group(running, group, divides);
        index += span;
      }
      store_running(arrays, site, at, running, key_at(arrays, index) != at.key);
    } else if (part % kGroupSize == 0u) {
      device ulong* cell = cell_at(arrays, site, index);
      Total total = load_total(cell);
      while (++part % kGroupSize != 0u &&
             key_at(arrays, index + span) == at.key) {
        index += span;
        Total group = load_total(cell_at(arrays, site, index));
        total = Scaled::join(total, group, false);
      }
      store_total(cell, total);
    }
  }

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    const constant SortParams& sort = arrays.operation->sort;
    uint window = uint(site.position >> sort.column_bits);
    SortedEntry at = sorted_entry_at(arrays, window << sort.window_bits);
    if (at.key == kNoKey) {
      return;
    }
    if (sort.joins_groups != 0u) {
      join_groups(arrays, site, at);
    } else {
      join_updates(arrays, site, at);
    }
  }
};
