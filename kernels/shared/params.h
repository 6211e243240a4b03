// The arguments that the host passes to the shaders, and the constants that
// both must agree on. The terms are defined in docs/dev/metal-backend.md.

#pragma once

#include "kernels/shared/reductions.h"

// These are enumerators because Metal would want an address space on a
// constant, and C++ would not.
enum : uint32_t {
  // The same on every Apple GPU. MLX's own kernels rely on it too.
  kSimdWidth = 32,
  kSimdBits = 5,
  // The index arrays and masks that one kernel can read. The planner merges any
  // further index arrays in a pass of their own.
  kMaxIndices = 4,
  // The bits of a slot's number that fit in a key. See hash_table.metal.
  kKeyBits = 31,
  // The bits of a group's key that one sort takes: whole digits, and too few to
  // be mistaken for a dropped entry.
  kSortedKeyBits = 30,
};

// The parts of threadgroup memory, in 32-bit words. It holds the results of a
// sample, then the keys of a cache, then cells. See launch/private_table.metal.
enum : uint32_t {
  // Two tallies, padded to 16 bytes.
  kTallyWords = 4,
  kCacheBits = 9,
  kCacheEntries = 1u << kCacheBits,
};

// The words that a thread copies or fills at once.
enum : uint32_t { kCopyPieceWords = 4 };

// The words in a cell of each kind of monoid.
enum : uint32_t {
  kSingleWord = 1,
  kPairWords = 2,
  kProductWords = 3,
  // The integers of shared/fixed_point.h.
  kFixed32Words = 3,
  kFixed64Words = 5,
};

// The n in [[buffer(n)]] of each kernel argument.
enum : uint32_t {
  kTargetBinding,
  kScratchBinding,
  kSourceBinding,
  kIndex0Binding,
  kIndex1Binding,
  kIndex2Binding,
  kIndex3Binding,
  kLayoutBinding,
  kOuterDimsBinding,
  kLookupBinding,
  kOperationBinding,
  kPositionDimsBinding,
};

// The n in [[threadgroup(n)]].
enum : uint32_t { kPrivateTableBinding };

// A Dim of backend/common/layout.h.
struct DimParams {
  int64_t size;
  int64_t update_stride;
  int64_t slot_stride;
  int64_t position_stride;
  int64_t index_strides[kMaxIndices];
};

// An IndexedAxis of backend/common/layout.h.
struct AxisParams {
  int64_t size;
  int64_t row_stride;
  uint32_t index_bytes;
  uint16_t index_is_signed;
  uint16_t is_mask;
};

// A dimension of the indices, for finding an update from its position.
struct PositionDim {
  int64_t size;
  int64_t update_stride;
};

// For algorithms/sort.metal, and the engines that read its result.
struct SortParams {
  // The distance between the slots of consecutive keys.
  int64_t row_pitch;
  uint32_t entry_count;
  // The entries that one SIMD group sorts.
  uint32_t tile_size;
  // The lowest bit of the digit that this pass sorts by.
  uint32_t digit_shift;
  // A row has at most 2^column_bits slots.
  uint32_t column_bits;
  // A thread takes 2^window_bits entries.
  uint32_t window_bits;
  // Whether this pass combines the totals of groups instead of single updates.
  uint32_t joins_groups;
  uint32_t is_compare_and_swap;
  // Whether the scratch buffer holds a count of the entries that are in use.
  uint32_t has_count;
};

// For algorithms/marks.metal.
struct MarkParams {
  // An element is nonzero if any of these bits is set.
  uint64_t value_bits;
  // A MarkTiles of backend/common/marks.h.
  uint32_t length;
  uint32_t tile_size;
  uint32_t tile_count;
  uint32_t bit_words;
  uint32_t words;
  // The SIMD groups that list the marks of one item of a batch.
  uint32_t listers;
  // The length of a list, and what it is padded with.
  uint32_t list_size;
  uint32_t padding;
  // A coordinate is position / stride % extent.
  uint32_t stride;
  uint32_t extent;
};

// For algorithms/key_table.metal and engines/groups.metal.
struct KeyParams {
  uint32_t key_words;
  // A sample takes one row in every 2^sample_bits.
  uint32_t sample_bits;
  // Whether to note the entry of each row.
  uint32_t notes_entries;
  // A sort takes its key from this column, starting at this bit.
  uint32_t column;
  uint32_t column_shift;
};

// For engines/fixed_point.metal.
struct MeanParams {
  // How many adjacent slots share a count.
  int64_t slots_per_count;
  uint32_t is_mean;
  // Whether a slot's own value is one more term.
  uint32_t counts_operand;
};

// What a pass does to the elements. The dtype is a run-time argument: all
// threads branch on it alike, while a template argument would multiply the
// kernels to compile.
struct Operation {
  Reduction reduction;
  Encoding encoding;
  uint32_t element_bytes;
  // The same as those two, unless the updates are widened as they are read.
  Encoding update_encoding;
  uint32_t update_bytes;
  // Whether each slot has a ticket, instead of each row.
  uint32_t ticket_per_slot;
  // The size of the hash table in scratch. See hash_table.metal, and for
  // table_bits key_table.metal too.
  uint32_t table_bits;
  uint32_t block_bits;
  uint32_t hash_seed;
  // The word that a new table is filled with.
  uint32_t fill;
  // The counts of the rows that engines/row_counts.metal selects.
  uint32_t least_count;
  uint32_t most_count;
  uint32_t position_ndim;
  // The words that launch/copy.metal copies.
  uint32_t word_count;
  MeanParams mean;
  SortParams sort;
  MarkParams marks;
  KeyParams keys;
};

// What a threadgroup keeps of the target in its own memory: nothing, every
// slot, or the slots that it updates most.
enum class TableKind : uint32_t { None, Copy, Cache };

// How a threadgroup goes through its updates. See launch/reduce.metal.
enum class Loop : uint32_t {
  // It samples its updates, and then picks one of the others.
  Sampled,
  // Each update goes straight to device memory.
  Direct,
  // Each update goes to the threadgroup's own table.
  Private,
  // Consecutive updates of one slot are combined first.
  Runs,
};

// How a reducing pass combines updates before they reach device memory.
struct Combining {
  Loop loop;
  TableKind table;
  // The slots that the table has room for.
  uint32_t slots;
  // The cells for each of those slots, a power of two.
  uint32_t replicas;
};

// A layout as a box with three sides: inner, middle and outer. The outer side
// is all the remaining dimensions. A threadgroup covers a tile of the box whose
// sides are powers of two, and moves `steps` times along the middle side.
struct LayoutParams {
  DimParams inner;
  DimParams middle;
  AxisParams axes[kMaxIndices];
  int64_t outer_size;
  int64_t origin;
  int64_t row_pitch;
  uint32_t outer_ndim;
  uint32_t axis_count;
  uint32_t clip;
  // The base-2 logarithms of a tile's sides.
  uint32_t inner_bits;
  uint32_t middle_bits;
  uint32_t outer_bits;
  uint32_t steps;
  // How many lanes away the thread most likely to share a slot is, or 0 if it
  // is in another SIMD group.
  uint32_t neighbor;
  Combining combining;
};
