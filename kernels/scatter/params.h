// The arguments that the host passes to the kernels in this folder. The terms
// are defined in docs/dev/metal-backend.md.

#pragma once

#include "kernels/algorithms/params.h"

// The index arrays and masks that one kernel can read. The planner merges any
// further index arrays in a pass of their own.
enum : uint32_t { kMaxIndices = 4 };

// In engines/prefix.metal, the entries of one thread and of one SIMD group.
enum : uint32_t { kStretchSize = 16, kBlockBits = 9 };

// The binary places of LayoutParams::per_column.
enum : uint32_t { kPerColumnBits = 16 };

// Threadgroup memory holds the tallies of a sample, then the keys of a cache,
// then cells. See launch/private_table.metal.
enum : uint32_t {
  // Three tallies, padded to 16 bytes.
  kTallyWords = 4,
  // A thread clears its share of the cache with one store of a vector.
  kEntriesPerThread = 4,
  // The room for keys, which limits the threads of a pass that has a cache.
  kCacheKeys = 512,
};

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
  // What an index that is out of range becomes: an end of the axis, or -1.
  int64_t if_below;
  int64_t if_above;
  uint32_t index_bytes;
  uint16_t index_is_signed;
  uint16_t is_mask;
};

// A dimension of the indices, for finding an update from its position. A list
// of these runs from the innermost outwards, and its last has size 0.
struct PositionDim {
  uint64_t size;
  int64_t update_stride;
};

// See engines/fixed_point.metal.
struct MeanParams {
  // How many adjacent slots share a count.
  int64_t slots_per_count;
  // Whether a slot's own value is one more term.
  uint32_t counts_operand;
};

// See engines/prefix.metal.
struct AtomicParams {
  uint64_t identity;
  Reduction reduction;
  uint32_t element_bytes;
  uint32_t count;
  // All ones, or 0 if one update serves every position.
  uint32_t position_mask;
};

// See engines/ordered.metal.
struct OrderParams {
  // The distance between the slots of consecutive keys.
  int64_t row_pitch;
  uint32_t entry_count;
  // A row has at most 2^column_bits slots.
  uint32_t column_bits;
  // A thread takes 2^window_bits entries.
  uint32_t window_bits;
  // Whether this pass combines the totals of groups instead of single updates.
  uint32_t joins_groups;
};

// What a threadgroup keeps of the cells in its own memory: nothing, every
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
  // Each run of updates to one slot is combined, and goes to device memory.
  Runs,
};

// How a reducing pass combines updates before they reach device memory.
struct Combining {
  Loop loop;
  TableKind table;
  // The slots of a copy.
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
  // The base-2 logarithms of a tile's sides.
  uint32_t inner_bits;
  uint32_t middle_bits;
  uint32_t outer_bits;
  uint32_t steps;
  // How far the threadgroup moves at each step.
  uint32_t rows_per_step;
  uint32_t threads;
  // The cache has 2^cache_bits entries.
  uint32_t cache_bits;
  // These four are for the flat path, whose tile is exactly as wide as the
  // inner side. This is one over that width.
  uint32_t per_column;
  // The distance between the slots of consecutive indices.
  uint32_t index_pitch;
  // What is added to a negative index. It is 0 for an unsigned dtype.
  uint32_t wrap;
  // Whether each index is a slot, and its place in its array is its position.
  uint32_t indices_are_slots;
  // How many lanes away the thread most likely to share a run is, or 0 if it is
  // in another SIMD group.
  uint32_t neighbor;
  Combining combining;
};
