// Numbers the groups of rows that share a key, once algorithms/key_table.metal
// has found the first row of each.
//
// The first rows are marked, which puts them in order. Each then stores its
// group's number at its own place in a buffer of numbers, and a gather gives
// that number to the rest of the group. To order the groups by key instead, the
// first rows are sorted before they are numbered.

#pragma once

#include "kernels/algorithms/marks.metal"
#include "kernels/algorithms/sort.metal"

// A test for Mark. The scratch buffer holds each row's entry in the table,
// which is the lookup buffer. This replaces the entry by the group's first row.
struct IsFirstRow {
  static bool holds(Arrays arrays, uint row) {
    device uint* link = reinterpret_cast<device uint*>(arrays.scratch) + row;
    uint entry = uint(load_element(arrays.lookup, *link, 4u));
    uint first = low_bits(entry, arrays.operation->table_bits);
    *link = first;
    return first == row;
  }
};

// A sink for List. The scratch buffer gets the numbers.
struct NumberedRows {
  static void put(Arrays arrays, uint list, uint group, uint row) {
    store_element(arrays.scratch, row, 4u, group);
    Positions::put(arrays, list, group, row);
  }
};

// A sink that makes the entries of a sort. They have no keys yet.
struct RowsToSort {
  static void put(Arrays arrays, uint, uint group, uint row) {
    store_element(arrays.target, group, 8u, row);
  }
};

// A direct action that gives each entry the next bits of its row's key. A key
// is wider than an entry has room for, so it takes several sorts, from its
// least significant bits up.
struct NextSortKey {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    if (uint(site.slot) >= entries_in_use(arrays)) {
      return;
    }
    const constant Operation& operation = *arrays.operation;
    uint bytes = operation.element_bytes;
    uint row = low_word(load_element(arrays.target, site.slot, 8u));
    const device uchar* key =
        arrays.source + size_t(row) * size_t(operation.keys.key_words) * 4u;
    ulong rank = load_element(key, operation.keys.column, bytes) ^
        ulong(operation.encoding == Encoding::Signed) << (8u * bytes - 1u);
    uint bits =
        low_bits(uint(rank >> operation.keys.column_shift), kSortedKeyBits);
    store_element(arrays.target, site.slot, 8u, from_words(row, bits));
  }
};

// A direct action that does for the sorted entries what List<NumberedRows> does
// for the marks. The source is the count of the groups.
struct NumberSortedRows {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    const constant MarkParams& params = arrays.operation->marks;
    uint group = uint(site.slot);
    if (group < uint(load_element(arrays.source, 0, 4u))) {
      NumberedRows::put(arrays, 0u, group, position_at(arrays, group));
    } else if (group < params.list_size) {
      store_element(arrays.target, group, 4u, params.padding);
    }
  }
};
