// The prefix engine, for atomic_add and its siblings. They return each update's
// old value: what its slot held just before it was applied.
//
// After algorithms/sort.metal, the updates of one slot form a run of entries,
// and their old values are a prefix scan of that run. A thread takes one block
// of consecutive entries. scatter/entries.metal has seeded the old values.

#pragma once

#include "kernels/algorithms/entries.metal"
#include "kernels/block/grid.metal"
#include "kernels/core/arithmetic.metal"
#include "kernels/scatter/paths/site.metal"
#include "kernels/shared/fixed_order.h"

// The updates, in the order of their entries.
struct Runs {
  Entries entries;
  const device uchar* updates;
  const constant PositionDim* positions;
  const constant Operation* operation;
};

// The arguments that every kernel here begins with, and the Runs of them.
// clang-format off
#define RUN_ARGUMENTS                                  \
  const device ulong* sorted [[buffer(0)]],            \
  const constant uint& count [[buffer(1)]],            \
  const device uchar* updates [[buffer(2)]],           \
  const constant PositionDim* positions [[buffer(3)]], \
  const constant Operation& operation [[buffer(4)]]
#define RUNS Runs{{sorted, count}, updates, positions, &operation}
// clang-format on

inline ulong update_of_entry(Runs runs, uint index) {
  long at = update_at<long>(runs.positions, position_at(runs.entries, index));
  return load_element(runs.updates, at, runs.operation->element_bytes);
}

inline ulong combine_in_order(Runs runs, ulong earlier, ulong later) {
  return HardwareArithmetic::combine(earlier, later, *runs.operation);
}

// Each whole block of 32 entries has a total, as does each of 32^2, and so on.
//
// Invariant: a block's total combines, in order, those of its updates that have
// the key of its last entry. So a few totals cover all the earlier updates of
// any entry's run.
inline uint total_index(Entries entries, uint bits, uint block) {
  for (uint below = kGroupBits; below < bits; below += kGroupBits) {
    block += entries.count >> below;
  }
  return block;
}

// Joins the updates in [begin, end) that have the last one's key. It goes
// backwards, by the largest blocks of up to 2^most_bits entries.
inline ulong run_total(
    Runs runs,
    const device ulong* totals,
    uint begin,
    uint end,
    uint most_bits) {
  uint key = key_at(runs.entries, end - 1u);
  ulong total = 0u;
  for (uint at = end; at > begin && key_at(runs.entries, at - 1u) == key;) {
    uint bits = metal::min(metal::ctz(at), most_bits) / kGroupBits * kGroupBits;
    ulong part = bits == 0u
        ? update_of_entry(runs, at - 1u)
        : ulong(totals[total_index(runs.entries, bits, (at >> bits) - 1u)]);
    total = at == end ? part : combine_in_order(runs, part, total);
    at -= 1u << bits;
  }
  return total;
}

// For blocks of 2^bits entries.
[[kernel]] void total_blocks(
    RUN_ARGUMENTS,
    device ulong* totals [[buffer(5)]],
    const constant uint& bits [[buffer(6)]],
    GRID_ARGUMENTS) {
  Runs runs = RUNS;
  Items<uint> blocks = items_of<uint>(GRID);
  uint block = blocks.first, end = (block + 1u) << bits;
  if (block < blocks.end && key_at(runs.entries, end - 1u) != kNoKey) {
    totals[total_index(runs.entries, bits, block)] =
        run_total(runs, totals, block << bits, end, bits - kGroupBits);
  }
}

inline bool continues_run(Entries entries, uint index) {
  uint key = key_at(entries, index);
  return index > 0u && key != kNoKey && key_at(entries, index - 1u) == key;
}

// Gives a block's first entry its old value, if its run began before it.
[[kernel]] void carry_into_blocks(
    RUN_ARGUMENTS,
    device uchar* old_values [[buffer(5)]],
    const device ulong* totals [[buffer(6)]],
    GRID_ARGUMENTS) {
  Runs runs = RUNS;
  uint first = items_of<uint>(GRID).first * kGroupSize;
  if (continues_run(runs.entries, first)) {
    uint bytes = operation.element_bytes;
    uint position = position_at(runs.entries, first);
    ulong seed = load_element(old_values, position, bytes);
    ulong total = run_total(runs, totals, 0u, first, 31u);
    store_element(
        old_values, position, bytes, combine_in_order(runs, seed, total));
  }
}

// Writes the old values of a block, and the slot of each run that ends in it.
[[kernel]] void scan_blocks(
    RUN_ARGUMENTS,
    device uchar* old_values [[buffer(5)]],
    device uchar* result [[buffer(6)]],
    GRID_ARGUMENTS) {
  Runs runs = RUNS;
  Entries entries = runs.entries;
  uint bytes = operation.element_bytes;
  uint index = items_of<uint>(GRID).first * kGroupSize;
  uint end = index + kGroupSize;
  while (index < end && key_at(entries, index) != kNoKey) {
    uint key = key_at(entries, index);
    ulong held = load_element(old_values, position_at(entries, index), bytes);
    for (; index < end && key_at(entries, index) == key; index++) {
      store_element(old_values, position_at(entries, index), bytes, held);
      held = combine_in_order(runs, held, update_of_entry(runs, index));
    }
    if (key_at(entries, index) != key) {
      store_element(result, key, bytes, held);
    }
  }
}

// Whether a swap happens depends on every earlier one. So a thread follows each
// run that begins in its block to the end, even past the block.
[[kernel]] void compare_and_swap_runs(
    RUN_ARGUMENTS,
    device uchar* old_values [[buffer(5)]],
    device uchar* result [[buffer(6)]],
    GRID_ARGUMENTS) {
  Runs runs = RUNS;
  Entries entries = runs.entries;
  uint bytes = operation.element_bytes;
  uint index = items_of<uint>(GRID).first * kGroupSize;
  uint end = index + kGroupSize;
  while (index < end && continues_run(entries, index)) {
    index++;
  }
  while (index < end && key_at(entries, index) != kNoKey) {
    uint key = key_at(entries, index);
    ulong held = load_element(result, key, bytes);
    for (; key_at(entries, index) == key; index++) {
      uint position = position_at(entries, index);
      ulong expected = load_element(old_values, position, bytes);
      store_element(old_values, position, bytes, held);
      held = held == expected ? update_of_entry(runs, index) : held;
    }
    store_element(result, key, bytes, held);
  }
}
