// A table in scratch memory that gives a cell to each slot that is updated.
//
// If `bits` is 0, it is a plain array with a cell for every slot. Otherwise it
// is a hash table with linear probing. Its entries are the cells of a block of
// 2^block_bits adjacent slots, followed by a key. Blocks keep the cells of a
// row together in memory. A key holds only kKeyBits bits of a block's number,
// so each range of 2^kKeyBits blocks has 2^bits entries of its own.
//
// Invariant: a key is 0 until one compare-exchange makes it name a block, and
// then it never changes. So all threads that look for a slot find the same
// cell.
//
// `Cell` is any type whose kWords gives the size of a cell.

#pragma once

#include "kernels/algorithms/params.h"
#include "kernels/block/grid.metal"
#include "kernels/core/monoids.metal"

struct Table {
  device uchar* memory;
  const constant TableParams* params;
  // A copy, so that the compiler can tell that it never changes.
  uint bits;
};

inline Table table_of(
    device uchar* memory,
    const constant TableParams& params) {
  Table table = {memory, &params, params.bits};
  return table;
}

template <typename Cell>
inline device metal::atomic_uint* key_of_entry(Table table, size_t entry) {
  uint cell_words = uint(Cell::kWords) << table.params->block_bits;
  return as_words(table.memory) + entry * size_t(cell_words + 1u) + cell_words;
}

// With int offsets a plain table has under 2^32 words, and the hardware adds a
// uint to an address for free.
template <typename Cell>
inline device metal::atomic_uint* plain_cell(Table table, int slot) {
  return as_words(table.memory) + uint(slot) * uint(Cell::kWords);
}

template <typename Cell>
inline device metal::atomic_uint* plain_cell(Table table, long slot) {
  return as_words(table.memory) + slot * long(Cell::kWords);
}

/** Cells are numbered in the order of their places in memory. */
template <typename Cell, typename Offset>
inline device metal::atomic_uint* cell_at(Table table, Offset cell) {
  if (table.bits == 0u) {
    return plain_cell<Cell>(table, cell);
  }
  Offset keys = cell >> table.params->block_bits;
  return as_words(table.memory) + size_t(cell) * size_t(Cell::kWords) +
      size_t(keys);
}

// A hashed table has at least two entries for each update, so the search ends.
template <typename Cell, typename Offset>
inline device metal::atomic_uint* find_cell(Table table, Offset slot) {
  uint bits = table.bits;
  if (bits == 0u) {
    return plain_cell<Cell>(table, slot);
  }
  uint block_bits = table.params->block_bits;
  size_t block = size_t(slot >> block_bits);
  uint cells_to_key = (1u << block_bits) - low_bits(uint(slot), block_bits);
  uint key = low_bits(uint(block), kKeyBits) + 1u;
  size_t first = block >> uint(kKeyBits) << bits;
  uint hash = hash_key(key ^ table.params->seed);
  for (uint probe = hash >> (32u - bits);; probe++) {
    device metal::atomic_uint* found =
        key_of_entry<Cell>(table, first + low_bits(probe, bits));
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
inline Offset slot_of_cell(Table table, Offset cell) {
  uint bits = table.bits;
  if (bits == 0u) {
    return cell;
  }
  uint block_bits = table.params->block_bits;
  Offset entry = cell >> block_bits;
  uint key = load_word(key_of_entry<Cell>(table, size_t(entry)));
  Offset block = Offset((size_t(entry >> bits) << uint(kKeyBits)) + key - 1u);
  return (block << block_bits) + Offset(low_bits(uint(cell), block_bits));
}

// Gives every cell its monoid's identity, and empties every key.
template <typename Monoid, typename Offset>
[[kernel]] void reset_table(
    device uchar* memory [[buffer(0)]],
    const constant TableParams& params [[buffer(1)]],
    GRID_ARGUMENTS) {
  Table table = table_of(memory, params);
  Items<Offset> cells = items_of<Offset>(GRID);
  for (Offset i = cells.first; i < cells.end; i += kSimdWidth) {
    device metal::atomic_uint* cell = cell_at<Monoid>(table, i);
    Monoid::reset(cell);
    // A key follows the last cell of each block.
    if (params.bits != 0u && low_bits(~uint(i), params.block_bits) == 0u) {
      store_word(cell + Monoid::kWords, 0u);
    }
  }
}
