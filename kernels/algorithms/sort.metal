// The first half of the ordered engine: a stable sort of entries by key.
//
// An entry is a key, which names a row or a slot, above a position.

#pragma once

#include "kernels/core/lanes.metal"
#include "kernels/core/monoids.metal"
#include "kernels/core/site.metal"

// The key of a dropped update, which sorts last.
enum : uint { kNoKey = ~0u };

inline ulong entry_at(Arrays arrays, uint index) {
  return index < arrays.operation->ordering.entry_count
      ? load_element(arrays.operand, index, 8u)
      : from_words(0u, kNoKey);
}

// A direct action.
struct ListEntry {
  enum : uint { kSeesDropped = 1 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    uint key = site.is_kept ? uint(site.slot) : uint(kNoKey);
    ulong entry = from_words(uint(site.position), key);
    store_element(arrays.target, site.position, 8u, entry);
  }
};

// A direct action, which sorts a short list in one pass: entries differ, so the
// place of each is the count of smaller ones.
struct PlaceEntry {
  enum : uint { kSeesDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    ulong entry = entry_at(arrays, uint(site.slot));
    uint place = 0u;
    for (uint i = 0; i < arrays.operation->ordering.entry_count; i++) {
      place += entry_at(arrays, i) < entry ? 1u : 0u;
    }
    store_element(arrays.target, place, 8u, entry);
  }
};

// Longer lists get a radix sort, in three passes for each digit. A SIMD group
// takes a tile of entries, and there are as many digits as lanes, so lane d
// keeps the count of digit d and no threadgroup memory is needed.
//
// Counts have a line of 32 for each tile, and a last line of totals.

template <typename Action, typename Path>
[[kernel]] void collective(ARRAY_ARGUMENTS, CONTEXT_ARGUMENTS) {
  Path path = Path::start(CONTEXT);
  // The layout is whole SIMD groups, so no lane leaves without the others.
  if (path.steps > 0u) {
    Action::apply(ARRAYS, uint(site_at(path, 0u).slot) / kSimdWidth, lane);
  }
}

// A lane's entry, and who holds what among those that are not dropped.
struct Poll {
  ulong entry;
  uint digit;
  // Earlier lanes with the same digit.
  uint ahead;
  // Lanes whose digit is this lane's number.
  uint tally;
};

inline Poll poll(Arrays arrays, uint index, uint lane) {
  ulong entry = entry_at(arrays, index);
  uint key = high_word(entry);
  uint digit = (key >> arrays.operation->ordering.digit_shift) % kSimdWidth;
  uint with_digit = lanes_where(key != kNoKey);
  uint with_lane = with_digit;
  for (uint bit = 1u; bit < kSimdWidth; bit *= 2u) {
    uint ones = lanes_where((digit & bit) != 0u);
    with_digit &= (digit & bit) != 0u ? ones : ~ones;
    with_lane &= (lane & bit) != 0u ? ones : ~ones;
  }
  Poll result = {
      entry,
      digit,
      metal::popcount(low_bits(with_digit, lane)),
      metal::popcount(with_lane)};
  return result;
}

struct CountDigits {
  static void apply(Arrays arrays, uint tile, uint lane) {
    uint size = arrays.operation->ordering.tile_size;
    uint count = 0u;
    for (uint i = lane; i < size; i += kSimdWidth) {
      count += poll(arrays, tile * size + i, lane).tally;
    }
    store_element(arrays.target, tile * kSimdWidth + lane, 4u, count);
  }
};

// Replaces each count by the sum of that digit's counts in earlier tiles.
struct SumCounts {
  static void apply(Arrays arrays, uint digit, uint lane) {
    device uint* counts = reinterpret_cast<device uint*>(arrays.target) + digit;
    uint tiles = arrays.operation->ordering.tile_count;
    uint before = 0u;
    for (uint first = 0u; first <= tiles; first += kSimdWidth) {
      uint tile = first + lane;
      uint count = tile < tiles ? counts[tile * kSimdWidth] : 0u;
      uint sum = before + metal::simd_prefix_inclusive_sum(count);
      if (tile <= tiles) {
        counts[tile * kSimdWidth] = sum - count;
      }
      before += metal::simd_sum(count);
    }
  }
};

// Invariant: `next` is where the tile's next entry with the lane's digit goes,
// after all smaller digits and all earlier entries with that one. Dropped
// entries are not moved; the places left over at the end are filled with them.
struct MoveEntries {
  static void apply(Arrays arrays, uint tile, uint lane) {
    const constant Ordering& ordering = arrays.operation->ordering;
    const device uint* counts =
        reinterpret_cast<const device uint*>(arrays.source) + lane;
    uint total = counts[ordering.tile_count * kSimdWidth];
    uint kept = metal::simd_sum(total);
    uint next = metal::simd_prefix_inclusive_sum(total) - total +
        counts[tile * kSimdWidth];

    for (uint i = lane; i < ordering.tile_size; i += kSimdWidth) {
      uint index = tile * ordering.tile_size + i;
      Poll found = poll(arrays, index, lane);
      uint place = metal::simd_shuffle(next, ushort(found.digit)) + found.ahead;
      next += found.tally;
      if (high_word(found.entry) != kNoKey) {
        store_element(arrays.target, place, 8u, found.entry);
      }
      if (index >= kept && index < ordering.entry_count) {
        store_element(arrays.target, index, 8u, from_words(0u, kNoKey));
      }
    }
  }
};
