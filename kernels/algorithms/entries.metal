// What sort.metal sorts. An *entry* has 64 bits: its key in the high word, and
// in the low word the position of an update or the number of a row.

#pragma once

#include "kernels/core/monoids.metal"

// The key of a dropped update, which sorts last.
enum : uint { kNoKey = ~0u };

struct Entries {
  const device ulong* list;
  uint count;
};

inline ulong entry_at(Entries entries, uint index) {
  return index < entries.count ? entries.list[index] : from_words(0u, kNoKey);
}

inline uint key_at(Entries entries, uint index) {
  return high_word(entry_at(entries, index));
}

inline uint position_at(Entries entries, uint index) {
  return low_word(entry_at(entries, index));
}
