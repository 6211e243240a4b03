// Makes and reads the marks that mlx_scatter64/backend/common/marks.h
// describes. A SIMD group takes one tile, and a word of its bits is a ballot.
//
// Each action here is collective. The marks of a batch lie side by side.

#pragma once

#include "kernels/core/elements.metal"
#include "kernels/core/lanes.metal"
#include "kernels/core/site.metal"

// Marks the elements for which Test::holds(arrays, element) is true. The marks
// are the target.
template <typename Test>
struct Mark {
  static void apply(Arrays arrays, uint simd_group, uint lane) {
    const constant MarkParams& params = arrays.operation->marks;
    uint item = simd_group / params.tile_count;
    uint tile = simd_group % params.tile_count;
    device uint* marks =
        reinterpret_cast<device uint*>(arrays.target) + item * params.words;
    uint count = 0u;
    for (uint i = lane; i < params.tile_size; i += kSimdWidth) {
      uint position = tile * params.tile_size + i;
      uint bits = ballot(
          position < params.length &&
          Test::holds(arrays, item * params.length + position));
      count += metal::popcount(bits);
      if (lane == 0u) {
        marks[position / kSimdWidth] = bits;
      }
    }
    if (lane == 0u) {
      marks[params.bit_words + tile] = count;
    }
  }
};

// Turns the count of each tile into that of the tiles before it. The scratch
// buffer gets the total of each item.
struct SumMarks {
  static void apply(Arrays arrays, uint item, uint lane) {
    const constant MarkParams& params = arrays.operation->marks;
    device uint* counts = reinterpret_cast<device uint*>(arrays.target) +
        item * params.words + params.bit_words;
    uint total = sum_before_each(counts, 1u, params.tile_count, lane);
    if (lane == 0u) {
      store_element(arrays.scratch, item, 4u, total);
    }
  }
};

// Calls Sink::put(arrays, list, place, position) for each marked element, whose
// place is the number of marks before it. `list` is its item's share of the
// target, whose unused places are padded. The marks are the lookup buffer.
template <typename Sink>
struct List {
  static void apply(Arrays arrays, uint simd_group, uint lane) {
    const constant MarkParams& params = arrays.operation->marks;
    uint item = simd_group / params.listers;
    uint tile = simd_group % params.listers;
    const device uint* marks =
        reinterpret_cast<const device uint*>(arrays.lookup) +
        item * params.words;
    const device uint* counts = marks + params.bit_words;
    device uint* list =
        reinterpret_cast<device uint*>(arrays.target) + item * params.list_size;

    for (uint place = counts[params.tile_count] + tile * kSimdWidth + lane;
         place < params.list_size;
         place += params.listers * kSimdWidth) {
      list[place] = params.padding;
    }
    if (tile >= params.tile_count) {
      return;
    }
    uint word = tile * (params.tile_size / kSimdWidth);
    for (uint before = counts[tile], end = counts[tile + 1u]; before < end;
         word++) {
      uint bits = marks[word];
      if (has_lane(bits, lane)) {
        uint place = before + metal::popcount(low_bits(bits, lane));
        Sink::put(arrays, list, place, word * kSimdWidth + lane);
      }
      before += metal::popcount(bits);
    }
  }
};
