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

#include "kernels/algorithms/entries.metal"
#include "kernels/scatter/paths/walk.metal"
#include "kernels/shared/complex.h"
#include "kernels/shared/fixed_order.h"
#include "kernels/shared/soft_float.h"

// The float64 arithmetic that half precision is multiplied in, as a Number of
// shared/fixed_order.h. Its values stay far from float64's limits, so it leaves
// out the code that scales a subnormal or rounds into one.
struct NormalBinary64 {
  typedef ulong Bits;
  // Beyond this power of two, any narrower format has overflowed or vanished.
  enum : int { kMostPower = 512 };

  static ulong multiply(ulong a, ulong b) {
    return Binary64::multiply(a, b);
  }

  static ulong divide(ulong a, ulong b) {
    return Binary64::divide(a, b);
  }

  static int exponent_of(ulong a) {
    int field = Binary64::field_of(a);
    return Binary64::is_normal_field(field) ? field - int(Binary64::kBias) : 0;
  }

  static ulong scaled(ulong a, int power) {
    power = metal::clamp(power, -int(kMostPower), int(kMostPower));
    bool is_normal = Binary64::is_normal_field(Binary64::field_of(a));
    return a + from_words(0u, is_normal ? uint(power) << 20 : 0u);
  }
};

struct OrderedArrays {
  device uchar* result;
  device ulong* totals;
  Entries entries;
  const device uchar* updates;
  const constant PositionDim* positions;
  const constant Operation* operation;
  const constant OrderParams* params;
};

struct SortedEntry {
  uint index;
  uint key;
  uint position;
  // How many earlier entries have the same key.
  uint earlier;
};

inline SortedEntry sorted_entry_at(Entries entries, uint index) {
  ulong entry = entry_at(entries, index);
  uint first = 0u;
  for (uint last = index; first < last;) {
    uint middle = first + (last - first) / 2u;
    if (key_at(entries, middle) < high_word(entry)) {
      first = middle + 1u;
    } else {
      last = middle;
    }
  }
  SortedEntry at = {index, high_word(entry), low_word(entry), index - first};
  return at;
}

inline SortedEntry next_sorted_entry(Entries entries, SortedEntry at) {
  ulong entry = entry_at(entries, at.index + 1u);
  uint earlier = high_word(entry) == at.key ? at.earlier + 1u : 0u;
  SortedEntry next = {
      at.index + 1u, high_word(entry), low_word(entry), earlier};
  return next;
}

// The high bits of a site's position are its window, and the
// low bits are its column. The site's slot is that column of row 0, and its
// update is that column of the first row of updates.
template <typename Order>
struct InOrder {
  // A block has a cell for a group, and may have one for a running value.
  enum : uint { kCells = Order::kRunsInSlot != 0u ? 1u : 2u };

  typedef typename Order::Scaled Scaled;
  typedef typename Order::Bits Bits;
  typedef typename Order::Total Total;

  template <typename Offset>
  static Offset slot_of(OrderedArrays arrays, Site<Offset> site, uint key) {
    Offset pitch = Offset(arrays.params->row_pitch);
    return site.slot + Offset(key) * pitch;
  }

