// A stable sort of entries by their keys.
//
// If only the GPU knows `count`, the host plans for the most, and the threads
// past the last entry do no work.

#pragma once

#include "kernels/algorithms/entries.metal"
#include "kernels/algorithms/params.h"
#include "kernels/block/digits.metal"
#include "kernels/block/grid.metal"
#include "kernels/block/scan.metal"

// Sorts a short list in one pass. The place of an entry is the number that have
// a smaller key, or the same key and come earlier.
[[kernel]] void sort_by_counting(
    device ulong* sorted [[buffer(0)]],
    const device ulong* entries [[buffer(1)]],
    const constant uint& count [[buffer(2)]],
    GRID_ARGUMENTS) {
  uint index = items_of<uint>(GRID).first;
  if (index < count) {
    ulong order = from_words(index, high_word(entries[index]));
    uint place = 0u;
    for (uint i = 0; i < count; i++) {
      place += from_words(i, high_word(entries[i])) < order ? 1u : 0u;
    }
    sorted[place] = entries[index];
  }
}

// Longer lists get a radix sort, in three passes for each digit. A SIMD group
// takes a tile of entries. `counts` has 32 counts for each tile, and then the
// 32 totals. Dropped entries are not counted.

inline uint digit_of(ulong entry, const constant DigitParams& params) {
  return (high_word(entry) >> params.shift) % kSimdWidth;
}

inline uint tiles_of(uint count, const constant DigitParams& params) {
  return (count + params.tile_size - 1u) / params.tile_size;
}

[[kernel]] void count_digits(
    device uint* counts [[buffer(0)]],
    const device ulong* entries [[buffer(1)]],
    const constant uint& count [[buffer(2)]],
    const constant DigitParams& params [[buffer(3)]],
    GRID_ARGUMENTS) {
  Grid grid = GRID;
  if (is_idle(grid)) {
    return;
  }
  uint first = grid.simd_group * params.tile_size;
  Entries tile = {entries, metal::min(first + params.tile_size, count)};
  uint tally = 0u;
  for (; first < tile.count; first += kSimdWidth) {
    ulong entry = entry_at(tile, first + lane);
    tally += compare_digits(
                 digit_of(entry, params), high_word(entry) != kNoKey, lane)
                 .tally;
  }
  counts[grid.simd_group * kSimdWidth + lane] = tally;
}

// Replaces each count by the sum of that digit's counts in earlier tiles. A
// SIMD group takes one digit.
[[kernel]] void sum_digit_counts(
    device uint* counts [[buffer(0)]],
    const constant uint& count [[buffer(1)]],
    const constant DigitParams& params [[buffer(2)]],
    GRID_ARGUMENTS) {
  Grid grid = GRID;
  if (!is_idle(grid)) {
    sum_before_each(
        counts + grid.simd_group, kSimdWidth, tiles_of(count, params), lane);
  }
}

// Invariant: `next` is where the tile's next entry with the lane's digit goes,
// after all smaller digits and all earlier entries with that one. Dropped
// entries are not moved; the places left over at the end are filled with them.
[[kernel]] void move_entries(
    device ulong* sorted [[buffer(0)]],
    const device ulong* entries [[buffer(1)]],
    const constant uint& count [[buffer(2)]],
    const constant DigitParams& params [[buffer(3)]],
    const device uint* counts [[buffer(4)]],
    GRID_ARGUMENTS) {
  Grid grid = GRID;
  uint first = grid.simd_group * params.tile_size;
  if (first >= count) {
    return;
  }
  Entries tile = {entries, metal::min(first + params.tile_size, count)};
  uint total = counts[tiles_of(count, params) * kSimdWidth + lane];
  uint kept = metal::simd_sum(total);
  uint next = metal::simd_prefix_inclusive_sum(total) - total +
      counts[grid.simd_group * kSimdWidth + lane];
  for (; first < tile.count; first += kSimdWidth) {
    uint index = first + lane;
    ulong entry = entry_at(tile, index);
    uint digit = digit_of(entry, params);
    bool is_kept = high_word(entry) != kNoKey;
    DigitCounts own = compare_digits(digit, is_kept, lane);
    uint place = metal::simd_shuffle(next, ushort(digit)) + own.ahead;
    next += own.tally;
    if (is_kept) {
      sorted[place] = entry;
    }
    if (index >= kept && index < tile.count) {
      sorted[index] = from_words(0u, kNoKey);
    }
  }
}
