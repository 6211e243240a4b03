// The kernels of `nonzero`: mark the elements, sum the counts, and list them.

#pragma once

#include "kernels/block/bitmap.metal"
#include "kernels/block/scan.metal"

// An element is nonzero if any of `value_bits` is set.
template <typename T>
struct IsNonzero {
  const device T* elements;
  T value_bits;
};

template <typename T>
inline bool holds(IsNonzero<T> test, uint element) {
  return (test.elements[element] & test.value_bits) != 0u;
}

template <typename T>
[[kernel]] void mark_nonzero(
    device uint* bitmaps [[buffer(0)]],
    const device T* elements [[buffer(1)]],
    const constant ulong& value_bits [[buffer(2)]],
    const constant BitmapParams& params [[buffer(3)]],
    GRID_ARGUMENTS) {
  IsNonzero<T> test = {elements, T(value_bits)};
  mark_tile(test, bitmaps, params, GRID);
}

// Turns the count of each tile into that of the tiles before it. A SIMD group
// takes one item of a batch.
[[kernel]] void sum_tile_counts(
    device uint* bitmaps [[buffer(0)]],
    device uint* totals [[buffer(1)]],
    const constant BitmapParams& params [[buffer(2)]],
    GRID_ARGUMENTS) {
  Grid grid = GRID;
  if (!is_idle(grid)) {
    device uint* counts =
        bitmaps + grid.simd_group * params.words + params.bit_words;
    uint total = sum_before_each(counts, 0u, params.tile_count, lane);
    if (lane == 0u) {
      totals[grid.simd_group] = total;
    }
  }
}

// Lists the coordinates along one axis, as many as there is room for. In a
// vector, those are just the positions.
template <bool IsVector>
struct Coordinates {
  device uint* lists;
  uint size;
  uint stride;
  uint extent;
};

template <bool IsVector>
inline void
put(Coordinates<IsVector> sink, uint list, uint place, uint position) {
  if (place < sink.size) {
    sink.lists[list + place] =
        IsVector ? position : position / sink.stride % sink.extent;
  }
}

template <bool IsVector>
[[kernel]] void list_coordinates(
    device uint* lists [[buffer(0)]],
    const device uint* bitmaps [[buffer(1)]],
    const constant BitmapParams& params [[buffer(2)]],
    const constant ListParams& list [[buffer(3)]],
    const constant uint& stride [[buffer(4)]],
    const constant uint& extent [[buffer(5)]],
    GRID_ARGUMENTS) {
  Coordinates<IsVector> sink = {lists, list.size, stride, extent};
  list_tile(sink, lists, bitmaps, params, list, GRID);
}
