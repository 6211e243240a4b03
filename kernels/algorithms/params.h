// The arguments that the host passes to the kernels in this folder.

#pragma once

#include "kernels/shared/params.h"

enum : uint32_t {
  // The words that a thread copies or fills at once.
  kCopyPieceWords = 4,
  // The bits of a slot's number that fit in a key. See hash_table.metal.
  kKeyBits = 31,
  // The bits of a group's key that one sort takes: whole digits, and too few to
  // be mistaken for a dropped entry.
  kSortedKeyBits = 30,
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
  uint32_t seed;
  uint32_t key_words;
};

// One round of the radix sort.
struct DigitParams {
  // The entries that one SIMD group sorts.
  uint32_t tile_size;
  // The lowest bit of the digit.
  uint32_t shift;
};

// The bits of a key that one sort takes.
struct KeyPart {
  uint32_t key_words;
  uint32_t column_bytes;
  uint32_t is_signed;
  uint32_t column;
  uint32_t shift;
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
