// The second half of the ordered engine: reduces sorted entries in the order of
// numbers.h, with no atomics. A pass joins parts of one span: single updates,
// then groups of 32, of 32^2 and so on. A thread has one column of the rows and
// one window of the entries, and joins no more than 63 parts.
//
// Invariant: a group is joined by the one thread whose window it begins in. A
// key's first group is the slot itself. Any other begins 32 entries or more
// into its key, so no two begin in the same 32 entries, and that picks its
// cell.

#pragma once

#include "kernels/algorithms/sort.metal"
#include "kernels/shared/fixed_order.h"

// An entry, and how many before it have its key.
struct Ranked {
  uint index;
  uint key;
  uint position;
  uint rank;
};

inline uint key_at(Arrays arrays, uint index) {
  return high_word(entry_at(arrays, index));
}

inline Ranked ranked_at(Arrays arrays, uint index) {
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
  Ranked at = {index, high_word(entry), low_word(entry), index - first};
  return at;
}

inline Ranked ranked_after(Arrays arrays, Ranked at) {
  ulong entry = entry_at(arrays, at.index + 1u);
  uint rank = high_word(entry) == at.key ? at.rank + 1u : 0u;
  Ranked next = {at.index + 1u, high_word(entry), low_word(entry), rank};
  return next;
}

// A direct action. The site's position is a window above a column, and its slot
// and update are that column's, in row 0 and at position 0.
template <typename Number>
struct ReduceInOrder {
  enum : uint { kSeesDropped = 0 };

  typedef Steps<Number> Step;
  typedef typename Step::Bits Bits;
  typedef typename Step::Total Total;

  template <typename Offset>
  static Offset slot_of(Arrays arrays, Site<Offset> site, uint key) {
    Offset pitch = Offset(arrays.operation->ordering.row_pitch);
    return site.slot + Offset(key) * pitch;
  }

  template <typename Offset>
  static device ulong* cell_at(Arrays arrays, Site<Offset> site, uint index) {
    uint bits = arrays.operation->ordering.column_bits;
    size_t column = size_t(site.position) & ((size_t(1) << bits) - 1u);
    size_t cell = (size_t(index / kGroupSize) << bits) + column;
    return reinterpret_cast<device ulong*>(arrays.scratch) + 2u * cell;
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
  static void join_updates(Arrays arrays, Site<Offset> site, Ranked at) {
    Reduction reduction = arrays.operation->reduction;
    uint bytes = arrays.operation->element_bytes;
    uint end = at.index + (1u << arrays.operation->ordering.window_bits);
    while (at.rank % kGroupSize != 0u) {
      at = ranked_after(arrays, at);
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
        total.value = Step::applied(total.value, update, reduction);
      } else {
        Total part = Step::total_of(update, reduction);
        total = place == 0u ? part : Step::joined(total, part, reduction);
      }

      Ranked next = ranked_after(arrays, at);
      if (next.rank % kGroupSize == 0u && at.rank < kGroupSize) {
        store_element(arrays.target, slot, bytes, total.value);
      } else if (next.rank % kGroupSize == 0u) {
        store_total(cell_at(arrays, site, at.index - place), total);
      }
      at = next;
    }
  }

  // The window is one span. So the only part that can begin in it, other than a
  // key's first, belongs to the key at its start.
  template <typename Offset>
  static void join_groups(Arrays arrays, Site<Offset> site, Ranked at) {
    Reduction reduction = arrays.operation->reduction;
    uint bytes = arrays.operation->element_bytes;
    uint span = 1u << arrays.operation->ordering.window_bits;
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
        value = Step::absorbed(value, group, reduction);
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
        total = Step::joined(total, group, reduction);
      }
      store_total(cell, total);
    }
  }

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    const constant Ordering& ordering = arrays.operation->ordering;
    uint window = uint(site.position >> ordering.column_bits);
    Ranked at = ranked_at(arrays, window << ordering.window_bits);
    if (at.key == kNoKey) {
      return;
    }
    if (ordering.joins_groups != 0u) {
      join_groups(arrays, site, at);
    } else {
      join_updates(arrays, site, at);
    }
  }
};
