// A hash table that finds the first row with each key.
//
// Keys may be of any width, since an entry holds the number of a row and not
// its key. The keys are only read, so any thread can compare them through that
// number. An entry is its row xor a *tag*. A tag has ones in the bits of the
// row, and above them a part of the key's hash, which rules out most other keys
// without reading them. So an earlier row makes a greater entry. There are at
// least two entries for each row, so none in use is 0, which means empty, and
// linear probing ends.
//
// Invariant: an entry is empty until one compare-exchange gives it a row. From
// then on it only changes to an earlier row with the same key. So all rows with
// one key end their search at one entry, which is left with the first of them.

#pragma once

#include "kernels/algorithms/params.h"
#include "kernels/block/grid.metal"
#include "kernels/core/monoids.metal"

typedef const constant KeyTableParams& KeyParams;

enum : uint { kEmptyEntry = 0u };

// Keys of one word or two, which stay in registers.
template <typename T>
struct ShortKeys {
  typedef T Key;

  static T at(KeyParams, const device uchar* keys, uint row) {
    return reinterpret_cast<const device T*>(keys)[row];
  }

  static void store(KeyParams, device uchar* keys, uint row, T key) {
    reinterpret_cast<device T*>(keys)[row] = key;
  }

  static uint hash(KeyParams, uint seed, T key) {
    uint hash = with_word(seed, uint(key));
    return sizeof(T) == 8 ? with_word(hash, high_word(key)) : hash;
  }

  static bool equal(KeyParams, T a, T b) {
    return a == b;
  }
};

// Keys of any number of words. They have the same hashes as ShortKeys.
struct AnyKeys {
  typedef const device uint* Key;

  static Key at(KeyParams params, const device uchar* keys, uint row) {
    return reinterpret_cast<Key>(keys) + size_t(row) * size_t(params.key_words);
  }

  static void store(KeyParams params, device uchar* keys, uint row, Key key) {
    device uint* words = reinterpret_cast<device uint*>(keys) +
        size_t(row) * size_t(params.key_words);
    for (uint i = 0u; i < params.key_words; i++) {
      words[i] = key[i];
    }
  }

  static uint hash(KeyParams params, uint seed, Key key) {
    uint hash = seed;
    for (uint i = 0u; i < params.key_words; i++) {
      hash = with_word(hash, key[i]);
    }
    return hash;
  }

  static bool equal(KeyParams params, Key a, Key b) {
    uint differences = 0u;
    for (uint i = 0u; i < params.key_words; i++) {
      differences |= a[i] ^ b[i];
    }
    return differences == 0u;
  }
};

// Where a key's search has got to.
struct Probe {
  uint entry;
  uint tag;
};

inline Probe start_probe(KeyParams params, uint hash) {
  uint bits = params.bits;
  Probe probe = {hash >> (32u - bits), ~(hash << bits)};
  return probe;
}

inline uint next_entry(KeyParams params, Probe probe) {
  return low_bits(probe.entry + 1u, params.bits);
}

// Whether an entry that holds `seen` is that of the key.
template <typename Keys>
inline bool is_entry_of(
    KeyParams params,
    const device uchar* keys,
    uint seen,
    Probe probe,
    typename Keys::Key key) {
  uint row = seen ^ probe.tag;
  return row < params.rows &&
      Keys::equal(params, Keys::at(params, keys, row), key);
}

// Gives an entry a value if it is empty. Returns what it held before.
inline uint claim(device metal::atomic_uint* entry, uint value) {
  uint seen = load_word(entry);
  while (seen == kEmptyEntry && !compare_exchange(entry, seen, value)) {
  }
  return seen;
}

