// Sorts the rows of a matrix by their keys, which may be wider than an entry
// has room for. An entry's low word is the number of its row. `T` is an
// unsigned integer as wide as an element.

#pragma once

#include "kernels/algorithms/entries.metal"
#include "kernels/algorithms/params.h"
#include "kernels/block/grid.metal"
#include "kernels/core/batch.metal"

template <typename T, bool IsFloat>
struct KeyMatrix {
  const device T* elements;
  uint columns;
  SortRule rule;
};

template <bool IsFloat, typename T>
inline KeyMatrix<T, IsFloat> matrix_of(
    const device T* elements,
    const constant KeyMatrixParams& params) {
  SortRule rule = {
      params.rule.flip, params.rule.magnitude, params.rule.infinity};
  KeyMatrix<T, IsFloat> keys = {elements, params.columns, rule};
  return keys;
}

template <typename T, bool IsFloat>
inline T key_of(KeyMatrix<T, IsFloat> keys, uint row, uint column) {
  const device T* of_row_0 = keys.elements + column;
  return sort_key<IsFloat>(
      T(of_row_0[size_t(row) * size_t(keys.columns)]), keys.rule);
}

// With no list, the rows are all of them, in order.
inline uint row_at(const device ulong* entries, uint index, bool has_list) {
  return has_list ? low_word(entries[index]) : index;
}

template <uint N, typename Keys>
inline void load_words(
    device ulong* entries,
    Keys keys,
    const constant KeyWord& word,
    bool has_list,
    thread Items<uint>& at) {
  for (; at.first + (N - 1u) * kSimdWidth < at.end;
       at.first += N * kSimdWidth) {
    Batch<ulong, N> keyed;
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      uint row = row_at(entries, at.first + i * kSimdWidth, has_list);
      ulong key = key_of(keys, row, word.column);
      keyed.items[i] =
          from_words(row, word.is_high != 0u ? high_word(key) : low_word(key));
    }
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      entries[at.first + i * kSimdWidth] = keyed.items[i];
    }
  }
}

template <typename Keys>
inline void load_all_words(
    device ulong* entries,
    Keys keys,
    const constant KeyWord& word,
    bool has_list,
    Items<uint> items) {
  if (has_list) {
    load_words<kBatchSize>(entries, keys, word, true, items);
  } else {
    load_words<kBatchSize>(entries, keys, word, false, items);
  }
  load_words<1>(entries, keys, word, has_list, items);
}

// Gives each entry one word of its row's key. The entries are sorted by each
// word in turn, from the least significant.
template <typename T>
[[kernel]] void load_sort_keys(
    device ulong* entries [[buffer(0)]],
    const constant uint& count [[buffer(1)]],
    const device T* elements [[buffer(2)]],
    const constant KeyMatrixParams& params [[buffer(3)]],
    const constant KeyWord& word [[buffer(4)]],
    GRID_ARGUMENTS) {
  Items<uint> items = items_of<uint>(GRID);
  items.end = metal::min(items.end, uint(count));
  bool has_list = params.has_list != 0u;
  if (params.rule.infinity != 0u) {
    load_all_words(
        entries, matrix_of<true>(elements, params), word, has_list, items);
  } else {
    load_all_words(
        entries, matrix_of<false>(elements, params), word, has_list, items);
  }
}

template <typename Keys>
inline bool goes_before(Keys keys, uint row, uint other, bool if_tied) {
  for (uint column = 0; column < keys.columns; column++) {
    auto own = key_of(keys, row, column), others = key_of(keys, other, column);
    if (own != others) {
      return own < others;
    }
  }
  return if_tied;
}

/** One lane's share of the entries that go before the one at `index`. */
template <typename Keys>
inline uint
count_before(Keys keys, Entries entries, bool has_list, uint index, uint lane) {
  uint row = row_at(entries.list, index, has_list), count = 0u;
  for (uint i = lane; i < entries.count; i += kSimdWidth) {
    uint own = row_at(entries.list, i, has_list);
    count += goes_before(keys, own, row, i < index) ? 1u : 0u;
  }
  return count;
}

// As sort_by_counting, but it compares whole keys.
template <typename T>
[[kernel]] void sort_few_rows(
    device ulong* sorted [[buffer(0)]],
    const device ulong* list [[buffer(1)]],
    const constant uint& count [[buffer(2)]],
    const device T* elements [[buffer(3)]],
    const constant KeyMatrixParams& params [[buffer(4)]],
    GRID_ARGUMENTS) {
  uint index = GRID.simd_group;
  if (index >= count) {
    return;
  }
  Entries entries = {list, count};
  bool has_list = params.has_list != 0u;
  auto floats = matrix_of<true>(elements, params);
  auto integers = matrix_of<false>(elements, params);
  uint place = metal::simd_sum(
      params.rule.infinity != 0u
          ? count_before(floats, entries, has_list, index, lane)
          : count_before(integers, entries, has_list, index, lane));
  if (lane == 0u) {
    sorted[place] = row_at(list, index, has_list);
  }
}

[[kernel]] void list_sorted_rows(
    device uint* order [[buffer(0)]],
    const device ulong* entries [[buffer(1)]],
    GRID_ARGUMENTS) {
  Items<uint> items = items_of<uint>(GRID);
  for (uint at = items.first; at < items.end; at += kSimdWidth) {
    order[at] = low_word(entries[at]);
  }
}
