// Copies and fills contiguous memory. Each item is a piece of four words. It is
// moved as a packed vector, which needs only the alignment of one word.

#pragma once

#include "kernels/algorithms/params.h"
#include "kernels/block/grid.metal"

template <typename Offset>
[[kernel]] void copy_words(
    device uint* to [[buffer(0)]],
    const device uint* from [[buffer(1)]],
    const constant uint& count [[buffer(2)]],
    GRID_ARGUMENTS) {
  Items<Offset> pieces = items_of<Offset>(GRID);
  for (Offset i = pieces.first; i < pieces.end; i += kSimdWidth) {
    reinterpret_cast<device packed_uint4*>(to)[i] =
        reinterpret_cast<const device packed_uint4*>(from)[i];
  }
  // Up to three words are left over, and the first threads take one each.
  if (uint(pieces.first) < count % kCopyPieceWords) {
    uint word = count - 1u - uint(pieces.first);
    to[word] = from[word];
  }
}

template <typename Offset>
[[kernel]] void fill_words(
    device uint* to [[buffer(0)]],
    const constant uint& word [[buffer(1)]],
    GRID_ARGUMENTS) {
  Items<Offset> pieces = items_of<Offset>(GRID);
  for (Offset i = pieces.first; i < pieces.end; i += kSimdWidth) {
    reinterpret_cast<device packed_uint4*>(to)[i] = uint4(word);
  }
}