// Returns the row's entry.
template <typename Keys>
inline uint insert(
    device metal::atomic_uint* table,
    const device uchar* keys,
    KeyParams params,
    uint seed,
    uint row) {
  typename Keys::Key key = Keys::at(params, keys, row);
  Probe probe = start_probe(params, Keys::hash(params, seed, key));
  uint own = probe.tag ^ row;
  for (;; probe.entry = next_entry(params, probe)) {
    device metal::atomic_uint* entry = table + probe.entry;
    uint seen = claim(entry, own);
    if (seen == kEmptyEntry) {
      return probe.entry;
    }
    if (is_entry_of<Keys>(params, keys, seen, probe, key)) {
      if (own > seen) {
        metal::atomic_fetch_max_explicit(entry, own, RELAXED);
      }
      return probe.entry;
    }
  }
}

struct Found {
  // The first row with the key, or kNoRow.
  uint row;
  // The entry after the last that the search read.
  uint next;
};

// A KeyTable's entries come from the user's program, which may have overwritten
// them all. So its search also ends when it is back at its start.
template <typename Keys, bool IsLasting>
inline Found find(
    const device uint* table,
    const device uchar* keys,
    KeyParams params,
    uint seed,
    typename Keys::Key key) {
  Probe probe = start_probe(params, Keys::hash(params, seed, key));
  uint start = probe.entry, seen;
  do {
    seen = table[probe.entry];
    probe.entry = next_entry(params, probe);
    seen = IsLasting && probe.entry == start ? uint(kEmptyEntry) : seen;
  } while (seen != kEmptyEntry &&
           !is_entry_of<Keys>(params, keys, seen, probe, key));
  Found found = {seen == kEmptyEntry ? kNoRow : seen ^ probe.tag, probe.entry};
  return found;
}

// A row writes only to an entry that is empty or has a later row. So a common
// key would keep its entry hot until an early row had arrived. To prevent that,
// an earlier pass takes one row in every 2^bits. Only about that many rows,
// those before a key's first sampled one, are then left to write.
inline uint sampled_row(uint sample, uint bits) {
  // At a varying offset, so that no periodic key escapes.
  return sample << bits | hash_key(sample) >> (32u - bits);
}

template <typename Keys>
[[kernel]] void insert_sample(
    device metal::atomic_uint* table [[buffer(0)]],
    const device uchar* keys [[buffer(1)]],
    const constant KeyTableParams& params [[buffer(2)]],
    const constant uint& seed [[buffer(3)]],
    const constant uint& bits [[buffer(4)]],
    GRID_ARGUMENTS) {
  Items<uint> samples = items_of<uint>(GRID);
  for (uint i = samples.first; i < samples.end; i += kSimdWidth) {
    insert<Keys>(table, keys, params, seed, sampled_row(i, bits));
  }
}

template <typename Keys>
[[kernel]] void insert_keys(
    device metal::atomic_uint* table [[buffer(0)]],
    const device uchar* keys [[buffer(1)]],
    const constant KeyTableParams& params [[buffer(2)]],
    const constant uint& seed [[buffer(3)]],
    device uint* entry_of_row [[buffer(4)]],
    const constant uint& notes_entries [[buffer(5)]],
    GRID_ARGUMENTS) {
  Items<uint> rows = items_of<uint>(GRID);
  for (uint row = rows.first; row < rows.end; row += kSimdWidth) {
    uint entry = insert<Keys>(table, keys, params, seed, row);
    if (notes_entries != 0u) {
      entry_of_row[row] = entry;
    }
  }
}

// Stores the first row with the key of each query, or -1.
template <typename Keys, bool IsLasting>
[[kernel]] void find_keys(
    const device uint* table [[buffer(0)]],
    const device uchar* keys [[buffer(1)]],
    const constant KeyTableParams& params [[buffer(2)]],
    const constant uint& seed [[buffer(3)]],
    const device uchar* queries [[buffer(4)]],
    device uint* rows [[buffer(5)]],
    GRID_ARGUMENTS) {
  Items<uint> items = items_of<uint>(GRID);
  for (uint i = items.first; i < items.end; i += kSimdWidth) {
    typename Keys::Key key = Keys::at(params, queries, i);
    rows[i] = find<Keys, IsLasting>(table, keys, params, seed, key).row;
  }
}
