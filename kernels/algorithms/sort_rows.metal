// Sorts the rows of a matrix by their keys, which may be wider than an entry
// has room for. An entry's low word is the number of its row.

#pragma once

#include "kernels/algorithms/entries.metal"
#include "kernels/algorithms/params.h"
#include "kernels/block/grid.metal"
#include "kernels/core/batch.metal"

struct KeyColumns {
  const device uint* words;
  const constant KeyColumnParams* params;
};

/** A word of a row's key, as an ordered key. Word 0 is the most significant. */
inline uint ordered_word(KeyColumns keys, uint row, uint word) {
  // A column of two words has its low one first.
  uint last_in_column = keys.params->column_words - 1u;
  bool has_sign = keys.params->is_signed != 0u && (word & last_in_column) == 0u;
  const device uint* of_row_0 = keys.words + (word ^ last_in_column);
  return of_row_0[size_t(row) * size_t(keys.params->key_words)] ^
      uint(has_sign) << 31;
}

// With no list, the rows are all of them, in order.
inline uint row_at(const device ulong* entries, uint index, bool has_list) {
  return has_list ? low_word(entries[index]) : index;
}

template <uint N>
inline void load_words(
    device ulong* entries,
    KeyColumns keys,
    uint word,
    bool has_list,
    thread Items<uint>& at) {
  for (; at.first + (N - 1u) * kSimdWidth < at.end;
       at.first += N * kSimdWidth) {
    Batch<ulong, N> keyed;
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      uint row = row_at(entries, at.first + i * kSimdWidth, has_list);
      keyed.items[i] = from_words(row, ordered_word(keys, row, word));
    }
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      entries[at.first + i * kSimdWidth] = keyed.items[i];
    }
  }
}

// Gives each entry one word of its row's key. The entries are sorted by each
// word in turn, from the least significant.
[[kernel]] void load_sort_keys(
    device ulong* entries [[buffer(0)]],
    const constant uint& count [[buffer(1)]],
    const device uint* words [[buffer(2)]],
    const constant KeyColumnParams& params [[buffer(3)]],
    const constant uint& has_list [[buffer(4)]],
    const constant uint& word [[buffer(5)]],
    GRID_ARGUMENTS) {
  KeyColumns keys = {words, &params};
  Items<uint> items = items_of<uint>(GRID);
  items.end = metal::min(items.end, uint(count));
  if (has_list != 0u) {
    load_words<kBatchSize>(entries, keys, word, true, items);
  } else {
    load_words<kBatchSize>(entries, keys, word, false, items);
  }
  load_words<1>(entries, keys, word, has_list != 0u, items);
}

inline bool goes_before(KeyColumns keys, uint row, uint other) {
  for (uint word = 0; word < keys.params->key_words; word++) {
    uint own = ordered_word(keys, row, word);
    uint others = ordered_word(keys, other, word);
    if (own != others) {
      return own < others;
    }
  }
  return row < other;
}

// As sort_by_counting, but it compares whole keys.
[[kernel]] void sort_few_rows(
    device ulong* sorted [[buffer(0)]],
    const device ulong* entries [[buffer(1)]],
    const constant uint& count [[buffer(2)]],
    const device uint* words [[buffer(3)]],
    const constant KeyColumnParams& params [[buffer(4)]],
    const constant uint& has_list [[buffer(5)]],
    GRID_ARGUMENTS) {
  uint index = GRID.simd_group;
  if (index >= count) {
    return;
  }
  KeyColumns keys = {words, &params};
  uint row = row_at(entries, index, has_list != 0u), place = 0u;
  for (uint i = lane; i < count; i += kSimdWidth) {
    place +=
        goes_before(keys, row_at(entries, i, has_list != 0u), row) ? 1u : 0u;
  }
  place = metal::simd_sum(place);
  if (lane == 0u) {
    sorted[place] = row;
  }
}
