// Looks up a few queries in many keys. The table of algorithms/key_table.metal
// holds the queries, and every key searches it.
//
// Each entry has a word of scratch, its *match*. A row of the keys that finds
// the entry offers the bitwise complement of its own number to that word.
//
// Invariant: a match starts as 0, and only grows. So its complement ends as the
// first row that found the entry, or as -1 if none did.

#pragma once

#include "kernels/algorithms/key_table.metal"

// A search returns the number of the entry after the one that it found. So the
// match of entry n is kept at place n + 1, wrapping around.
template <typename Keys>
inline void match(
    const device uint* table,
    const device uchar* queries,
    KeyParams params,
    uint seed,
    const device uchar* keys,
    device metal::atomic_uint* matches,
    uint row) {
  Found found = find<Keys, false>(
      table, queries, params, seed, Keys::at(params, keys, row));
  if (found.row != kNoRow && ~row > load_word(matches + found.next)) {
    metal::atomic_fetch_max_explicit(matches + found.next, ~row, RELAXED);
  }
}

template <typename Keys>
[[kernel]] void match_sample(
    const device uint* table [[buffer(0)]],
    const device uchar* queries [[buffer(1)]],
    const constant KeyTableParams& params [[buffer(2)]],
    const constant uint& seed [[buffer(3)]],
    const device uchar* keys [[buffer(4)]],
    device metal::atomic_uint* matches [[buffer(5)]],
    const constant uint& bits [[buffer(6)]],
    GRID_ARGUMENTS) {
  Items<uint> samples = items_of<uint>(GRID);
  for (uint i = samples.first; i < samples.end; i += kSimdWidth) {
    match<Keys>(
        table, queries, params, seed, keys, matches, sampled_row(i, bits));
  }
}

template <typename Keys>
[[kernel]] void match_keys(
    const device uint* table [[buffer(0)]],
    const device uchar* queries [[buffer(1)]],
    const constant KeyTableParams& params [[buffer(2)]],
    const constant uint& seed [[buffer(3)]],
    const device uchar* keys [[buffer(4)]],
    device metal::atomic_uint* matches [[buffer(5)]],
    GRID_ARGUMENTS) {
  Items<uint> rows = items_of<uint>(GRID);
  for (uint row = rows.first; row < rows.end; row += kSimdWidth) {
    match<Keys>(table, queries, params, seed, keys, matches, row);
  }
}

// Replaces each query's entry by the row that matched it.
[[kernel]] void read_matches(
    device uint* rows [[buffer(0)]],
    const device uint* matches [[buffer(1)]],
    const constant KeyTableParams& params [[buffer(2)]],
    GRID_ARGUMENTS) {
  Items<uint> queries = items_of<uint>(GRID);
  for (uint i = queries.first; i < queries.end; i += kSimdWidth) {
    rows[i] = ~matches[low_bits(rows[i] + 1u, params.bits)];
  }
}
