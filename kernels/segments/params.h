// The arguments that the host passes to the kernels in this folder.

#pragma once

#include "kernels/shared/params.h"
#include "kernels/shared/segments.h"

enum : uint32_t {
  // A piece of a long segment has 2^kPieceBits parts. See pieces.metal.
  kPieceBits = 8,
  kPieceSize = 1u << kPieceBits,
  // The words of a total in totals.metal. Any other has kSingleWord.
  kScaledSumWords = 4,
  kIntegerMeanWords = 5,
  kSummaryWords = 3,
  // A threadgroup of offsets.metal, and the offsets that it takes.
  kOffsetThreads = 256,
  kOffsetTileSize = 16 * kOffsetThreads,
};

// Numbers the threads of a pass. Each item of the batch has `units` units of
// work, such as segments, and each unit has `threads` threads.
struct UnitParams {
  // Counted through the whole batch.
  uint32_t first;
  uint32_t units;
  uint32_t threads;
};

// See pieces.metal.
struct LevelParams {
  // The levels of pieces whose totals are ready.
  uint32_t levels;
  // Whether this pass writes the result, or the next level.
  uint32_t is_last;
  // The slots of all levels, for one item of the batch.
  uint32_t slots;
};

// See offsets.metal.
struct OffsetParams {
  // Of one item of the batch.
  uint32_t length;
  uint32_t tiles;
  uint32_t element_bytes;
  uint32_t is_signed;
};
