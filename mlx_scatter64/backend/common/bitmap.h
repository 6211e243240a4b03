// The *bitmap* of a sequence has one bit for each of its elements, with enough
// counts that threads can list the marked elements in order without waiting for
// one another. `nonzero` marks its true elements, and `group` the first row
// with each key.
//
// The sequence is cut into tiles. In 32-bit words, its bitmap is:
//
//   the bits of each tile, lowest first, and 0 past the end of the sequence;
//   for each tile, how many elements are marked in the tiles before it;
//   how many are marked in all.

#pragma once

#include <algorithm>
#include <cstdint>

namespace mlx_scatter64 {

struct BitmapTiles {
  /** Tiles are whole chunks of this many bits, which the CPU takes at once. */
  static constexpr int64_t kChunk = 64;
  // One SIMD group sums the counts, so tiles grow once there are kMostTiles.
  static constexpr int64_t kLeastChunks = 4;
  static constexpr int64_t kMostTiles = 4096;

  /** The sequence may not be empty. */
  explicit BitmapTiles(int64_t length) : length(length) {
    auto chunks = (length - 1) / kChunk + 1;
    auto each = std::max((chunks - 1) / kMostTiles + 1, kLeastChunks);
    size = std::min(each, chunks) * kChunk;
    count = (length - 1) / size + 1;
  }

  int64_t bit_words() const {
    return count * size / 32;
  }

  /** An even number, so that the next bitmap in a batch is aligned too. */
  int64_t words() const {
    return bit_words() + (count + 2) / 2 * 2;
  }

  int64_t length;
  /** The elements in a tile, and the number of tiles. */
  int64_t size;
  int64_t count;
};

} // namespace mlx_scatter64
