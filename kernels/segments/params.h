// The arguments that the host passes to the kernels in this folder.

#pragma once

#include "kernels/shared/params.h"
#include "kernels/shared/segments.h"

enum : uint32_t {
  // A piece of a long segment has 2^kPieceBits parts. See pieces.metal.
  kPieceBits = 8,
  kPieceSize = 1u << kPieceBits,
  kMostLevels = 3,
  // The words of a total in totals.metal. Any other has kSingleWord.
  kScaledSumWords = 4,
  kIntegerMeanWords = 5,
  kFirstBestWords = 3,
  kSummaryWords = 3,
  // A threadgroup of offsets.metal, and the offsets that it takes.
  kOffsetThreads = 256,
  kOffsetTileSize = 16 * kOffsetThreads,
};

// Divides a number below 2^31 by a multiplication and a shift.
struct Divisor {
  uint32_t divisor;
  uint32_t multiplier;
  uint32_t shift;
};

// Numbers the threads of a pass. Each item of the batch has some *units* of
// work, such as segments. Each unit has some threads, equally many for each
// head.
struct UnitParams {
  // The pass's first unit, counted through the whole batch.
  uint32_t first;
  Divisor by_units;
  Divisor by_threads;
  Divisor by_head_threads;
};

// See group.metal.
struct GroupParams {
  // By the entries and the keys of one item, and those of the whole batch.
  Divisor by_entries;
  Divisor by_keys;
  uint32_t entries;
  uint32_t keys;
  uint32_t id_words;
  // What is added to a negative id.
  uint32_t wrap;
  uint32_t order_groups;
};

// See pieces.metal.
struct LevelParams {
  // The levels of pieces whose totals are ready.
  uint32_t levels;
  // Whether this pass writes the result, or the next level.
  uint32_t is_last;
  // For one item of the batch: the slots of all levels, and those before each.
  uint32_t slots;
  uint32_t slots_before[kMostLevels + 1u];
};

// See offsets.metal.
struct OffsetParams {
  // Of one item of the batch.
  uint32_t length;
  uint32_t tiles;
  uint32_t element_bytes;
  uint32_t is_signed;
  // 1 if each item's result begins with an extra 0.
  uint32_t leading_zeros;
  uint32_t joined_totals;
};
