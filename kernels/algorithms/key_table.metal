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
// A pass has the keys as its source, and the table has 2^table_bits entries.

#pragma once

#include "kernels/core/monoids.metal"
#include "kernels/core/site.metal"

enum : uint { kEmptyEntry = ~0u };

// A key, whose first two words are in registers.
struct Key {
  const device uint* words;
  ulong head;
};

inline Key key_of_row(Arrays arrays, const device uchar* keys, uint row) {
  uint count = arrays.operation->keys.key_words;
  const device uint* words =
      reinterpret_cast<const device uint*>(keys) + size_t(row) * size_t(count);
  Key key = {words, 0u};
  if (count == 2u) {
    key.head = *reinterpret_cast<const device ulong*>(words);
  } else {
    key.head = from_words(words[0], words[metal::min(count - 1u, 1u)]);
  }
  return key;
}

// Without the shift, words that differ only in their top bits would crowd
// together.
inline uint mixed_in(uint hash, uint word) {
  hash += word;
  return hash_key(hash ^ hash >> 15);
}

inline uint hash_of(Arrays arrays, Key key) {
  uint hash = mixed_in(hash_key(low_word(key.head)), high_word(key.head));
  for (uint i = 2u; i < arrays.operation->keys.key_words; i++) {
    hash = mixed_in(hash, key.words[i]);
  }
  return hash;
}

inline bool has_key(Arrays arrays, uint row, Key key) {
  Key own = key_of_row(arrays, arrays.source, row);
  bool is_same = own.head == key.head;
  for (uint i = 2u; i < arrays.operation->keys.key_words; i++) {
    is_same = is_same && own.words[i] == key.words[i];
  }
  return is_same;
}

// Where a key's search has got to.
struct Probe {
  uint entry;
  uint tag;
};

inline Probe start_probe(Arrays arrays, Key key) {
  uint hash = hash_of(arrays, key), bits = arrays.operation->table_bits;
  Probe probe = {hash >> (32u - bits), hash << bits};
  return probe;
}

// Whether an entry that holds `seen`, which is not empty, is that of the key.
inline bool is_entry_of(Arrays arrays, uint seen, Probe probe, Key key) {
  uint row = seen ^ probe.tag;
  return row >> arrays.operation->table_bits == 0u && has_key(arrays, row, key);
}

inline uint next_entry(Arrays arrays, Probe probe) {
  return low_bits(probe.entry + 1u, arrays.operation->table_bits);
}

// A direct action. The table is the target, and the scratch buffer may get the
// entry of each row.
//
// A row writes only to an entry that is empty or has a later row. So a common
// key would make its entry hot until an early row had arrived. To prevent that,
// a first pass inserts a sample: one row in every s. Only the rows before a
// key's first sampled row are then left to write, and they number about s.
struct InsertKey {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    const constant KeyParams& params = arrays.operation->keys;
    uint row = uint(site.slot);
    if (params.sample_bits > 0u) {
      // At a varying offset, so that no periodic key escapes.
      uint offset = hash_key(row) >> (32u - params.sample_bits);
      row = (row << params.sample_bits) + offset;
    }
    Key key = key_of_row(arrays, arrays.source, row);
    Probe probe = start_probe(arrays, key);
    uint own = probe.tag | row;
    for (;; probe.entry = next_entry(arrays, probe)) {
      device metal::atomic_uint* entry = as_words(arrays.target) + probe.entry;
      uint seen = load_word(entry);
      while (seen == kEmptyEntry && !compare_exchange(entry, seen, own)) {
      }
      if (seen == kEmptyEntry) {
        break;
      }
      if (is_entry_of(arrays, seen, probe, key)) {
        if (own < seen) {
          metal::atomic_fetch_min_explicit(entry, own, RELAXED);
        }
        break;
      }
    }
    if (params.notes_entries != 0u) {
      store_element(arrays.scratch, row, 4u, probe.entry);
    }
  }
};

// A direct action that stores the first row with the key of each query, or -1.
// The queries are the lookup buffer, and the finished table is the scratch.
struct FindKey {
  enum : uint { kVisitsDropped = 0 };

  template <typename Offset>
  static void apply(Arrays arrays, Site<Offset> site) {
    Key key = key_of_row(arrays, arrays.lookup, uint(site.slot));
    Probe probe = start_probe(arrays, key);
    uint seen;
    do {
      seen = uint(load_element(arrays.scratch, probe.entry, 4u));
      probe.entry = next_entry(arrays, probe);
    } while (seen != kEmptyEntry && !is_entry_of(arrays, seen, probe, key));
    uint row = seen == kEmptyEntry ? ~0u : seen ^ probe.tag;
    store_element(arrays.target, site.slot, 4u, row);
  }
};
