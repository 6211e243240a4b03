// How a thread finds its work. No array has more than 2^32 elements, so a
// thread keeps 32-bit offsets, and leaves the pointers in uniform registers.

#pragma once

#include "kernels/block/grid.metal"
#include "kernels/core/elements.metal"
#include "kernels/segments/params.h"

typedef const constant SegmentLayout& Layout;

struct Worker {
  bool exists;
  uint item;
  uint unit;
  // Its place among the threads of that unit.
  uint rank;
};

inline uint quotient(uint number, const constant Divisor& by) {
  return uint(ulong(2u * number) * by.multiplier >> 32) >> by.shift;
}

inline Worker worker_of(const constant UnitParams& params, Grid grid) {
  uint index = grid.simd_group * kSimdWidth + grid.lane;
  uint own = quotient(index, params.by_threads), unit = params.first + own;
  uint item = quotient(unit, params.by_units);
  Worker worker = {
      index < uint(grid.params->items),
      item,
      unit - item * params.by_units.divisor,
      index - own * params.by_threads.divisor};
  return worker;
}

inline bool has(Layout layout, SegmentInput input) {
  return layout.element_bytes[input] != 0u;
}

/** Where the worker's item begins in that array. */
inline uint start_of(Worker worker, Layout layout, SegmentInput input) {
  return worker.item * uint(layout.item_strides[input]);
}

/** An id past 32 bits stays out of range. */
inline uint wide_id(const device uchar* ids, uint at) {
  uint2 words = as_type<uint2>(reinterpret_cast<const device ulong*>(ids)[at]);
  return words.y == 0u ? words.x : ~0u;
}

/** Those of one item. */
struct SegmentOffsets {
  const device uint* all;
  uint start;
};

inline uint offset_of(uint segment, SegmentOffsets offsets) {
  return offsets.all[offsets.start + segment];
}

/** The first segment from `low` on that ends after `place`, or else `high`. */
inline uint
first_to_end_after(uint place, SegmentOffsets offsets, uint low, uint high) {
  while (low < high) {
    uint middle = (low + high) / 2u;
    bool ends_later = offset_of(middle + 1u, offsets) > place;
    low = ends_later ? low : middle + 1u;
    high = ends_later ? middle : high;
  }
  return low;
}
