// The arguments that the host passes to the kernels in this folder.

#pragma once

#include "kernels/shared/params.h"
#include "kernels/shared/sort_key.h"

enum : uint32_t {
  // The words that a thread copies or fills at once.
  kCopyPieceWords = 4,
  // The bits of a slot's number that fit in a key. See hash_table.metal.
  kKeyBits = 31,
  // The radix sort's digit, and the entries that one threadgroup takes.
  kDigitBits = 8,
  kDigitValues = 1u << kDigitBits,
  kSortTileSize = 2048,
  // The -1 of a key that is not found, or of an unused place in a list of rows.
  kNoRow = ~0u,
};

// See hash_table.metal.
struct TableParams {
  uint32_t bits;
  uint32_t block_bits;
  uint32_t seed;
};

// See key_table.metal.
struct KeyTableParams {
  // The table has 2^bits entries. A row's number takes as many bits.
  uint32_t bits;
  // Of the keys that its entries refer to.
  uint32_t rows;
  uint32_t key_words;
};

// One round of the radix sort.
struct RoundParams {
  uint32_t round;
  uint32_t rounds;
  // Whether one thread sums a row of counts, and not a SIMD group.
  uint32_t has_few_tiles;
};

// A matrix with a key in each row. See sort_rows.metal.
struct KeyMatrixParams {
  SortRule rule;
  uint32_t columns;
  // Whether the entries name their rows already.
  uint32_t has_list;
};

// The part of such a key that an entry has room for.
struct KeyWord {
  uint32_t column;
  uint32_t is_high;
};

// A BitmapTiles of backend/common/bitmap.h.
struct BitmapParams {
  uint32_t length;
  uint32_t tile_size;
  uint32_t tile_count;
  uint32_t bit_words;
  uint32_t words;
};

// A list of the marked elements of a bitmap.
struct ListParams {
  uint32_t size;
  // What its unused places hold.
  uint32_t padding;
  // The SIMD groups that fill one list.
  uint32_t simd_groups;
};
