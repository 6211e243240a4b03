// Makes and reads the bitmaps that backend/common/bitmap.h describes.

#pragma once

#include <bit>
#include <cstring>
#include <numeric>

#include "mlx_scatter64/backend/common/bitmap.h"
#include "mlx_scatter64/backend/cpu/runtime/scratch.h"
#include "mlx_scatter64/backend/cpu/runtime/threads.h"

namespace mlx_scatter64::cpu {

class Bitmap {
 public:
  Bitmap(const BitmapTiles& tiles, uint32_t* words)
      : tiles_(tiles), bits_(words), counts_(words + tiles.bit_words()) {}

  /** Marks the elements of a tile for which `test(position)` holds. */
  template <typename Test>
  void mark(int64_t tile, Test test) const {
    uint32_t count = 0;
    for (int64_t at = tile * tiles_.size, end = at + tiles_.size; at < end;
         at += kChunk) {
      uint8_t flags[kChunk];
      // A loop of a fixed length becomes a few vector comparisons.
      if (at + kChunk <= tiles_.length) {
#pragma GCC unroll 1
        for (int64_t i = 0; i < kChunk; ++i) {
          flags[i] = test(at + i);
        }
      } else {
        for (int64_t i = 0; i < kChunk; ++i) {
          flags[i] = at + i < tiles_.length && test(at + i);
        }
      }
      auto chunk = packed(flags, count);
      std::memcpy(bits_ + at / 32, &chunk, sizeof(chunk));
    }
    counts_[tile] = count;
  }

  /** Call it once, when every tile is marked. Returns total(). */
  int32_t sum_counts() const {
    counts_[tiles_.count] = 0;
    std::exclusive_scan(counts_, counts_ + tiles_.count + 1, counts_, 0u);
    return total();
  }

  int32_t total() const {
    return counts_[tiles_.count];
  }

  /**
   * Stores the position of each marked element of a tile at its place in
   * `list`, unless that is `size` or more. Returns the range of those places.
   */
  std::pair<int64_t, int64_t> list(int64_t tile, int32_t* list, int64_t size)
      const {
    auto begin = std::min<int64_t>(counts_[tile], size);
    auto end = std::min<int64_t>(counts_[tile + 1], size);
    for (auto at = tile * tiles_.size, next = begin; next < end; at += kChunk) {
      uint64_t chunk;
      std::memcpy(&chunk, bits_ + at / 32, sizeof(chunk));
      for (; chunk != 0 && next < end; chunk &= chunk - 1) {
        list[next++] = at + std::countr_zero(chunk);
      }
    }
    return {begin, end};
  }

 private:
  static constexpr int64_t kChunk = BitmapTiles::kChunk;

  // Turns flags of 0 or 1 into bits, and adds their sum to `count`.
  static uint64_t packed(const uint8_t* flags, uint32_t& count) {
    // Multiplying by these gathers the eight flags of a word, or their sum, in
    // its top byte.
    constexpr uint64_t kGatherBits = 0x0102040810204080;
    constexpr uint64_t kSumBytes = 0x0101010101010101;
    uint64_t eights[kChunk / 8];
    std::memcpy(eights, flags, sizeof(eights));
    auto sums = std::accumulate(eights, std::end(eights), uint64_t{0});
    if (sums == 0) {
      return 0;
    }
    count += sums * kSumBytes >> 56;
    uint64_t bits = 0;
    for (int i = 0; i < kChunk / 8; ++i) {
      bits |= eights[i] * kGatherBits >> 56 << 8 * i;
    }
    return bits;
  }

  BitmapTiles tiles_;
  uint32_t* bits_;
  uint32_t* counts_;
};

/**
 * The rows for which `test(row)` holds. Threads share the work, on the
 * assumption that a test costs about as much as reading one int32.
 */
class MarkedRows {
 public:
  MarkedRows(int64_t rows, auto test)
      : tiles_(rows), words_(tiles_.words()), bitmap_(tiles_, words_.data()) {
    for_each_tile([&](int64_t tile) { bitmap_.mark(tile, test); });
    bitmap_.sum_counts();
  }

  int32_t count() const {
    return bitmap_.total();
  }

  /** Stores them all, in order. */
  void list(int32_t* rows) const {
    for_each_tile([&](int64_t tile) { bitmap_.list(tile, rows, count()); });
  }

 private:
  void for_each_tile(auto run) const {
    constexpr double kStepsPerRow = sizeof(int32_t) * tuning::kStepsPerByte;
    parallel_each(tiles_.count, tiles_.size * kStepsPerRow, run);
  }

  BitmapTiles tiles_;
  Scratch<uint32_t> words_;
  Bitmap bitmap_;
};

} // namespace mlx_scatter64::cpu
