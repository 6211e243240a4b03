// Copies and fills contiguous memory. Each item is a piece of four words. It is
// moved as a packed vector, which needs only the alignment of one word.

#pragma once

#include "kernels/algorithms/params.h"
#include "kernels/block/grid.metal"
#include "kernels/core/batch.metal"

template <uint N>
inline void
copy_pieces(device uint* to, const device uint* from, thread Items<uint>& at) {
  for (; at.first + (N - 1u) * kSimdWidth < at.end;
       at.first += N * kSimdWidth) {
    Batch<uint4, N> pieces;
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      pieces.items[i] = reinterpret_cast<const device packed_uint4*>(
          from)[at.first + i * kSimdWidth];
    }
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      reinterpret_cast<device packed_uint4*>(to)[at.first + i * kSimdWidth] =
          pieces.items[i];
    }
  }
}

template <typename Offset>
inline void fill_pieces(device uint* to, uint4 piece, Items<Offset> at) {
  device packed_uint4* pieces = reinterpret_cast<device packed_uint4*>(to);
  Offset span = kBatchSize * kSimdWidth;
  for (; at.first + span - Offset(kSimdWidth) < at.end; at.first += span) {
    SCATTER64_UNROLL
    for (Offset i = 0; i < span; i += kSimdWidth) {
      pieces[at.first + i] = piece;
    }
  }
  for (; at.first < at.end; at.first += kSimdWidth) {
    pieces[at.first] = piece;
  }
}

// In these two, up to three of the `count` words are left over at the end, and
// the first threads take one each.

[[kernel]] void copy_words(
    device uint* to [[buffer(0)]],
    const device uint* from [[buffer(1)]],
    const constant uint& count [[buffer(2)]],
    GRID_ARGUMENTS) {
  Items<uint> pieces = items_of<uint>(GRID);
  if (pieces.first < count % kCopyPieceWords) {
    uint word = count - 1u - pieces.first;
    to[word] = from[word];
  }
  copy_pieces<kBatchSize>(to, from, pieces);
  copy_pieces<1>(to, from, pieces);
}

[[kernel]] void repeat_element(
    device uint* to [[buffer(0)]],
    const device uchar* element [[buffer(1)]],
    const constant uint& count [[buffer(2)]],
    const constant uint& bytes [[buffer(3)]],
    GRID_ARGUMENTS) {
  ulong bits = load_element(element, 0, bytes);
  uint low = uint(bits) *
      (bytes == 1u       ? 0x01010101u
           : bytes == 2u ? 0x10001u
                         : 1u);
  uint high = bytes == 8u ? uint(bits >> 32) : low;
  Items<uint> pieces = items_of<uint>(GRID);
  if (pieces.first < count % kCopyPieceWords) {
    uint word = count - 1u - pieces.first;
    to[word] = word % 2u == 0u ? low : high;
  }
  fill_pieces(to, uint4(low, high, low, high), pieces);
}

template <typename Offset>
[[kernel]] void fill_words(
    device uint* to [[buffer(0)]],
    const constant uint& word [[buffer(1)]],
    GRID_ARGUMENTS) {
  fill_pieces(to, uint4(word), items_of<Offset>(GRID));
}
