// The prefix engine, for atomic_add and its siblings. They return each update's
// old value: what its slot held just before it was applied.
//
// After algorithms/sort.metal, the updates of one slot form a run of entries,
// and their old values are a prefix scan of that run. These are direct actions.
// Except in MakeEntryAndSeed, a site is a block of consecutive entries.

#pragma once

#include "kernels/algorithms/sort.metal"
#include "kernels/core/arithmetic.metal"
#include "kernels/shared/fixed_order.h"

// Also seeds the array of old values. Until the scan reaches an update, its
// place there holds its slot's first value, or for a compare-and-swap its
// expected one.
struct MakeEntryAndSeed {
  enum : uint { kVisitsDropped = 1 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    MakeEntry::apply(arrays, site);
    const device uchar* seeds = arrays.lookup;
    device uchar* old_values = arrays.scratch;
    uint bytes = arrays.operation->element_bytes;
    Offset at = arrays.operation->sort.is_compare_and_swap != 0u ? site.position
                                                                 : site.slot;
    ulong seed = site.is_kept ? load_element(seeds, at, bytes) : 0u;
    store_element(old_values, site.position, bytes, seed);
  }
};

inline ulong update_of_entry(Arrays arrays, uint index) {
  return load_update(
      arrays, update_at<long>(arrays, position_at(arrays, index)));
}

inline ulong combine_in_order(Arrays arrays, ulong earlier, ulong later) {
  return HardwareArithmetic::combine(earlier, later, *arrays.operation);
}

// Each whole block of 32 entries has a total, as does each of 32^2, and so on.
//
// Invariant: a block's total combines, in order, those of its updates that have
// the key of its last entry. So a few totals cover all the earlier updates of
// any entry's run.

inline uint total_index(Arrays arrays, uint bits, uint block) {
  for (uint below = kGroupBits; below < bits; below += kGroupBits) {
    block += arrays.operation->sort.entry_count >> below;
  }
  return block;
}

// Joins the updates in [begin, end) that have the last one's key. It goes
// backwards, by the largest blocks of up to 2^most_bits entries.
inline ulong run_total(
    Arrays arrays,
    const device uchar* totals,
    uint begin,
    uint end,
    uint most_bits) {
  uint key = key_at(arrays, end - 1u);
  ulong total = 0u;
  for (uint at = end; at > begin && key_at(arrays, at - 1u) == key;) {
    uint bits = metal::min(metal::ctz(at), most_bits) / kGroupBits * kGroupBits;
    ulong part = bits == 0u
        ? update_of_entry(arrays, at - 1u)
        : load_element(
              totals, total_index(arrays, bits, (at >> bits) - 1u), 8u);
    total = at == end ? part : combine_in_order(arrays, part, total);
    at -= 1u << bits;
  }
  return total;
}

struct TotalBlock {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    device uchar* totals = arrays.target;
    uint bits = arrays.operation->sort.window_bits;
    uint block = uint(site.slot);
    uint end = (block + 1u) << bits;
    if (key_at(arrays, end - 1u) != kNoKey) {
      ulong total =
          run_total(arrays, totals, block << bits, end, bits - kGroupBits);
      store_element(totals, total_index(arrays, bits, block), 8u, total);
    }
  }
};

inline bool continues_run(Arrays arrays, uint index) {
  uint key = key_at(arrays, index);
  return index > 0u && key != kNoKey && key_at(arrays, index - 1u) == key;
}

// Gives a block's first entry its old value, if its run began before it.
struct CarryIntoBlock {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    device uchar* old_values = arrays.target;
    const device uchar* totals = arrays.scratch;
    uint first = uint(site.slot) * kGroupSize;
    if (continues_run(arrays, first)) {
      uint bytes = arrays.operation->element_bytes;
      uint position = position_at(arrays, first);
      ulong old = combine_in_order(
          arrays,
          load_element(old_values, position, bytes),
          run_total(arrays, totals, 0u, first, 31u));
      store_element(old_values, position, bytes, old);
    }
  }
};

// Writes the old values of a block, and the slot of each run that ends in it.
struct ScanBlock {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    device uchar* old_values = arrays.scratch;
    uint bytes = arrays.operation->element_bytes;
    uint index = uint(site.slot) * kGroupSize;
    uint end = index + kGroupSize;
    while (index < end && key_at(arrays, index) != kNoKey) {
      uint key = key_at(arrays, index);
      ulong held = load_element(old_values, position_at(arrays, index), bytes);
      for (; index < end && key_at(arrays, index) == key; index++) {
        store_element(old_values, position_at(arrays, index), bytes, held);
        held = combine_in_order(arrays, held, update_of_entry(arrays, index));
      }
      if (key_at(arrays, index) != key) {
        store_element(arrays.target, key, bytes, held);
      }
    }
  }
};

// Whether a swap happens depends on every earlier one. So a thread follows each
// run that begins in its block to the end, even past the block.
struct CompareAndSwapRuns {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    device uchar* old_values = arrays.scratch;
    uint bytes = arrays.operation->element_bytes;
    uint index = uint(site.slot) * kGroupSize;
    uint end = index + kGroupSize;
    while (index < end && continues_run(arrays, index)) {
      index++;
    }
    while (index < end && key_at(arrays, index) != kNoKey) {
      uint key = key_at(arrays, index);
      ulong held = load_element(arrays.target, key, bytes);
      for (; key_at(arrays, index) == key; index++) {
        uint position = position_at(arrays, index);
        ulong expected = load_element(old_values, position, bytes);
        store_element(old_values, position, bytes, held);
        held = held == expected ? update_of_entry(arrays, index) : held;
      }
      store_element(arrays.target, key, bytes, held);
    }
  }
};
