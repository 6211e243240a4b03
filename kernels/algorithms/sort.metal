// A stable sort of entries by their keys.
//
// If only the GPU knows `count`, the host plans for the most, and the threads
// past the last entry do no work.

#pragma once

#include "kernels/algorithms/entries.metal"
#include "kernels/block/digits.metal"
#include "kernels/block/grid.metal"

// Sorts a short list in one pass, with a SIMD group for each entry. Its place
// is the number of entries that have a smaller key, or the same key and come
// earlier.
[[kernel]] void sort_by_counting(
    device ulong* sorted [[buffer(0)]],
    const device ulong* entries [[buffer(1)]],
    const constant uint& count [[buffer(2)]],
    GRID_ARGUMENTS) {
  uint index = GRID.simd_group;
  if (index >= count) {
    return;
  }
  ulong order = from_words(index, high_word(entries[index]));
  uint place = 0u;
  for (uint i = lane; i < count; i += kSimdWidth) {
    place += from_words(i, high_word(entries[i])) < order ? 1u : 0u;
  }
  place = metal::simd_sum(place);
  if (lane == 0u) {
    sorted[place] = entries[index];
  }
}

// Longer lists get a radix sort, with a *round* of three passes for each digit,
// from the lowest. A threadgroup takes a tile of entries. Each round moves the
// entries from one list to the other, unless all have the same digit. The lists
// have room for whole tiles, and the first pass pads them with dropped entries.
//
// `counts` begins with the schedule of rounds. Then it has a row for each value
// of the digit, with a count for each tile and then their total. One more row
// has the bits in which each tile's keys differ from the first key.

// A schedule has a byte of these flags for each round. One round only copies,
// if the entries would otherwise end in the wrong list.
enum : uint { kSorts = 1, kCopies = 2, kFromSecondList = 4 };

inline uint schedule_for(uint differences, uint rounds) {
  uint skipped = 0u;
  for (uint round = 0; round < rounds; round++) {
    skipped += uint(digit_of(differences, round * kDigitBits) == 0u);
  }
  uint schedule = 0u, list = 0u;
  for (uint round = 0; round < rounds; round++) {
    uint flags = kSorts;
    if (digit_of(differences, round * kDigitBits) == 0u) {
      flags = skipped % 2u != 0u ? uint(kCopies) : 0u;
      skipped = 0u;
    }
    schedule |= (flags | list) << 8u * round;
    list ^= flags != 0u ? uint(kFromSecondList) : 0u;
  }
  return schedule;
}

inline bool has_flag(uint schedule, uint round, uint flag) {
  return (schedule & flag << 8u * round) != 0u;
}

inline uint tiles_of(uint count) {
  return (count + kSortTileSize - 1u) / kSortTileSize;
}

inline uint row_of_counts(uint row, uint count) {
  return 1u + row * (tiles_of(count) + 1u);
}

inline TileWords load_keys(const device ulong* list, uint first) {
  TileWords keys;
  SCATTER64_UNROLL
  for (uint i = 0; i < kKeysPerThread; i++) {
    keys.items[i] = high_word(list[first + i * kSimdWidth]);
  }
  return keys;
}

/** The bits in which any of the SIMD group's keys differs from `other`. */
inline uint differing_bits(TileWords keys, uint first, uint count, uint other) {
  uint bits = 0u;
  SCATTER64_UNROLL
  for (uint i = 0; i < kKeysPerThread; i++) {
    bits |= first + i * kSimdWidth < count ? keys.items[i] ^ other : 0u;
  }
  return metal::simd_or(bits);
}

// The arguments that the kernels for a tile end with.
// clang-format off
#define TILE_ARGUMENTS                                  \
  const constant uint& count [[buffer(3)]],             \
  const constant RoundParams& params [[buffer(4)]],     \
  uint3 group [[threadgroup_position_in_grid]],         \
  uint thread_index [[thread_index_in_threadgroup]]
// clang-format on

[[kernel, max_total_threads_per_threadgroup(kDigitValues)]] void count_digits(
    device uint* counts [[buffer(0)]],
    device ulong* first_list [[buffer(1)]],
    const device ulong* second_list [[buffer(2)]],
    TILE_ARGUMENTS) {
  // A digit has several tallies, so that few lanes meet at one. The odd stride
  // puts them in different banks of memory.
  enum : uint { kReplicas = 4, kStride = kDigitValues + 1u };
  threadgroup metal::atomic_uint tallies[kReplicas * kStride];
  threadgroup metal::atomic_uint* differences = tallies + kDigitValues;
  uint round = params.round, shift = round * kDigitBits;
  // The schedule comes from the first round's counts.
  uint schedule = round == 0u ? uint(kSorts) : uint(counts[0]);
  uint top = group.x * kSortTileSize;
  if (top >= count || !has_flag(schedule, round, kSorts)) {
    return;
  }
  clear_words<kReplicas * kDigitValues>(tallies, thread_index);
  store_word(tallies + kReplicas * kDigitValues + thread_index % kReplicas, 0u);
  group_barrier();

  uint first = top + first_in_tile(thread_index);
  if (round == 0u && top + kSortTileSize > count) {
    for (uint i = 0; i < kKeysPerThread; i++) {
      if (first + i * kSimdWidth >= count) {
        first_list[first + i * kSimdWidth] = from_words(0u, kNoKey);
      }
    }
  }
  TileWords keys = load_keys(
      has_flag(schedule, round, kFromSecondList) ? second_list : first_list,
      first);
  if (round == 0u) {
    uint bits = differing_bits(keys, first, count, high_word(first_list[0]));
    if (thread_index % kSimdWidth == 0u) {
      OrWords::fetch(differences, bits);
    }
  }
  SCATTER64_UNROLL
  for (uint i = 0; i < kKeysPerThread; i++) {
    uint digit = digit_of(keys.items[i], shift);
    AddWords::fetch(tallies + (thread_index % kReplicas * kStride + digit), 1u);
  }
  group_barrier();

  uint total = 0u;
  SCATTER64_UNROLL
  for (uint i = 0; i < kReplicas; i++) {
    total += load_word(tallies + (i * kStride + thread_index));
  }
  counts[row_of_counts(thread_index, count) + group.x] = total;
  if (thread_index == 0u) {
    counts[row_of_counts(kDigitValues, count) + group.x] =
        load_word(differences);
  }
}

