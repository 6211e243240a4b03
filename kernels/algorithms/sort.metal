// A stable sort that puts the updates of each slot side by side.
//
// It sorts 64-bit entries. The high word of an entry is its key, which names a
// slot or a row. The low word is the position of an update.

#pragma once

#include "kernels/core/lanes.metal"
#include "kernels/core/monoids.metal"
#include "kernels/core/site.metal"

// The key of a dropped update, which sorts last.
enum : uint { kNoKey = ~0u };

// A pass that reads entries has them bound as its lookup buffer.
inline ulong entry_at(Arrays arrays, uint index, uint count) {
  const device uchar* entries = arrays.lookup;
  return index < count ? load_element(entries, index, 8u)
                       : from_words(0u, kNoKey);
}

inline ulong entry_at(Arrays arrays, uint index) {
  return entry_at(arrays, index, arrays.operation->sort.entry_count);
}

// The entries to sort. If only the GPU knows how many there are, the host plans
// for the most, and the tiles past the last entry do no work.
inline uint entries_in_use(Arrays arrays) {
  const constant SortParams& sort = arrays.operation->sort;
  return sort.has_count != 0u ? uint(load_element(arrays.scratch, 0, 4u))
                              : sort.entry_count;
}

inline uint tiles_in_use(Arrays arrays) {
  uint size = arrays.operation->sort.tile_size;
  return (entries_in_use(arrays) + size - 1u) / size;
}

inline uint key_at(Arrays arrays, uint index) {
  return high_word(entry_at(arrays, index));
}

inline uint position_at(Arrays arrays, uint index) {
  return low_word(entry_at(arrays, index));
}

// A direct action that writes the entry of each update.
struct MakeEntry {
  enum : uint { kVisitsDropped = 1 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    uint key = site.is_kept ? uint(site.slot) : uint(kNoKey);
    ulong entry = from_words(uint(site.position), key);
    store_element(arrays.target, site.position, 8u, entry);
  }
};

// A direct action that sorts a short list in one pass. The place of an entry is
// the number that have a smaller key, or the same key and come earlier.
struct SortByCounting {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    uint index = uint(site.slot), count = entries_in_use(arrays);
    if (index >= count) {
      return;
    }
    ulong entry = entry_at(arrays, index);
    ulong order = from_words(index, high_word(entry));
    uint place = 0u;
    for (uint i = 0; i < count; i++) {
      place += from_words(i, key_at(arrays, i)) < order ? 1u : 0u;
    }
    store_element(arrays.target, place, 8u, entry);
  }
};

// Longer lists get a radix sort, in three passes for each digit. A SIMD group
// takes a tile of entries, and there are as many digits as lanes, so lane d
// keeps the count of digit d and no threadgroup memory is needed.
//
// The three are collective actions. They share a buffer of counts, which has 32
// for each tile, and then the 32 totals.

// A lane's entry, and how its digit compares with those of the other lanes.
// Dropped entries are not counted.
struct DigitCounts {
  ulong entry;
  uint digit;
  // The number of earlier lanes with the same digit.
  uint ahead;
  // The number of lanes whose digit is this lane's number.
  uint tally;
};

inline DigitCounts count_digits(Arrays arrays, ulong entry, uint lane) {
  uint key = high_word(entry);
  uint digit = (key >> arrays.operation->sort.digit_shift) % kSimdWidth;
  uint with_digit = ballot(key != kNoKey);
  uint with_lane = with_digit;
  for (uint bit = 1u; bit < kSimdWidth; bit *= 2u) {
    uint ones = ballot((digit & bit) != 0u);
    with_digit &= (digit & bit) != 0u ? ones : ~ones;
    with_lane &= (lane & bit) != 0u ? ones : ~ones;
  }
  DigitCounts result = {
      entry,
      digit,
      metal::popcount(low_bits(with_digit, lane)),
      metal::popcount(with_lane)};
  return result;
}

struct CountDigits {
  static void apply(Arrays arrays, uint tile, uint lane) {
    uint size = arrays.operation->sort.tile_size;
    uint end = metal::min((tile + 1u) * size, entries_in_use(arrays));
    uint count = 0u;
    for (uint first = tile * size; first < end; first += kSimdWidth) {
      ulong entry = entry_at(arrays, first + lane, end);
      count += count_digits(arrays, entry, lane).tally;
    }
    store_element(arrays.target, tile * kSimdWidth + lane, 4u, count);
  }
};

// Replaces each count by the sum of that digit's counts in earlier tiles.
struct SumCounts {
  static void apply(Arrays arrays, uint digit, uint lane) {
    device uint* counts = reinterpret_cast<device uint*>(arrays.target) + digit;
    sum_before_each(counts, kSimdWidth, tiles_in_use(arrays), lane);
  }
};

// Invariant: `next` is where the tile's next entry with the lane's digit goes,
// after all smaller digits and all earlier entries with that one. Dropped
// entries are not moved; the places left over at the end are filled with them.
struct MoveEntries {
  static void apply(Arrays arrays, uint tile, uint lane) {
    uint size = arrays.operation->sort.tile_size;
    uint end = metal::min((tile + 1u) * size, entries_in_use(arrays));
    if (tile * size >= end) {
      return;
    }
    // This pass reads no update, so the counts are bound as its source.
    const device uint* counts =
        reinterpret_cast<const device uint*>(arrays.source) + lane;
    uint total = counts[tiles_in_use(arrays) * kSimdWidth];
    uint kept = metal::simd_sum(total);
    uint next = metal::simd_prefix_inclusive_sum(total) - total +
        counts[tile * kSimdWidth];

    for (uint first = tile * size; first < end; first += kSimdWidth) {
      uint index = first + lane;
      DigitCounts own =
          count_digits(arrays, entry_at(arrays, index, end), lane);
      uint place = metal::simd_shuffle(next, ushort(own.digit)) + own.ahead;
      next += own.tally;
      if (high_word(own.entry) != kNoKey) {
        store_element(arrays.target, place, 8u, own.entry);
      }
      if (index >= kept && index < end) {
        store_element(arrays.target, index, 8u, from_words(0u, kNoKey));
      }
    }
  }
};
