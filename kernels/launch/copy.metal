// The kernel that copies contiguous words. Its sites are whole pieces, which as
// packed vectors need only the alignment of a word.

#pragma once

#include "kernels/core/elements.metal"
#include "kernels/launch/flat.metal"

template <typename Path>
[[kernel]] void copy_words(ARRAY_ARGUMENTS, CONTEXT_ARGUMENTS) {
  Path path = Path::start(CONTEXT);
  for (uint step = 0; step < path.steps; step++) {
    int piece = site_at(path, step).slot;
    reinterpret_cast<device packed_uint4*>(target)[piece] =
        reinterpret_cast<const device packed_uint4*>(source)[piece];
  }
  // The first threads each take one of the words that fill no piece.
  uint count = operation.word_count;
  if (uint(path.first) < count % kCopyPieceWords) {
    uint word = count - 1u - uint(path.first);
    copy_as<uint>(target, word, source, word);
  }
}
