// The cells of a target, in threadgroup memory or in scratch. With 0 `bits` a
// table has an entry for every slot. Otherwise it has 2^bits entries for every
// 2^kKeyBits slots, and each is a cell and then a key, which a slot claims.
//
// Invariant: a key is 0 until one swap makes it name a slot, and then never
// changes. So all threads that look for a slot find the same entry, or none.

#pragma once

#include "monoids.metal"
#include "walk.metal"

template <typename Monoid, typename Cell>
inline Cell entry_at(Cell table, uint bits, size_t entry) {
  return table + entry * size_t(Monoid::kWords + (bits != 0u ? 1u : 0u));
}

template <typename Monoid, typename Cell>
inline void reset_entry(Cell table, uint bits, size_t entry) {
  Cell cell = entry_at<Monoid>(table, bits, entry);
  Monoid::reset(cell);
  if (bits != 0u) {
    store_word(cell + Monoid::kWords, 0u);
  }
}

// Two rounds, as one alone piles up the slots of some strides.
inline uint scrambled(uint key) {
  key *= 0x9e3779b9u;
  return (key ^ (key >> 16)) * 0x9e3779b9u;
}

// The entry of `slot`, or -1 if `probes` in a row belong to other slots.
template <typename Monoid, typename Cell>
inline long find_entry(Cell table, uint bits, size_t slot, uint probes) {
  if (bits == 0u) {
    return long(slot);
  }
  uint key = low_bits(uint(slot), kKeyBits) + 1u;
  uint home = scrambled(key) >> (32u - bits);
  for (uint probe = 0; probe < probes; probe++) {
    size_t entry =
        (slot >> uint(kKeyBits) << bits) + low_bits(home + probe, bits);
    Cell word = entry_at<Monoid>(table, bits, entry) + uint(Monoid::kWords);
    uint owner = load_word(word);
    while (owner == 0u && !try_swap(word, owner, key)) {
    }
    if (owner == 0u || owner == key) {
      return long(entry);
    }
  }
  return -1;
}

// Calls Sink::commit with the slot and value of `entry`, if it holds anything.
template <typename Monoid, typename Sink, typename Cell>
inline void flush_entry(Arrays arrays, Cell table, uint bits, size_t entry) {
  Cell cell = entry_at<Monoid>(table, bits, entry);
  typename Monoid::Value value = Monoid::read(cell);
  if (value != Monoid::identity()) {
    size_t slot = entry;
    if (bits != 0u) {
      uint key = load_word(cell + Monoid::kWords);
      slot = (entry >> bits << uint(kKeyBits)) + key - 1u;
    }
    Sink::commit(arrays, slot, value);
  }
}

// Scratch is never more than half full, so the cell is always found.
template <typename Monoid>
inline device metal::atomic_uint*
scratch_cell(Arrays arrays, device uchar* scratch, size_t slot) {
  uint bits = arrays.operation->table_bits;
  long entry = find_entry<Monoid>(as_words(scratch), bits, slot, 1u << bits);
  return entry_at<Monoid>(as_words(scratch), bits, size_t(entry));
}

// A direct action, over the entries of scratch.
template <typename Monoid>
struct Reset {
  enum : uint { kSeesDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    reset_entry<Monoid>(
        as_words(arrays.target),
        arrays.operation->table_bits,
        size_t(site.slot));
  }
};
