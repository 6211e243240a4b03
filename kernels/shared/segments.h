// What both backends know of a call on grouped entries. ops/segments.h defines
// the terms.

#pragma once

#include "kernels/shared/encoding.h"

enum class SegmentReduction : uint32_t { Sum, Mean, Maximum, Minimum };

// Whether a maximum or minimum gives its value, or is an argmax or an argmin.
// Those give the number of the first entry with that value, as int64, or -1 if
// there is none. To them, zeros of either sign are equal.
enum class Winner : uint32_t { Value, Entry, EntryIgnoringNans };

// The arrays that such a call may have. Each has the batch as its first axis.
// The two sides list theirs in the same order.
enum SegmentInput : uint32_t {
  kTargetOffsets,
  kTargetOrder,
  kTargetIds,
  kTargetRows,
  kTargetGate,
  kSourceOffsets,
  kSourceOrder,
  kSourceIds,
  kSourceRows,
  kSourceGate,
  kWeights,
  kGateWeights,
  kSegmentInputs,
};

struct SegmentLayout {
  // The elements from one item of the batch to the next, or 0 if all share one.
  int64_t item_strides[kSegmentInputs];
  // An integer's *key* has its bits, with some flipped. Keys are unsigned, and
  // the greater one wins a maximum or a minimum.
  uint64_t element_bits;
  uint64_t key_flip;
  // The size of each array's elements, or 0 if the call has no such array.
  uint32_t element_bytes[kSegmentInputs];
  uint32_t batch;
  // These are for one item.
  uint32_t entries;
  uint32_t targets;
  uint32_t sources;
  uint32_t heads;
  uint32_t channels;
  // The elements of a row.
  uint32_t width;
  // The same, or 0 if one row stands for every source.
  uint32_t source_pitch;
  uint32_t is_transposed;
  uint32_t result_bytes;
  SegmentReduction reduction;
  Winner winner;
  Encoding encoding;
};
