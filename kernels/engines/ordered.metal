// The ordered engine, for float arithmetic in the order of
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
// total.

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
template <typename Number>
struct ReduceInOrder {
  enum : uint { kVisitsDropped = 0 };

  typedef FixedOrder<Number> Order;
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
    return totals + 2u * cell;
  }

  static Total load_total(const device ulong* cell) {
    Total total = {Bits(cell[0]), as_type<long>(cell[1])};
    return total;
  }

  static void store_total(device ulong* cell, Total total) {
    cell[0] = total.value;
    cell[1] = as_type<ulong>(total.exponent);
  }

  // One loop serves every group, so that lanes stay in step.
  template <typename Offset>
  static void join_updates(Arrays arrays, Site<Offset> site, SortedEntry at) {
    Reduction reduction = arrays.operation->reduction;
    uint bytes = arrays.operation->element_bytes;
    uint end = at.index + (1u << arrays.operation->sort.window_bits);
    while (at.rank % kGroupSize != 0u) {
      at = next_sorted_entry(arrays, at);
      if (at.index == end) {
        return;
      }
    }
    Total total = {0u, 0};
    while (at.key != kNoKey && (at.index < end || at.rank % kGroupSize != 0u)) {
      Offset slot = slot_of(arrays, site, at.key);
      Bits update = Bits(load_update(
          arrays, site.update + update_at<Offset>(arrays, at.position)));
      if (at.rank == 0u) {
        total.value = Bits(load_element(arrays.target, slot, bytes));
      }
      uint place = at.rank % kGroupSize;
      if (at.rank < kGroupSize) {
        total.value = combine_floats<Number>(total.value, update, reduction);
      } else {
        Total part = Order::total_of(update, reduction);
        total = place == 0u ? part : Order::join(total, part, reduction);
      }

      SortedEntry next = next_sorted_entry(arrays, at);
      if (next.rank % kGroupSize == 0u && at.rank < kGroupSize) {
        store_element(arrays.target, slot, bytes, total.value);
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
    Reduction reduction = arrays.operation->reduction;
    uint bytes = arrays.operation->element_bytes;
    uint span = 1u << arrays.operation->sort.window_bits;
    uint part = (at.rank + span - 1u) / span;
    uint index = at.index - at.rank + part * span;
    if (part == 0u || key_at(arrays, index) != at.key) {
      return;
    }
    if (part == 1u) {
      Offset slot = slot_of(arrays, site, at.key);
      Bits value = Bits(load_element(arrays.target, slot, bytes));
      for (; part < kGroupSize && key_at(arrays, index) == at.key; part++) {
        Total group = load_total(cell_at(arrays, site, index));
        value = Order::apply_total(value, group, reduction);
        index += span;
      }
      store_element(arrays.target, slot, bytes, value);
    } else if (part % kGroupSize == 0u) {
      device ulong* cell = cell_at(arrays, site, index);
      Total total = load_total(cell);
      while (++part % kGroupSize != 0u &&
             key_at(arrays, index + span) == at.key) {
        index += span;
        Total group = load_total(cell_at(arrays, site, index));
        total = Order::join(total, group, reduction);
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
