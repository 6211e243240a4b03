// The size of the hash table that both backends find keys with.

#pragma once

#include <algorithm>
#include <bit>

#include "mlx_scatter64/core/spec.h"

namespace mlx_scatter64 {

inline int64_t key_bytes(const mx::array& keys) {
  return keys.shape(-1) * keys.itemsize();
}

/** The keys in an array of any shape, with a key along its last axis. */
inline int64_t key_count(const mx::array& keys) {
  return keys.size() / keys.shape(-1);
}

/**
 * Whether a lookup's table holds its queries, and not its keys. That takes more
 * passes, so the queries must be fewer by some margin.
 */
inline bool hashes_queries(int64_t keys, int64_t queries) {
  constexpr int64_t kMargin = 4096;
  return 2 * queries + kMargin <= keys;
}

/** The table has 2^bits entries, which is at least two for each row. */
inline int table_bits(int64_t rows, int64_t queries) {
  // Searches are shorter in an emptier table. So a small one is made larger, if
  // there are enough queries to repay clearing it.
  constexpr int64_t kRoomyEntriesPerRow = 32, kMostRoomyEntries = 1 << 20;
  auto roomy =
      std::min({kRoomyEntriesPerRow * rows, kMostRoomyEntries, queries});
  return std::bit_width<uint64_t>(std::max({2 * rows, roomy, int64_t{2}}) - 1);
}

} // namespace mlx_scatter64
