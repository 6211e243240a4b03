// How a batch of new keys changes the counts of a KeyTable.

#pragma once

#include "kernels/shared/encoding.h"

// A table's entries are one axis of an array, and there are two for each key.
enum : uint32_t { kMaxTableKeys = 1u << 29 };

struct TableCounts {
  uint32_t size;
  // The keys that found no room. It stops growing at kMaxTableKeys.
  uint32_t dropped;
};

// The id of a batch's new key `number`, or -1 if only `limit` keys fit.
inline uint32_t new_id(uint32_t size, uint32_t number, uint32_t limit) {
  return size + number < limit ? size + number : ~0u;
}

// How many keys take a table from `size` to `new_size`, within its capacity.
inline uint32_t appended(uint32_t size, uint32_t new_size, uint32_t capacity) {
  return size < new_size && new_size <= capacity ? new_size - size : 0u;
}

inline TableCounts
after_insert(TableCounts before, uint32_t new_keys, uint32_t limit) {
  uint32_t wanted = before.size + new_keys;
  uint32_t size = wanted < limit ? wanted : limit;
  uint32_t dropped = before.dropped + (wanted - size);
  TableCounts after = {
      size, dropped < kMaxTableKeys ? dropped : uint32_t(kMaxTableKeys)};
  return after;
}
