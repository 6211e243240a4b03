// A table in scratch memory that gives a cell to each slot that is updated.
//
// If `bits` is 0, it is a plain array with an entry for every slot. Otherwise
// it is a hash table with linear probing, whose entries are a cell followed by
// a key. A key holds only kKeyBits bits of a slot's number, so each range of
// 2^kKeyBits slots has 2^bits entries of its own.
//
// Invariant: a key is 0 until one compare-exchange makes it name a slot, and
// then it never changes. So all threads that look for a slot find the same
// entry.

#pragma once

#include "kernels/core/monoids.metal"
#include "kernels/core/site.metal"

template <typename Monoid>
inline device metal::atomic_uint*
table_entry(device uchar* table, uint bits, size_t entry) {
  return as_words(table) +
      entry * size_t(Monoid::kWords + (bits != 0u ? 1u : 0u));
}

// A hashed table is never more than half full, so the search ends.
template <typename Monoid, typename Offset>
inline device metal::atomic_uint*
scratch_cell(Arrays arrays, device uchar* table, Offset slot) {
  uint bits = arrays.operation->table_bits;
  if (bits == 0u) {
    return table_entry<Monoid>(table, 0u, size_t(slot));
  }
  uint key = low_bits(uint(slot), kKeyBits) + 1u;
  size_t first = size_t(slot) >> uint(kKeyBits) << bits;
  for (uint probe = hash_key(key) >> (32u - bits);; probe++) {
    device metal::atomic_uint* cell =
        table_entry<Monoid>(table, bits, first + low_bits(probe, bits));
    uint owner = load_word(cell + Monoid::kWords);
    while (owner == 0u &&
           !compare_exchange(cell + Monoid::kWords, owner, key)) {
    }
    if (owner == 0u || owner == key) {
      return cell;
    }
  }
}

/** The slot that `entry` is for. The entry must be in use. */
template <typename Monoid>
inline size_t slot_of_entry(device uchar* table, uint bits, size_t entry) {
  if (bits == 0u) {
    return entry;
  }
  uint key =
      load_word(table_entry<Monoid>(table, bits, entry) + Monoid::kWords);
  return (entry >> bits << uint(kKeyBits)) + key - 1u;
}

// A direct action, whose sites are the entries of the table.
template <typename Monoid>
struct Reset {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    uint bits = arrays.operation->table_bits;
    device metal::atomic_uint* cell =
        table_entry<Monoid>(arrays.target, bits, size_t(site.slot));
    Monoid::reset(cell);
    if (bits != 0u) {
      store_word(cell + Monoid::kWords, 0u);
    }
  }
};
