// Makes and reads the bitmaps that mlx_scatter64/backend/common/bitmap.h
// describes. A SIMD group takes one tile, and a word of its bits is a ballot.
// The bitmaps of a batch lie side by side.

#pragma once

#include "kernels/algorithms/params.h"
#include "kernels/block/grid.metal"
#include "kernels/block/lanes.metal"
#include "kernels/core/elements.metal"

/** Marks the elements for which `holds(test, element)` is true. */
template <typename Test>
inline void mark_tile(
    Test test,
    device uint* bitmaps,
    const constant BitmapParams& params,
    Grid grid) {
  if (is_idle(grid)) {
    return;
  }
  uint item = grid.simd_group / params.tile_count;
  uint tile = grid.simd_group % params.tile_count;
  uint first = tile * params.tile_size;
  uint word = item * params.words + first / kSimdWidth;
  uint count = 0u;
  for (uint i = grid.lane; i < params.tile_size; i += kSimdWidth, word++) {
    uint bits = ballot(
        first + i < params.length &&
        holds(test, item * params.length + first + i));
    count += metal::popcount(bits);
    if (grid.lane == 0u) {
      bitmaps[word] = bits;
    }
  }
  if (grid.lane == 0u) {
    bitmaps[item * params.words + params.bit_words + tile] = count;
  }
}

/**
 * Calls `put(sink, list, place, position)` for each marked element, whose place
 * is the number of marks before it. Each item of a batch has its own list,
 * which begins at `lists[list]`. This pads the unused places of that list.
 */
template <typename Sink>
inline void list_tile(
    Sink sink,
    device uint* lists,
    const device uint* bitmaps,
    const constant BitmapParams& params,
    const constant ListParams& list_params,
    Grid grid) {
  if (is_idle(grid)) {
    return;
  }
  uint item = grid.simd_group / list_params.simd_groups;
  uint tile = grid.simd_group % list_params.simd_groups;
  uint counts = item * params.words + params.bit_words;
  uint list = item * list_params.size;
  uint total = bitmaps[counts + params.tile_count];
  for (uint place = total + tile * kSimdWidth + grid.lane;
       place < list_params.size;
       place += list_params.simd_groups * kSimdWidth) {
    lists[list + place] = list_params.padding;
  }
  if (tile >= params.tile_count) {
    return;
  }
  uint before = bitmaps[counts + tile], end = bitmaps[counts + tile + 1u];
  for (uint position = tile * params.tile_size + grid.lane; before < end;
       position += kSimdWidth) {
    uint bits = bitmaps[item * params.words + position / kSimdWidth];
    if (has_lane(bits, grid.lane)) {
      put(sink,
          list,
          before + metal::popcount(low_bits(bits, grid.lane)),
          position);
    }
    before += metal::popcount(bits);
  }
}
