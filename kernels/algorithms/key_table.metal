// A hash table that finds the first row with each key.
//
// Keys may be of any width, since an entry holds the number of a row and not
// its key. The keys are only read, so any thread can compare them through that
// number. The bits above the row hold a tag, which is a part of the key's hash
// and rules out most other keys without reading them. There are at least two
// entries for each row, so no row and tag look like an empty entry, and linear
// probing ends.
//
// Invariant: an entry is empty until one compare-exchange gives it a row. From
// then on it only changes to an earlier row with the same key. So all rows with
// one key end their search at one entry, which is left with the first of them.

#pragma once

#include "kernels/algorithms/params.h"
#include "kernels/block/grid.metal"
#include "kernels/core/monoids.metal"

typedef const constant KeyTableParams& KeyParams;

enum : uint { kEmptyEntry = ~0u };

// As in mlx_scatter64/backend/cpu/runtime/hash.h, a hash starts as the seed,
// and the high half of a product makes every bit depend on that.
inline uint mixed_in(uint hash, uint word) {
  ulong product = ulong(hash ^ word) * ulong(kGoldenRatio);
  return (low_word(product) ^ high_word(product)) * kGoldenRatio;
}

// Keys of one word or two, which stay in registers.
template <typename T>
struct ShortKeys {
  typedef T Key;

  static T at(KeyParams, const device uchar* keys, uint row) {
    return reinterpret_cast<const device T*>(keys)[row];
  }

  static uint hash(KeyParams params, T key) {
    uint hash = mixed_in(params.seed, uint(key));
    return sizeof(T) == 8 ? mixed_in(hash, high_word(key)) : hash;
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

  static uint hash(KeyParams params, Key key) {
    uint hash = params.seed;
    for (uint i = 0u; i < params.key_words; i++) {
      hash = mixed_in(hash, key[i]);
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
  Probe probe = {hash >> (32u - bits), hash << bits};
  return probe;
}

inline uint next_entry(KeyParams params, Probe probe) {
  return low_bits(probe.entry + 1u, params.bits);
}

// Whether an entry that holds `seen`, which is not empty, is that of the key.
template <typename Keys>
inline bool is_entry_of(
    KeyParams params,
    const device uchar* keys,
    uint seen,
    Probe probe,
    typename Keys::Key key) {
  uint row = seen ^ probe.tag;
  return row >> params.bits == 0u &&
      Keys::equal(params, Keys::at(params, keys, row), key);
}

// Returns the row's entry.
template <typename Keys>
inline uint insert(
    device metal::atomic_uint* table,
    const device uchar* keys,
    KeyParams params,
    uint row) {
  typename Keys::Key key = Keys::at(params, keys, row);
  Probe probe = start_probe(params, Keys::hash(params, key));
  uint own = probe.tag | row;
  for (;; probe.entry = next_entry(params, probe)) {
    device metal::atomic_uint* entry = table + probe.entry;
    uint seen = load_word(entry);
    while (seen == kEmptyEntry && !compare_exchange(entry, seen, own)) {
    }
    if (seen == kEmptyEntry) {
      return probe.entry;
    }
    if (is_entry_of<Keys>(params, keys, seen, probe, key)) {
      if (own < seen) {
        metal::atomic_fetch_min_explicit(entry, own, RELAXED);
      }
      return probe.entry;
    }
  }
}

template <typename Keys>
[[kernel]] void insert_keys(
    device metal::atomic_uint* table [[buffer(0)]],
    const device uchar* keys [[buffer(1)]],
    const constant KeyTableParams& params [[buffer(2)]],
    device uint* entry_of_row [[buffer(3)]],
    const constant uint& notes_entries [[buffer(4)]],
    GRID_ARGUMENTS) {
  Items<uint> rows = items_of<uint>(GRID);
  for (uint row = rows.first; row < rows.end; row += kSimdWidth) {
    uint entry = insert<Keys>(table, keys, params, row);
    if (notes_entries != 0u) {
      entry_of_row[row] = entry;
    }
  }
}

// A row writes only to an entry that is empty or has a later row. So a common
// key would keep its entry hot until an early row had arrived. To prevent that,
// this kernel runs first, and inserts one row in every 2^bits. Only about that
// many rows, those before a key's first sampled one, are then left to write.
template <typename Keys>
[[kernel]] void insert_sample(
    device metal::atomic_uint* table [[buffer(0)]],
    const device uchar* keys [[buffer(1)]],
    const constant KeyTableParams& params [[buffer(2)]],
    const constant uint& bits [[buffer(3)]],
    GRID_ARGUMENTS) {
  Items<uint> samples = items_of<uint>(GRID);
  for (uint i = samples.first; i < samples.end; i += kSimdWidth) {
    // At a varying offset, so that no periodic key escapes.
    insert<Keys>(table, keys, params, i << bits | hash_key(i) >> (32u - bits));
  }
}

// Stores the first row with the key of each query, or -1.
template <typename Keys>
[[kernel]] void find_keys(
    device uint* rows [[buffer(0)]],
    const device uchar* queries [[buffer(1)]],
    const device uint* table [[buffer(2)]],
    const device uchar* keys [[buffer(3)]],
    const constant KeyTableParams& params [[buffer(4)]],
    GRID_ARGUMENTS) {
  Items<uint> items = items_of<uint>(GRID);
  for (uint i = items.first; i < items.end; i += kSimdWidth) {
    typename Keys::Key key = Keys::at(params, queries, i);
    Probe probe = start_probe(params, Keys::hash(params, key));
    uint seen;
    do {
      seen = table[probe.entry];
      probe.entry = next_entry(params, probe);
    } while (seen != kEmptyEntry &&
             !is_entry_of<Keys>(params, keys, seen, probe, key));
    rows[i] = seen == kEmptyEntry ? ~0u : seen ^ probe.tag;
  }
}
