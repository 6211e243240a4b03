// The atomics, which tell each update what it found in its slot. Entries are
// sorted by slot, so that is a scan of each run of one key. Its actions are
// direct ones, and after the first a site is a block of the entries.

#pragma once

#include "kernels/engines/ordered.metal"
#include "kernels/engines/unique.metal"

// Until its turn comes, an update's place in `found` holds the operand's value,
// or for a compare-and-swap the expected one.
struct ListAndSeed {
  enum : uint { kSeesDropped = 1 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    ListEntry::apply(arrays, site);
    uint bytes = arrays.operation->element_bytes;
    Offset at =
        arrays.operation->ordering.compares != 0u ? site.position : site.slot;
    ulong seed = site.is_kept ? load_element(arrays.operand, at, bytes) : 0u;
    store_element(arrays.scratch, site.position, bytes, seed);
  }
};

inline uint position_at(Arrays arrays, uint index) {
  return low_word(entry_at(arrays, index));
}

inline ulong update_of_entry(Arrays arrays, uint index) {
  return load_update(
      arrays, update_at<long>(arrays, position_at(arrays, index)));
}

inline ulong followed_by(Arrays arrays, ulong earlier, ulong later) {
  return arrays.operation->reduction == Reduction::Set
      ? later
      : Natively::combine(earlier, later, *arrays.operation);
}

// Whole blocks of 32 entries, of 32^2 and so on each have a total.
//
// Invariant: a block's total joins, in order, its updates that have its last
// key. So the updates of a run that come before any entry are a few totals.

inline uint total_index(Arrays arrays, uint bits, uint block) {
  for (uint below = kGroupBits; below < bits; below += kGroupBits) {
    block += arrays.operation->ordering.entry_count >> below;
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
    total = at == end ? part : followed_by(arrays, part, total);
    at -= 1u << bits;
  }
  return total;
}

struct TotalBlock {
  enum : uint { kSeesDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    uint bits = arrays.operation->ordering.window_bits;
    uint block = uint(site.slot);
    uint end = (block + 1u) << bits;
    if (key_at(arrays, end - 1u) != kNoKey) {
      ulong total = run_total(
          arrays, arrays.target, block << bits, end, bits - kGroupBits);
      store_element(arrays.target, total_index(arrays, bits, block), 8u, total);
    }
  }
};

inline bool continues_run(Arrays arrays, uint index) {
  uint key = key_at(arrays, index);
  return index > 0u && key != kNoKey && key_at(arrays, index - 1u) == key;
}

// Gives a block's first entry what it finds, if its run began earlier.
struct CarryIntoBlock {
  enum : uint { kSeesDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    uint first = uint(site.slot) * kGroupSize;
    if (continues_run(arrays, first)) {
      uint bytes = arrays.operation->element_bytes;
      uint position = position_at(arrays, first);
      ulong found = followed_by(
          arrays,
          load_element(arrays.target, position, bytes),
          run_total(arrays, arrays.scratch, 0u, first, 31u));
      store_element(arrays.target, position, bytes, found);
    }
  }
};

struct ScanBlock {
  enum : uint { kSeesDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    uint bytes = arrays.operation->element_bytes;
    uint index = uint(site.slot) * kGroupSize;
    uint end = index + kGroupSize;
    while (index < end && key_at(arrays, index) != kNoKey) {
      uint key = key_at(arrays, index);
      ulong held =
          load_element(arrays.scratch, position_at(arrays, index), bytes);
      for (; index < end && key_at(arrays, index) == key; index++) {
        store_element(arrays.scratch, position_at(arrays, index), bytes, held);
        held = followed_by(arrays, held, update_of_entry(arrays, index));
      }
      if (key_at(arrays, index) != key) {
        store_element(arrays.target, key, bytes, held);
      }
    }
  }
};

// Whether a swap happens depends on all before it. So a thread takes each run
// that begins in its block, to the end.
struct SwapRuns {
  enum : uint { kSeesDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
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
        ulong expected = load_element(arrays.scratch, position, bytes);
        store_element(arrays.scratch, position, bytes, held);
        held = held == expected ? update_of_entry(arrays, index) : held;
      }
      store_element(arrays.target, key, bytes, held);
    }
  }
};
