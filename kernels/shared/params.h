// What the host and the shaders must agree on. Compiled as C++ and as Metal.

#pragma once

#ifdef __METAL_VERSION__
#include <metal_stdlib>
#else
#include <cstdint>
#endif

// Enumerators, as a constant would need an address space in Metal alone.
enum : uint32_t {
  // The same on every Apple GPU. MLX's own kernels rely on it too.
  kSimdWidth = 32,
  kSimdBits = 5,
  // Index arrays and masks that a kernel reads. The planner folds any more.
  kMaxIndices = 4,
  // The bits of a slot that a key holds. See table.metal.
  kKeyBits = 31,
};

// The parts of threadgroup memory, in words. It holds the tallies of a sample,
// then the keys of a cache, then cells. See launch/private_table.metal.
enum : uint32_t {
  // Two tallies, padded to 16 bytes.
  kTallyWords = 4,
  kCacheBits = 9,
  kCacheEntries = 1u << kCacheBits,
};

// The words that a thread of launch/copy.metal moves at once.
enum : uint32_t { kCopyPieceWords = 4 };

// 32-bit words in a cell of each monoid.
enum : uint32_t {
  kSingleWord = 1,
  kPairWords = 2,
  kProductWords = 3,
};

// The [[buffer(n)]] of each kernel argument.
enum : uint32_t {
  kTargetBinding = 0,
  kScratchBinding = 1,
  kSourceBinding = 2,
  kIndexBinding = 3,
  kWalkBinding = 7,
  kOuterDimsBinding = 8,
  kOperandBinding = 9,
  kOperationBinding = 10,
  kPositionDimsBinding = 11,
};

// See Dim and IndexedAxis in backend/common/layout.h.
struct WalkDim {
  int64_t size;
  int64_t update_stride;
  int64_t slot_stride;
  int64_t position_stride;
  int64_t index_strides[kMaxIndices];
};

struct WalkAxis {
  int64_t size;
  int64_t row_stride;
  uint32_t index_bytes;
  uint16_t index_is_signed;
  uint16_t is_mask;
};

// A dimension that positions count through, for finding the update at one.
struct PositionDim {
  int64_t size;
  int64_t update_stride;
};

// What a pass of the ordered engine needs. See sort.metal and those that
// include it.
struct Ordering {
  int64_t row_pitch;
  uint32_t entry_count;
  uint32_t tile_size;
  uint32_t tile_count;
  uint32_t digit_shift;
  uint32_t column_bits;
  uint32_t window_bits;
  uint32_t joins_groups;
  uint32_t compares;
};

// What a threadgroup keeps of the target in its own memory.
enum class Privacy : uint32_t { None, Copy, Cache };

// How a threadgroup goes through its updates. See launch/reduce.metal.
enum class Loop : uint32_t {
  // One of the others, as its sample suggests.
  Sampled,
  // Each by itself, straight to the device.
  Direct,
  // Each by itself, through the threadgroup's own memory.
  Private,
  // Each run on one slot is combined first.
  Runs,
};

// How a reducing pass combines updates before they reach the device.
struct Combining {
  Loop loop;
  Privacy privacy;
  // The slots that the threadgroup has cells for. Each has `replicas`, which is
  // a power of two.
  uint32_t slots;
  uint32_t replicas;
};

// A layout as a box with three sides: inner, middle and outer, the last being
// all remaining dimensions. A threadgroup is a tile whose sides are powers of
// two, and it takes `steps` steps along the middle side.
struct Walk {
  WalkDim inner;
  WalkDim middle;
  WalkAxis axes[kMaxIndices];
  int64_t outer_size;
  int64_t origin;
  int64_t row_pitch;
  uint32_t outer_ndim;
  uint32_t axis_count;
  uint32_t clip;
  uint32_t inner_bits;
  uint32_t middle_bits;
  uint32_t outer_bits;
  uint32_t steps;
  // Lanes to the thread most likely to share a slot, or 0 not to look.
  uint32_t neighbor;
  Combining combining;
};
