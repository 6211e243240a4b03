// Groups entries by their ids, with the sort of algorithms/sort.metal between
// the first two kernels. One sort takes the whole batch. An entry's key counts
// the segments of all earlier items, each with one more for its dropped entries.

#pragma once

#include "kernels/algorithms/entries.metal"
#include "kernels/segments/units.metal"

[[kernel]] void make_segment_keys(
    device ulong* list [[buffer(0)]],
    device uint* checked_ids [[buffer(1)]],
    const constant uint& wraps [[buffer(2)]],
    const device uint* ids [[buffer(3)]],
    const constant SegmentLayout& layout [[buffer(4)]],
    const constant UnitParams& units [[buffer(5)]],
    GRID_ARGUMENTS) {
  Worker worker = worker_of(layout, units, GRID);
  if (!worker.exists) {
    return;
  }
  uint at = worker.item * layout.entries + worker.unit;
  long id = layout.element_bytes[kTargetIds] == 8u
      ? reinterpret_cast<const device long*>(ids)[at]
      : long(as_type<int>(ids[at]));
  id += id < 0 && wraps != 0u ? layout.targets : 0u;
  uint segment = ulong(id) < layout.targets ? uint(id) : layout.targets;
  checked_ids[at] = segment;
  list[at] =
      from_words(worker.unit, worker.item * (layout.targets + 1u) + segment);
}

// Thread n of an item finds offset n, and copies entry n of the order.
[[kernel]] void list_segments(
    device uint* offsets [[buffer(0)]],
    device uint* order [[buffer(1)]],
    const device uint* sorted [[buffer(2)]],
    const constant SegmentLayout& layout [[buffer(3)]],
    const constant UnitParams& units [[buffer(4)]],
    GRID_ARGUMENTS) {
  Worker worker = worker_of(layout, units, GRID);
  if (!worker.exists) {
    return;
  }
  uint first = worker.item * layout.entries;
  if (worker.unit < layout.entries) {
    order[first + worker.unit] = sorted[2u * (first + worker.unit)];
  }
  if (worker.unit <= layout.targets) {
    uint key = worker.item * (layout.targets + 1u) + worker.unit;
    uint low = first, high = first + layout.entries;
    while (low < high) {
      uint middle = (low + high) / 2u;
      bool is_before = sorted[2u * middle + 1u] < key;
      low = is_before ? middle + 1u : low;
      high = is_before ? high : middle;
    }
    offsets[key] = low - first;
  }
}

[[kernel]] void expand_offsets(
    device uint* ids [[buffer(0)]],
    const device uint* offsets [[buffer(1)]],
    const constant SegmentLayout& layout [[buffer(2)]],
    const constant UnitParams& units [[buffer(3)]],
    GRID_ARGUMENTS) {
  Worker worker = worker_of(layout, units, GRID);
  if (worker.exists) {
    ids[worker.item * layout.entries + worker.unit] = segment_at(
        worker.unit, own_item(worker, kTargetOffsets, offsets), layout.targets);
  }
}
