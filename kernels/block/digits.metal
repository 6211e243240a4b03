// Finds the order of one tile of keys by one digit. The threadgroup has a
// thread for each value of the digit.
//
// The code here avoids branches, as Mesa moves many registers around each.

#pragma once

#include "kernels/algorithms/params.h"
#include "kernels/block/scan.metal"
#include "kernels/core/batch.metal"
#include "kernels/core/monoids.metal"

enum : uint {
  kSortSimdGroups = kDigitValues / kSimdWidth,
  kKeysPerThread = kSortTileSize / kDigitValues,
};

/** One for each of a thread's keys, which are 32 apart in the tile. */
typedef Batch<uint, kKeysPerThread> TileWords;

inline uint first_in_tile(uint thread_index) {
  uint lane = thread_index % kSimdWidth;
  return (thread_index - lane) * kKeysPerThread + lane;
}

inline uint digit_of(uint key, uint shift) {
  return (key >> shift) % kDigitValues;
}

/** Every thread must call it, to zero that many words. */
template <uint Words>
inline void clear_words(
    threadgroup metal::atomic_uint* words,
    uint thread_index) {
  SCATTER64_UNROLL
  for (uint i = 0; i < Words / 4u; i += kDigitValues) {
    reinterpret_cast<threadgroup packed_uint4*>(words)[i + thread_index] =
        uint4(0u);
  }
}

inline void simd_barrier() {
  metal::simdgroup_barrier(metal::mem_flags::mem_threadgroup);
}

// The table of ranks has a count for each SIMD group and digit, and then a mask
// of lanes for each. Last comes a spare word for each thread, which it uses in
// place of a mask when it needs none. That saves a branch.
enum : uint {
  kMasks = kSortSimdGroups * kDigitValues,
  kSpareWords = 2u * kMasks,
  kRankTableWords = kSpareWords + kDigitValues,
};

// Returns how many earlier keys of the SIMD group have the same `cell`, which
// is the place of their digit's count. Every lane must call it.
//
// Invariant: between calls, a count is the number of its keys so far, and every
// mask is 0. During one, a mask gathers the lanes that have its digit.
inline uint rank_in_simd_group(
    threadgroup metal::atomic_uint* table,
    uint cell,
    uint thread_index) {
  uint lane = thread_index % kSimdWidth;
  // Lanes that update one word take turns, and digits are often far from
  // random. So those with the first lane's digit find one another by a ballot
  // instead.
  bool matches_first = cell == broadcast_lane(cell, 0u);
  uint first_peers = ballot(matches_first);
  threadgroup metal::atomic_uint* count = table + cell;
  threadgroup metal::atomic_uint* mask =
      table + kMasks + (matches_first ? kMasks + thread_index : cell);
  OrWords::fetch(mask, 1u << lane);
  simd_barrier();
  uint peers = load_word(mask);
  peers = matches_first ? first_peers : peers;
  uint before = load_word(count);
  simd_barrier();
  store_word(count, before + metal::popcount(peers));
  store_word(mask, 0u);
  simd_barrier();
  return before + metal::popcount(low_bits(peers, lane));
}

struct TileOrder {
  // Where each key goes in a stable sort.
  TileWords places;
  // Where the keys begin whose digit is this thread's number.
  uint start;
};

/** Every thread must call it. `sums` has a word for each SIMD group. */
inline TileOrder order_by_digit(
    TileWords keys,
    uint shift,
    threadgroup metal::atomic_uint* table,
    threadgroup metal::atomic_uint* sums,
    uint thread_index) {
  clear_words<kSpareWords>(table, thread_index);
  store_word(table + kSpareWords + thread_index, 0u);
  group_barrier();

  TileWords cells;
  TileOrder order;
  SCATTER64_UNROLL
  for (uint i = 0; i < kKeysPerThread; i++) {
    cells.items[i] = thread_index / kSimdWidth * kDigitValues +
        digit_of(keys.items[i], shift);
    order.places.items[i] =
        rank_in_simd_group(table, cells.items[i], thread_index);
  }
  group_barrier();

  // Each count becomes the place of the first key that it counted.
  Batch<uint, kSortSimdGroups> earlier;
  uint total = 0u;
  SCATTER64_UNROLL
  for (uint i = 0; i < kSortSimdGroups; i++) {
    earlier.items[i] = total;
    total += load_word(table + (i * kDigitValues + thread_index));
  }
  order.start =
      sum_over_earlier_threads<kSortSimdGroups>(total, sums, thread_index);
  SCATTER64_UNROLL
  for (uint i = 0; i < kSortSimdGroups; i++) {
    store_word(
        table + (i * kDigitValues + thread_index),
        order.start + earlier.items[i]);
  }
  group_barrier();

  SCATTER64_UNROLL
  for (uint i = 0; i < kKeysPerThread; i++) {
    order.places.items[i] += load_word(table + cells.items[i]);
  }
  return order;
}
