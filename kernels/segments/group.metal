// Groups entries by their ids, with the sort of algorithms/sort.metal between
// the first two kernels. One sort takes the whole batch. An entry's key counts
// the segments of all earlier items, each with one more for its dropped
// entries.

#pragma once

#include "kernels/algorithms/entries.metal"
#include "kernels/block/lanes.metal"
#include "kernels/segments/units.metal"

[[kernel]] void make_segment_keys(
    device ulong* list [[buffer(0)]],
    device uint* checked_ids [[buffer(1)]],
    const device uint* ids [[buffer(2)]],
    const constant GroupParams& params [[buffer(3)]],
    GRID_ARGUMENTS) {
  uint dropped = params.by_keys.divisor - 1u;
  Items<int> items = items_of<int>(GRID);
  for (uint at = items.first; int(at) < items.end; at += kSimdWidth) {
    // An id of one word is read twice. Its high word is then its sign.
    uint low = ids[at * params.id_words];
    uint high = ids[(at + 1u) * params.id_words - 1u];
    high = params.id_words == 2u ? high : 0u - (high >> 31);
    uint id = high == 0u ? low : low + params.wrap;
    // A negative id is in range if adding the wrap has carried.
    bool is_kept = (high == 0u || (high == ~0u && id < low)) && id < dropped;
    uint segment = is_kept ? id : dropped;
    uint item = quotient(at, params.by_entries);
    checked_ids[at] = segment;
    list[at] = from_words(
        at - item * params.by_entries.divisor,
        item * params.by_keys.divisor + segment);
  }
}

// The first `order_groups` SIMD groups copy the order. In the rest, a thread
// finds one offset.
[[kernel]] void list_segments(
    device uint* offsets [[buffer(0)]],
    device uint* order [[buffer(1)]],
    const device uint* sorted [[buffer(2)]],
    const constant GroupParams& params [[buffer(3)]],
    GRID_ARGUMENTS) {
  Grid grid = GRID;
  if (grid.simd_group < params.order_groups) {
    uint first = grid.simd_group * kSimdWidth * kBatchSize + lane;
    uint entries[kBatchSize];
    SCATTER64_UNROLL
    for (uint i = 0; i < kBatchSize; i++) {
      entries[i] =
          sorted[2u * metal::min(first + i * kSimdWidth, params.entries - 1u)];
    }
    SCATTER64_UNROLL
    for (uint i = 0; i < kBatchSize; i++) {
      if (first + i * kSimdWidth < params.entries) {
        order[first + i * kSimdWidth] = entries[i];
      }
    }
    return;
  }
  uint key = (grid.simd_group - params.order_groups) * kSimdWidth + lane;
  if (key < params.keys) {
    uint first = quotient(key, params.by_keys) * params.by_entries.divisor;
    uint low = first, high = first + params.by_entries.divisor;
    while (low < high) {
      uint middle = (low + high) / 2u;
      bool is_before = sorted[2u * middle + 1u] < key;
      low = is_before ? middle + 1u : low;
      high = is_before ? high : middle;
    }
    offsets[key] = low - first;
  }
}

// A SIMD group takes 32 places at each of its steps, of which there are under
// 32. Lane n first finds the segment at which step n begins. Each step then
// searches only from there to the next such segment.
[[kernel]] void expand_offsets(
    device uint* ids [[buffer(0)]],
    const constant uint& steps [[buffer(1)]],
    const device uint* offsets [[buffer(2)]],
    const constant SegmentLayout& layout [[buffer(3)]],
    const constant UnitParams& units [[buffer(4)]],
    GRID_ARGUMENTS) {
  Worker worker = worker_of(units, GRID);
  if (!worker.exists) {
    return;
  }
  SegmentOffsets own = {offsets, start_of(worker, layout, kTargetOffsets)};
  uint top = worker.unit * steps * kSimdWidth;
  uint bound = lane == 0u ? 0u : uint(layout.targets);
  if (steps > 1u) {
    uint place = top + metal::min(lane, uint(steps)) * kSimdWidth;
    bound = first_to_end_after(place, own, 0u, layout.targets);
  }
  uint begin = offset_of(0u, own);
  for (uint step = 0u; step < steps; step++) {
    uint place = top + step * kSimdWidth + lane;
    uint segment = first_to_end_after(
        place,
        own,
        broadcast_lane(bound, step),
        broadcast_lane(bound, step + 1u));
    if (place < layout.entries) {
      ids[worker.item * layout.entries + place] =
          place < begin ? uint(layout.targets) : segment;
    }
  }
}