  template <typename Offset>
  static device ulong*
  cell_at(OrderedArrays arrays, Site<Offset> site, uint index) {
    uint bits = arrays.params->column_bits;
    size_t column = size_t(site.position) & ((size_t(1) << bits) - 1u);
    size_t cell = (size_t(index / kGroupSize) << bits) + column;
    return arrays.totals + 2u * kCells * cell;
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
  static Total load_slot(OrderedArrays arrays, Site<Offset> site, uint key) {
    uint bytes = arrays.operation->element_bytes;
    return Order::start(
        Bits(load_element(arrays.result, slot_of(arrays, site, key), bytes)));
  }

  // `at` is any entry of the key.
  template <typename Offset>
  static Total
  load_running(OrderedArrays arrays, Site<Offset> site, SortedEntry at) {
    if (Order::kRunsInSlot != 0u) {
      return load_slot(arrays, site, at.key);
    }
    return load_total(cell_at(arrays, site, at.index - at.earlier) + 2);
  }

  template <typename Offset>
  static void store_running(
      OrderedArrays arrays,
      Site<Offset> site,
      SortedEntry at,
      Total running,
      bool is_last) {
    if (Order::kRunsInSlot != 0u || is_last) {
      store_element(
          arrays.result,
          slot_of(arrays, site, at.key),
          arrays.operation->element_bytes,
          Order::finish(running));
    } else {
      store_total(cell_at(arrays, site, at.index - at.earlier) + 2, running);
    }
  }

  // One loop serves every group, so that lanes stay in step.
  template <typename Offset>
  static void
  join_updates(OrderedArrays arrays, Site<Offset> site, SortedEntry at) {
    bool divides = arrays.operation->reduction == Reduction::Divide;
    uint end = at.index + (1u << arrays.params->window_bits);
    while (at.earlier % kGroupSize != 0u) {
      at = next_sorted_entry(arrays.entries, at);
      if (at.index == end) {
        return;
      }
    }
    Total total = {0u, 0};
    while (at.key != kNoKey &&
           (at.index < end || at.earlier % kGroupSize != 0u)) {
      Offset offset =
          site.update + update_at<Offset>(arrays.positions, at.position);
      Bits update = Bits(load_element(
          arrays.updates, offset, arrays.operation->element_bytes));
      if (at.earlier == 0u) {
        total = load_slot(arrays, site, at.key);
      }
      uint place = at.earlier % kGroupSize;
      bool is_running = at.earlier < kGroupSize;
      if (is_running && Order::kRunsInSlot != 0u) {
        total = Order::with_update(total, update, divides);
      } else {
        // A running value that is not in its slot is joined as a group is.
        // Lanes of both kinds then share the arithmetic.
        Total part = Order::total_of(update);
        if (is_running || place != 0u) {
          part = Scaled::join(total, part, divides && is_running);
        }
        total = part;
      }

      SortedEntry next = next_sorted_entry(arrays.entries, at);
      if (next.earlier % kGroupSize == 0u && is_running) {
        store_running(arrays, site, at, total, next.earlier == 0u);
      } else if (next.earlier % kGroupSize == 0u) {
        store_total(cell_at(arrays, site, at.index - place), total);
      }
      at = next;
    }
  }

  // Here a window is as long as one part. So apart from a key's first part, the
  // only one that can begin in it belongs to the key at the window's start.
  template <typename Offset>
  static void
  join_groups(OrderedArrays arrays, Site<Offset> site, SortedEntry at) {
    bool divides = arrays.operation->reduction == Reduction::Divide;
    uint span = 1u << arrays.params->window_bits;
    uint part = (at.earlier + span - 1u) / span;
    uint index = at.index - at.earlier + part * span;
    if (part == 0u || key_at(arrays.entries, index) != at.key) {
      return;
    }
    if (part == 1u) {
      Total running = load_running(arrays, site, at);
      for (; part < kGroupSize && key_at(arrays.entries, index) == at.key;
           part++) {
        Total group = load_total(cell_at(arrays, site, index));
        running = Order::with_group(running, group, divides);
        index += span;
      }
      store_running(
          arrays, site, at, running, key_at(arrays.entries, index) != at.key);
    } else if (part % kGroupSize == 0u) {
      device ulong* cell = cell_at(arrays, site, index);
      Total total = load_total(cell);
      while (++part % kGroupSize != 0u &&
             key_at(arrays.entries, index + span) == at.key) {
        index += span;
        Total group = load_total(cell_at(arrays, site, index));
        total = Scaled::join(total, group, false);
      }
      store_total(cell, total);
    }
  }
};

template <typename Order, typename Path>
[[kernel]] void reduce_in_order(
    device uchar* result [[buffer(0)]],
    device ulong* totals [[buffer(1)]],
    const device ulong* sorted [[buffer(2)]],
    const device uchar* updates [[buffer(3)]],
    const constant PositionDim* positions [[buffer(4)]],
    const constant Operation& operation [[buffer(5)]],
    const constant OrderParams& params [[buffer(6)]],
    CONTEXT_ARGUMENTS) {
  Entries entries = {sorted, params.entry_count};
  OrderedArrays arrays = {
      result, totals, entries, updates, positions, &operation, &params};
  // A thread has at most one site.
  Path path = Path::start(CONTEXT);
  if (!has_sites(path)) {
    return;
  }
  auto site = site_of(path);
  uint window = uint(site.position >> params.column_bits);
  SortedEntry at = sorted_entry_at(entries, window << params.window_bits);
  if (at.key != kNoKey && params.joins_groups != 0u) {
    InOrder<Order>::join_groups(arrays, site, at);
  } else if (at.key != kNoKey) {
    InOrder<Order>::join_updates(arrays, site, at);
  }
}