// Replaces each count by the sum of that digit's counts in earlier tiles. A
// SIMD group takes one row, or 32 short ones. In the first round one more takes
// the row of differences, and makes the schedule.
[[kernel]] void sum_digit_counts(
    device uint* counts [[buffer(0)]],
    const constant uint& count [[buffer(1)]],
    const constant RoundParams& params [[buffer(2)]],
    GRID_ARGUMENTS) {
  Grid grid = GRID;
  if (is_idle(grid) ||
      (params.round != 0u && !has_flag(counts[0], params.round, kSorts))) {
    return;
  }
  bool are_short = params.has_few_tiles != 0u;
  uint digit = are_short ? grid.simd_group * kSimdWidth : grid.simd_group;
  uint row = row_of_counts(digit, count);
  if (digit < kDigitValues && are_short) {
    return sum_few_before_each(
        counts, row_of_counts(digit + lane, count), tiles_of(count));
  } else if (digit < kDigitValues) {
    sum_before_each(counts, row, tiles_of(count), lane);
    return;
  }
  uint differences = 0u;
  for (uint tile = lane; tile < tiles_of(count); tile += kSimdWidth) {
    differences |= counts[row + tile];
  }
  differences = metal::simd_or(differences);
  if (lane == 0u) {
    counts[0] = schedule_for(differences, params.rounds);
  }
}

inline void
copy_entries(device ulong* to, const device ulong* from, uint first) {
  Batch<ulong, kKeysPerThread> entries;
  SCATTER64_UNROLL
  for (uint i = 0; i < kKeysPerThread; i++) {
    entries.items[i] = from[first + i * kSimdWidth];
  }
  SCATTER64_UNROLL
  for (uint i = 0; i < kKeysPerThread; i++) {
    to[first + i * kSimdWidth] = entries.items[i];
  }
}

// Sorts a tile first, so that adjacent threads then write to adjacent places.
[[kernel, max_total_threads_per_threadgroup(kDigitValues)]] void move_entries(
    const device uint* counts [[buffer(0)]],
    device ulong* first_list [[buffer(1)]],
    device ulong* second_list [[buffer(2)]],
    TILE_ARGUMENTS) {
  // The table of ranks, and then the sorted tile.
  threadgroup ulong tile[kRankTableWords / 2u];
  // For each digit, from its place in the tile to its place in the list.
  threadgroup uint distances[kDigitValues];
  threadgroup metal::atomic_uint sums[2u * kSortSimdGroups];
  uint round = params.round, shift = round * kDigitBits;
  uint schedule = counts[0];
  uint top = group.x * kSortTileSize;
  if (top >= count) {
    return;
  }
  bool swapped = has_flag(schedule, round, kFromSecondList);
  const device ulong* from = swapped ? second_list : first_list;
  device ulong* to = swapped ? first_list : second_list;
  uint first = top + first_in_tile(thread_index);
  if (!has_flag(schedule, round, kSorts)) {
    if (has_flag(schedule, round, kCopies)) {
      copy_entries(to, from, first);
    }
    return;
  }

  uint row = row_of_counts(thread_index, count);
  distances[thread_index] =
      counts[row + group.x] +
      sum_over_earlier_threads<kSortSimdGroups>(
          counts[row + tiles_of(count)], sums + kSortSimdGroups, thread_index);
  TileOrder order = order_by_digit(
      load_keys(from, first),
      shift,
      reinterpret_cast<threadgroup metal::atomic_uint*>(tile),
      sums,
      thread_index);
  distances[thread_index] -= order.start;
  group_barrier();
  SCATTER64_UNROLL
  for (uint i = 0; i < kKeysPerThread; i++) {
    tile[order.places.items[i]] = from[first + i * kSimdWidth];
  }
  group_barrier();

  SCATTER64_UNROLL
  for (uint i = 0; i < kSortTileSize; i += kDigitValues) {
    ulong entry = tile[i + thread_index];
    to[i + thread_index + distances[digit_of(high_word(entry), shift)]] = entry;
  }
}
