// What the host and every family of kernels must agree on. Each family has its
// own arguments in a params.h beside its code.

#pragma once

#include "kernels/shared/reductions.h"

// These are enumerators because Metal would want an address space on a
// constant, and C++ would not.
enum : uint32_t {
  // The same on every Apple GPU. MLX's own kernels rely on it too.
  kSimdWidth = 32,
  kSimdBits = 5,
  // The elements that a thread loads together. See core/batch.metal.
  kBatchSize = 4,
  // The most counts that one thread sums. See block/scan.metal.
  kFewCounts = 16,
  // A kernel numbers its own arguments from 0. Those that tell a thread which
  // work is its own begin at this [[buffer(n)]].
  kLaunchBinding = 16,
};

// The words in a cell of each kind of monoid.
enum : uint32_t {
  kSingleWord = 1,
  kPairWords = 2,
  kProductWords = 3,
  // The integers of shared/fixed_point.h.
  kFixed32Words = 3,
  kFixed64Words = 5,
  // See scatter/engines/softmax.metal.
  kSoftmaxCellWords = 4,
};

// See block/grid.metal.
struct GridParams {
  int64_t items;
  // The most items that one thread takes.
  uint32_t steps;
  uint32_t simd_groups_in_threadgroup;
};

// What a scatter does to its elements. The dtype is a run-time argument: all
// threads branch on it alike, while a template argument would multiply the
// kernels to compile.
struct Operation {
  Reduction reduction;
  Encoding encoding;
  uint32_t element_bytes;
  // The same as those two, unless the updates are widened as they are read.
  Encoding update_encoding;
  uint32_t update_bytes;
  // For a sum of floats, the sign bit of a word if it subtracts, and else 0.
  uint32_t sign_flip;
  uint32_t is_mean;
  // Whether a float32 sum has a table of residues. See core/float_sum.metal.
  uint32_t has_residues;
};
