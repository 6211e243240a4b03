// Makes valid offsets of any integers, by a scan. Each is first clamped to the
// range of int32 that is not negative. A threadgroup takes a tile of them.

#pragma once

#include "kernels/block/grid.metal"
#include "kernels/block/lanes.metal"
#include "kernels/core/monoids.metal"
#include "kernels/segments/params.h"

enum : uint { kMostOffset = 0x7fffffffu };

// For a user's offsets, each of which becomes the greatest so far.
struct RunningMaximum {
  static uint join(uint a, uint b) {
    return metal::max(a, b);
  }

  static uint join_lanes(uint own) {
    return metal::simd_max(own);
  }
};

// For counts. It stops at kMostOffset, which keeps it associative.
struct RunningSum {
  static uint join(uint a, uint b) {
    return metal::min(a + b, uint(kMostOffset));
  }

  static uint join_lanes(uint own) {
    uint high = metal::simd_sum(own >> 16);
    uint low = metal::simd_sum(own & 0xffffu);
    return join(metal::min(high, 0x8000u) << 16, low);
  }
};

struct Integers {
  const device uchar* data;
  uint bytes;
  bool is_signed;
};

inline uint clamped(Integers integers, uint at) {
  uint low, high;
  if (integers.bytes == 8u) {
    ulong bits = reinterpret_cast<const device ulong*>(integers.data)[at];
    low = low_word(bits), high = high_word(bits);
  } else {
    low = reinterpret_cast<const device uint*>(integers.data)[at];
    high = low & 0x80000000u;
  }
  uint most = kMostOffset;
  uint value = high != 0u ? most : metal::min(low, most);
  return integers.is_signed && high > most ? 0u : value;
}

template <typename Scan>
inline uint total_of(Integers integers, uint first, uint end, uint stride) {
  uint total = 0u;
  for (uint at = first; at < end; at += stride) {
    total = Scan::join(total, clamped(integers, at));
  }
  return total;
}

// A SIMD group takes one tile.
template <typename Scan>
[[kernel]] void total_offset_tiles(
    device uint* totals [[buffer(0)]],
    const device uchar* data [[buffer(1)]],
    const constant OffsetParams& params [[buffer(2)]],
    GRID_ARGUMENTS) {
  Grid grid = GRID;
  if (is_idle(grid)) {
    return;
  }
  Integers given = {data, params.element_bytes, params.is_signed != 0u};
  uint item = grid.simd_group / params.tiles, start = item * params.length;
  uint top = (grid.simd_group - item * params.tiles) * kOffsetTileSize;
  uint end = metal::min(top + kOffsetTileSize, params.length);
  uint total = Scan::join_lanes(
      total_of<Scan>(given, start + top + lane, start + end, kSimdWidth));
  if (lane == 0u) {
    totals[grid.simd_group] = total;
  }
}

// A tile joins the last `params.joined_totals` of the totals before it. If that
// is 0 there are no totals, and it reads all the integers before it.
template <typename Scan>
[[kernel, max_total_threads_per_threadgroup(kOffsetThreads)]] void scan_offsets(
    device uint* result [[buffer(0)]],
    const device uchar* data [[buffer(1)]],
    const constant OffsetParams& params [[buffer(2)]],
    const device uchar* totals [[buffer(3)]],
    uint3 group [[threadgroup_position_in_grid]],
    uint thread_index [[thread_index_in_threadgroup]]) {
  enum : uint { kGroups = kOffsetThreads / kSimdWidth };
  // For each SIMD group, its own total, and its share of the earlier tiles'.
  threadgroup uint own[kGroups];
  threadgroup uint earlier[kGroups];
  uint lane = thread_index % kSimdWidth, simd_group = thread_index / kSimdWidth;
  Integers given = {data, params.element_bytes, params.is_signed != 0u};
  Integers tiles = {totals, 4u, false};
  uint item = group.x / params.tiles, start = item * params.length;
  uint tile = group.x - item * params.tiles;
  uint top = start + tile * kOffsetTileSize;
  uint first_total = group.x - metal::min(tile, uint(params.joined_totals));
  uint before = Scan::join_lanes(
      params.joined_totals != 0u
          ? total_of<Scan>(
                tiles, first_total + thread_index, group.x, kOffsetThreads)
          : total_of<Scan>(given, start + thread_index, top, kOffsetThreads));

  uint steps = kOffsetTileSize / kOffsetThreads;
  uint first = top + thread_index * steps;
  uint end = metal::min(first + steps, start + params.length);
  uint total = total_of<Scan>(given, first, end, 1u);
  for (uint distance = 1u; distance < kSimdWidth; distance *= 2u) {
    uint lower = shuffle_up(total, distance);
    total = Scan::join(total, lane >= distance ? lower : 0u);
  }
  if (lane == kSimdWidth - 1u) {
    own[simd_group] = total;
    earlier[simd_group] = before;
  }
  group_barrier();
  before = Scan::join_lanes(
      Scan::join(
          lane < kGroups ? earlier[lane % kGroups] : 0u,
          lane < simd_group ? own[lane % kGroups] : 0u));
  total = shuffle_up(total, 1u);
  total = Scan::join(before, lane > 0u ? total : 0u);

  uint zeros = (item + 1u) * params.leading_zeros;
  if (first == start && params.leading_zeros != 0u) {
    result[start + item] = 0u;
  }
  for (uint at = first; at < end; at++) {
    result[zeros + at] = total = Scan::join(total, clamped(given, at));
  }
}
