// Numbers the groups of rows that share a key, once algorithms/key_table.metal
// has found the first row of each.
//
// The first rows are marked, which puts them in order. Each then stores its
// group's number at its own place in a buffer of numbers, and a gather gives
// that number to the rest of the group. To order the groups by key instead, the
// first rows are sorted before they are numbered.

#pragma once

#include "kernels/algorithms/entries.metal"
#include "kernels/block/bitmap.metal"

// A row's link is its entry in the table. The test replaces that by the first
// row of its group.
struct IsFirstRow {
  device uint* links;
  const device uint* table;
  uint table_bits;
};

inline bool holds(IsFirstRow test, uint row) {
  uint first = low_bits(~test.table[test.links[row]], test.table_bits);
  test.links[row] = first;
  return first == row;
}

[[kernel]] void mark_first_rows(
    device uint* bitmap [[buffer(0)]],
    device uint* links [[buffer(1)]],
    const device uint* table [[buffer(2)]],
    const constant uint& table_bits [[buffer(3)]],
    const constant BitmapParams& params [[buffer(4)]],
    GRID_ARGUMENTS) {
  IsFirstRow test = {links, table, table_bits};
  mark_tile(test, bitmap, params, GRID);
}

struct Numbering {
  device uint* first_rows;
  device uint* numbers;
  uint size;
};

inline void put(Numbering sink, uint, uint group, uint row) {
  sink.numbers[row] = group;
  if (group < sink.size) {
    sink.first_rows[group] = row;
  }
}

[[kernel]] void number_first_rows(
    device uint* first_rows [[buffer(0)]],
    const device uint* bitmap [[buffer(1)]],
    const constant BitmapParams& params [[buffer(2)]],
    const constant ListParams& list [[buffer(3)]],
    device uint* numbers [[buffer(4)]],
    GRID_ARGUMENTS) {
  Numbering sink = {first_rows, numbers, list.size};
  list_tile(sink, first_rows, bitmap, params, list, GRID);
}

// The entries of a sort. They have no keys yet.
struct RowsToSort {
  device ulong* entries;
};

inline void put(RowsToSort sink, uint, uint group, uint row) {
  sink.entries[group] = row;
}

// Its list has size 0, so nothing is padded.
[[kernel]] void list_rows_to_sort(
    device ulong* entries [[buffer(0)]],
    const device uint* bitmap [[buffer(1)]],
    const constant BitmapParams& params [[buffer(2)]],
    const constant ListParams& list [[buffer(3)]],
    GRID_ARGUMENTS) {
  RowsToSort sink = {entries};
  list_tile(
      sink,
      reinterpret_cast<device uint*>(entries),
      bitmap,
      params,
      list,
      GRID);
}

// Does for the sorted entries what number_first_rows does for the bitmap.
[[kernel]] void number_sorted_rows(
    device uint* first_rows [[buffer(0)]],
    const device ulong* entries [[buffer(1)]],
    const constant uint& count [[buffer(2)]],
    const constant ListParams& list [[buffer(3)]],
    device uint* numbers [[buffer(4)]],
    GRID_ARGUMENTS) {
  Numbering sink = {first_rows, numbers, list.size};
  Items<uint> groups = items_of<uint>(GRID);
  uint group = groups.first;
  for (; group < metal::min(groups.end, uint(count)); group += kSimdWidth) {
    put(sink, 0u, group, low_word(entries[group]));
  }
  for (; group < metal::min(groups.end, uint(list.size)); group += kSimdWidth) {
    first_rows[group] = list.padding;
  }
}
