// How a thread finds its work, and its item's arrays.

#pragma once

#include "kernels/block/grid.metal"
#include "kernels/core/elements.metal"
#include "kernels/segments/params.h"

struct Worker {
  const constant SegmentLayout* layout;
  bool exists;
  uint item;
  uint unit;
  // Its place among the threads of that unit.
  uint rank;
};

inline Worker worker_of(
    const constant SegmentLayout& layout,
    const constant UnitParams& params,
    Grid grid) {
  uint index = grid.simd_group * kSimdWidth + grid.lane;
  Worker worker = {&layout, index < uint(grid.params->items), 0u, index, 0u};
  if (params.threads > 1u) {
    worker.unit = index / params.threads;
    worker.rank = index - worker.unit * params.threads;
  }
  worker.unit += params.first;
  if (layout.batch > 1u) {
    worker.item = worker.unit / params.units;
    worker.unit -= worker.item * params.units;
  }
  return worker;
}

inline bool has(Worker worker, SegmentInput input) {
  return worker.layout->element_bytes[input] != 0u;
}

template <typename T>
inline const device T*
own_item(Worker worker, SegmentInput input, const device T* array) {
  return reinterpret_cast<const device T*>(
      reinterpret_cast<const device uchar*>(array) +
      ulong(worker.item) * ulong(worker.layout->item_strides[input]));
}

/** An id past 32 bits stays out of range. With no ids, it is the entry. */
inline uint id_of(uint entry, const device uint* ids, uint bytes) {
  if (bytes == 8u) {
    uint2 words = as_type<uint2>(reinterpret_cast<const device ulong*>(ids)[entry]);
    return words.y == 0u ? words.x : ~0u;
  }
  return bytes == 4u ? ids[entry] : entry;
}

/** The segment that holds `place`, or else the number of segments. */
inline uint
segment_at(uint place, const device uint* offsets, uint segment_count) {
  uint low = 0u, high = segment_count;
  while (low < high) {
    uint middle = (low + high) / 2u;
    bool ends_later = offsets[middle + 1u] > place;
    low = ends_later ? low : middle + 1u;
    high = ends_later ? middle : high;
  }
  return place < offsets[0] ? segment_count : low;
}
