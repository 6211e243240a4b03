// Makes a user's offsets safe: each becomes the greatest so far, within the
// range of int32 and not negative. A threadgroup takes a tile of them.

#pragma once

#include "kernels/block/grid.metal"
#include "kernels/block/lanes.metal"
#include "kernels/core/monoids.metal"
#include "kernels/segments/params.h"

struct RawOffsets {
  const device uchar* data;
  uint bytes;
  bool is_signed;
};

inline uint clamped_offset(RawOffsets offsets, uint at) {
  uint low, high;
  if (offsets.bytes == 8u) {
    ulong bits = reinterpret_cast<const device ulong*>(offsets.data)[at];
    low = low_word(bits), high = high_word(bits);
  } else {
    low = reinterpret_cast<const device uint*>(offsets.data)[at];
    high = low & 0x80000000u;
  }
  uint most = 0x7fffffffu;
  uint value = high != 0u ? most : metal::min(low, most);
  return offsets.is_signed && high > most ? 0u : value;
}

inline uint
greatest_offset(RawOffsets offsets, uint first, uint end, uint stride) {
  uint most = 0u;
  for (uint at = first; at < end; at += stride) {
    most = metal::max(most, clamped_offset(offsets, at));
  }
  return most;
}

// A SIMD group takes one tile.
[[kernel]] void find_tile_maxima(
    device uint* maxima [[buffer(0)]],
    const device uchar* data [[buffer(1)]],
    const constant OffsetParams& params [[buffer(2)]],
    GRID_ARGUMENTS) {
  Grid grid = GRID;
  if (is_idle(grid)) {
    return;
  }
  RawOffsets offsets = {data, params.element_bytes, params.is_signed != 0u};
  uint item = grid.simd_group / params.tiles, start = item * params.length;
  uint top = (grid.simd_group - item * params.tiles) * kOffsetTileSize;
  uint end = metal::min(top + kOffsetTileSize, params.length);
  uint most = metal::simd_max(
      greatest_offset(offsets, start + top + lane, start + end, kSimdWidth));
  if (lane == 0u) {
    maxima[grid.simd_group] = most;
  }
}

// With no `maxima` of the tiles, a tile reads all the offsets before it.
[[kernel, max_total_threads_per_threadgroup(kOffsetThreads)]] void
clean_offsets(
    device uint* result [[buffer(0)]],
    const device uchar* data [[buffer(1)]],
    const constant OffsetParams& params [[buffer(2)]],
    const device uchar* maxima [[buffer(3)]],
    const constant uint& has_maxima [[buffer(4)]],
    uint3 group [[threadgroup_position_in_grid]],
    uint thread_index [[thread_index_in_threadgroup]]) {
  enum : uint { kGroups = kOffsetThreads / kSimdWidth };
  // For each SIMD group, its own greatest, and the greatest before the tile.
  threadgroup uint own[kGroups];
  threadgroup uint earlier[kGroups];
  uint lane = thread_index % kSimdWidth, simd_group = thread_index / kSimdWidth;
  RawOffsets offsets = {data, params.element_bytes, params.is_signed != 0u};
  RawOffsets tiles = {maxima, 4u, false};
  uint item = group.x / params.tiles, start = item * params.length;
  uint top = start + (group.x - item * params.tiles) * kOffsetTileSize;
  uint before = has_maxima != 0u
      ? greatest_offset(
            tiles, item * params.tiles + thread_index, group.x, kOffsetThreads)
      : greatest_offset(offsets, start + thread_index, top, kOffsetThreads);
  before = metal::simd_max(before);

  uint steps = kOffsetTileSize / kOffsetThreads;
  uint first = top + thread_index * steps;
  uint end = metal::min(first + steps, start + params.length);
  uint most = greatest_offset(offsets, first, end, 1u);
  for (uint distance = 1u; distance < kSimdWidth; distance *= 2u) {
    most = metal::max(most, shuffle_up(most, distance));
  }
  if (lane == kSimdWidth - 1u) {
    own[simd_group] = most;
    earlier[simd_group] = before;
  }
  group_barrier();
  before = metal::simd_max(
      metal::max(
          earlier[lane % kGroups],
          lane < simd_group ? own[lane % kGroups] : 0u));
  most = shuffle_up(most, 1u);
  most = metal::max(before, lane > 0u ? most : 0u);
  for (uint at = first; at < end; at++) {
    result[at] = most = metal::max(most, clamped_offset(offsets, at));
  }
}
