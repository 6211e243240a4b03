// The kernel that copies a contiguous array. Each site is a piece of four
// words. It is moved as a packed vector, which needs only the alignment of one
// word.

#pragma once

#include "kernels/core/elements.metal"
#include "kernels/core/site.metal"

template <typename Path>
[[kernel]] void copy_words(ARRAY_ARGUMENTS, CONTEXT_ARGUMENTS) {
  Path path = Path::start(CONTEXT);
  for (uint step = 0; step < path.steps; step++) {
    int piece = site_at(path, step).slot;
    reinterpret_cast<device packed_uint4*>(target)[piece] =
        reinterpret_cast<const device packed_uint4*>(source)[piece];
  }
  // Up to three words are left over, and the first threads take one each.
  uint count = operation.word_count;
  if (uint(path.first) < count % kCopyPieceWords) {
    uint word = count - 1u - uint(path.first);
    copy_as<uint>(target, word, source, word);
  }
}
