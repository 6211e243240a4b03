// The cells of a target, in scratch. With 0 `bits` a table has an entry for
// every slot. Otherwise it has 2^bits entries for every 2^kKeyBits slots, and
// each is a cell and then a key, which a slot claims.
//
// Invariant: a key is 0 until one swap makes it name a slot, and then never
// changes. So all threads that look for a slot find the same entry.

#pragma once

#include "kernels/core/monoids.metal"
#include "kernels/core/site.metal"

template <typename Monoid>
inline device metal::atomic_uint*
entry_at(device uchar* table, uint bits, size_t entry) {
  return as_words(table) +
      entry * size_t(Monoid::kWords + (bits != 0u ? 1u : 0u));
}

// A hashed table is never more than half full, so the search ends.
template <typename Monoid, typename Offset>
inline device metal::atomic_uint*
scratch_cell(Arrays arrays, device uchar* table, Offset slot) {
  uint bits = arrays.operation->table_bits;
  if (bits == 0u) {
    return entry_at<Monoid>(table, 0u, size_t(slot));
  }
  uint key = low_bits(uint(slot), kKeyBits) + 1u;
  size_t first = size_t(slot) >> uint(kKeyBits) << bits;
  for (uint probe = scrambled(key) >> (32u - bits);; probe++) {
    device metal::atomic_uint* cell =
        entry_at<Monoid>(table, bits, first + low_bits(probe, bits));
    uint owner = load_word(cell + Monoid::kWords);
    while (owner == 0u && !try_swap(cell + Monoid::kWords, owner, key)) {
    }
    if (owner == 0u || owner == key) {
      return cell;
    }
  }
}

/** The slot that `entry` is for. It must hold something. */
template <typename Monoid>
inline size_t slot_of_entry(device uchar* table, uint bits, size_t entry) {
  if (bits == 0u) {
    return entry;
  }
  uint key = load_word(entry_at<Monoid>(table, bits, entry) + Monoid::kWords);
  return (entry >> bits << uint(kKeyBits)) + key - 1u;
}

// A direct action, over the entries of scratch.
template <typename Monoid>
struct Reset {
  enum : uint { kSeesDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    uint bits = arrays.operation->table_bits;
    device metal::atomic_uint* cell =
        entry_at<Monoid>(arrays.target, bits, size_t(site.slot));
    Monoid::reset(cell);
    if (bits != 0u) {
      store_word(cell + Monoid::kWords, 0u);
    }
  }
};
