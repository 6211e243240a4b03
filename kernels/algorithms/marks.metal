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
    uint first = tile * params.tile_size;
    uint word = item * params.words + first / kSimdWidth;
    uint count = 0u;
    for (uint i = lane; i < params.tile_size; i += kSimdWidth, word++) {
      uint bits = ballot(
          first + i < params.length &&
          Test::holds(arrays, item * params.length + first + i));
      count += metal::popcount(bits);
      if (lane == 0u) {
        store_element(arrays.target, word, 4u, bits);
      }
    }
    if (lane == 0u) {
      store_element(
          arrays.target,
          item * params.words + params.bit_words + tile,
          4u,
          count);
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
// place is the number of marks before it. A *sink* is any type with that
// function, and decides what is stored. Each item of a batch has its own list
// in the target, which begins at word `list`. This pads the list's unused
// places. The marks are the lookup buffer.
template <typename Sink>
struct List {
  static void apply(Arrays arrays, uint simd_group, uint lane) {
    const constant MarkParams& params = arrays.operation->marks;
    const device uint* marks =
        reinterpret_cast<const device uint*>(arrays.lookup);
    uint item = simd_group / params.listers;
    uint tile = simd_group % params.listers;
    uint counts = item * params.words + params.bit_words;
    uint list = item * params.list_size;

    uint total = marks[counts + params.tile_count];
    for (uint place = total + tile * kSimdWidth + lane;
         place < params.list_size;
         place += params.listers * kSimdWidth) {
      store_element(arrays.target, list + place, 4u, params.padding);
    }
    if (tile >= params.tile_count) {
      return;
    }
    uint before = marks[counts + tile], end = marks[counts + tile + 1u];
    for (uint position = tile * params.tile_size + lane; before < end;
         position += kSimdWidth) {
      uint bits = marks[item * params.words + position / kSimdWidth];
      if (has_lane(bits, lane)) {
        Sink::put(
            arrays,
            list,
            before + metal::popcount(low_bits(bits, lane)),
            position);
      }
      before += metal::popcount(bits);
    }
  }
};

// A sink that lists the positions, as many as there is room for.
struct Positions {
  static void put(Arrays arrays, uint list, uint place, uint position) {
    if (place < arrays.operation->marks.list_size) {
      store_element(arrays.target, list + place, 4u, position);
    }
  }
};
