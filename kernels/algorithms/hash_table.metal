// A table in scratch memory that gives a cell to each slot that is updated.
//
// If `table_bits` is 0, it is a plain array with a cell for every slot.
// Otherwise it is a hash table with linear probing. Its entries are the cells
// of a block of 2^block_bits adjacent slots, followed by a key. Blocks keep the
// cells of a row together in memory. A key holds only kKeyBits bits of a
// block's number, so each range of 2^kKeyBits blocks has 2^table_bits entries
// of its own.
//
// Invariant: a key is 0 until one compare-exchange makes it name a block, and
// then it never changes. So all threads that look for a slot find the same
// cell.
//
// `Cell` is any type whose kWords gives the size of a cell.

#pragma once

#include "kernels/core/monoids.metal"
#include "kernels/core/site.metal"

template <typename Cell>
inline device metal::atomic_uint*
key_of_entry(Arrays arrays, device uchar* table, size_t entry) {
  uint cell_words = uint(Cell::kWords) << arrays.operation->block_bits;
  return as_words(table) + entry * size_t(cell_words + 1u) + cell_words;
}

/** Cells are numbered in the order of their places in memory. */
template <typename Cell, typename Offset>
inline device metal::atomic_uint*
cell_at(Arrays arrays, device uchar* table, Offset cell) {
  const constant Operation& operation = *arrays.operation;
  Offset keys = operation.table_bits != 0u ? cell >> operation.block_bits : 0;
  return as_words(table) + size_t(cell) * size_t(Cell::kWords) + size_t(keys);
}

// A hashed table is never more than half full, so the search ends.
template <typename Cell, typename Offset>
inline device metal::atomic_uint*
scratch_cell(Arrays arrays, device uchar* table, Offset slot) {
  uint bits = arrays.operation->table_bits;
  if (bits == 0u) {
    return as_words(table) + size_t(slot) * size_t(Cell::kWords);
  }
  uint block_bits = arrays.operation->block_bits;
  size_t block = size_t(slot >> block_bits);
  uint cells_to_key = (1u << block_bits) - low_bits(uint(slot), block_bits);
  uint key = low_bits(uint(block), kKeyBits) + 1u;
  size_t first = block >> uint(kKeyBits) << bits;
  uint hash = hash_key(key ^ arrays.operation->hash_seed);
  for (uint probe = hash >> (32u - bits);; probe++) {
    device metal::atomic_uint* found =
        key_of_entry<Cell>(arrays, table, first + low_bits(probe, bits));
    uint owner = load_word(found);
    while (owner == 0u && !compare_exchange(found, owner, key)) {
    }
    if (owner == 0u || owner == key) {
      return found - cells_to_key * uint(Cell::kWords);
    }
  }
}

/** The slot that `cell` is for. The cell must be in use. */
template <typename Cell, typename Offset>
inline Offset slot_of_cell(Arrays arrays, device uchar* table, Offset cell) {
  uint bits = arrays.operation->table_bits;
  if (bits == 0u) {
    return cell;
  }
  uint block_bits = arrays.operation->block_bits;
  Offset entry = cell >> block_bits;
  uint key = load_word(key_of_entry<Cell>(arrays, table, size_t(entry)));
  Offset block = Offset((size_t(entry >> bits) << uint(kKeyBits)) + key - 1u);
  return (block << block_bits) + Offset(low_bits(uint(cell), block_bits));
}

// A direct action, whose sites are the cells of the table.
template <typename Monoid>
struct Reset {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    device metal::atomic_uint* cell =
        cell_at<Monoid>(arrays, arrays.target, site.slot);
    Monoid::reset(cell);
    // A key follows the last cell of each block.
    if (arrays.operation->table_bits != 0u &&
        low_bits(~uint(site.slot), arrays.operation->block_bits) == 0u) {
      store_word(cell + Monoid::kWords, 0u);
    }
  }
};

// A quicker reset for a table whose words all start alike. Each site is four
// words.
struct Fill {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    reinterpret_cast<device packed_uint4*>(arrays.target)[site.slot] =
        uint4(arrays.operation->fill);
  }
};
