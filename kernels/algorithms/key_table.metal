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
//
// A pass has the keys as its source, and the table has 2^table_bits entries. A
// row's number takes as many bits.

#pragma once

#include "kernels/core/monoids.metal"
#include "kernels/core/site.metal"

enum : uint { kEmptyEntry = ~0u };

// As in mlx_scatter64/backend/cpu/hash.h, a hash starts as the seed, and the
// high half of a product makes every bit depend on that.
inline uint mixed_in(uint hash, uint word) {
  ulong product = ulong(hash ^ word) * ulong(kGoldenRatio);
  return (low_word(product) ^ high_word(product)) * kGoldenRatio;
}

// Keys of one word or two, which stay in registers.
template <typename T>
struct ShortKeys {
  typedef T Key;

  static T at(Arrays, const device uchar* keys, uint row) {
    return reinterpret_cast<const device T*>(keys)[row];
  }

  static uint hash(Arrays arrays, T key) {
    uint hash = mixed_in(arrays.operation->hash_seed, uint(key));
    return sizeof(T) == 8 ? mixed_in(hash, high_word(key)) : hash;
  }

  static bool equal(Arrays, T a, T b) {
    return a == b;
  }
};

// Keys of any number of words. They have the same hashes as ShortKeys.
struct AnyKeys {
  typedef const device uint* Key;

  static Key at(Arrays arrays, const device uchar* keys, uint row) {
    return reinterpret_cast<Key>(keys) +
        size_t(row) * size_t(arrays.operation->keys.key_words);
  }

  static uint hash(Arrays arrays, Key key) {
    uint hash = arrays.operation->hash_seed;
    for (uint i = 0u; i < arrays.operation->keys.key_words; i++) {
      hash = mixed_in(hash, key[i]);
    }
    return hash;
  }

  static bool equal(Arrays arrays, Key a, Key b) {
    uint differences = 0u;
    for (uint i = 0u; i < arrays.operation->keys.key_words; i++) {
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

inline Probe start_probe(Arrays arrays, uint hash) {
  uint bits = arrays.operation->table_bits;
  Probe probe = {hash >> (32u - bits), hash << bits};
  return probe;
}

inline uint next_entry(Arrays arrays, Probe probe) {
  return low_bits(probe.entry + 1u, arrays.operation->table_bits);
}

// Whether an entry that holds `seen`, which is not empty, is that of the key.
template <typename Keys>
inline bool
is_entry_of(Arrays arrays, uint seen, Probe probe, typename Keys::Key key) {
  uint row = seen ^ probe.tag;
  return row >> arrays.operation->table_bits == 0u &&
      Keys::equal(arrays, Keys::at(arrays, arrays.source, row), key);
}

// Inserts a row into the target, and returns its entry.
template <typename Keys>
inline uint insert(Arrays arrays, uint row) {
  typename Keys::Key key = Keys::at(arrays, arrays.source, row);
  Probe probe = start_probe(arrays, Keys::hash(arrays, key));
  uint own = probe.tag | row;
  for (;; probe.entry = next_entry(arrays, probe)) {
    device metal::atomic_uint* entry = as_words(arrays.target) + probe.entry;
    uint seen = load_word(entry);
    while (seen == kEmptyEntry && !compare_exchange(entry, seen, own)) {
    }
    if (seen == kEmptyEntry) {
      return probe.entry;
    }
    if (is_entry_of<Keys>(arrays, seen, probe, key)) {
      if (own < seen) {
        metal::atomic_fetch_min_explicit(entry, own, RELAXED);
      }
      return probe.entry;
    }
  }
}

// A direct action. The scratch buffer may get the entry of each row.
template <typename Keys>
struct InsertKey {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    uint entry = insert<Keys>(arrays, uint(site.slot));
    if (arrays.operation->keys.notes_entries != 0u) {
      store_element(arrays.scratch, site.slot, 4u, entry);
    }
  }
};

// A row writes only to an entry that is empty or has a later row. So a common
// key would keep its entry hot until an early row had arrived. To prevent that,
// this direct action runs first, and inserts one row in every s. Only the rows
// before a key's first sampled row are then left to write, which is about s.
struct InsertSample {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    uint bits = arrays.operation->keys.sample_bits, stretch = uint(site.slot);
    // At a varying offset, so that no periodic key escapes.
    insert<AnyKeys>(
        arrays, stretch << bits | hash_key(stretch) >> (32u - bits));
  }
};

// A direct action that stores the first row with the key of each query, or -1.
// The queries are the lookup buffer, and the finished table is the scratch.
template <typename Keys>
struct FindKey {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    typename Keys::Key key = Keys::at(arrays, arrays.lookup, uint(site.slot));
    Probe probe = start_probe(arrays, Keys::hash(arrays, key));
    uint seen;
    do {
      seen = uint(load_element(arrays.scratch, probe.entry, 4u));
      probe.entry = next_entry(arrays, probe);
    } while (seen != kEmptyEntry &&
             !is_entry_of<Keys>(arrays, seen, probe, key));
    uint row = seen == kEmptyEntry ? ~0u : seen ^ probe.tag;
    store_element(arrays.target, site.slot, 4u, row);
  }
};
