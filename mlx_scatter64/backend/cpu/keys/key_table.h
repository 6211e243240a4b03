// A lock-free hash table that finds the first row with each key. It works as
// the GPU's does, and kernels/algorithms/key_table.metal states the invariant.

#pragma once

#include <atomic>

#include "mlx_scatter64/backend/common/key_table.h"
#include "mlx_scatter64/backend/cpu/keys/key_list.h"
#include "mlx_scatter64/backend/cpu/runtime/threads.h"

namespace mlx_scatter64::cpu {

/**
 * What one thread does with a table. Loops take a copy of it, so the compiler
 * knows that no store changes it.
 */
template <typename Keys>
struct KeyProbe {
  static constexpr uint32_t kEmpty = 0, kNoRow = ~0u;
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  Keys keys;
  uint32_t rows;
  /** The bits of an entry that come from the hash. */
  uint32_t tag_mask;
  std::atomic<uint32_t>* entries = nullptr;
  /** There are 2^bits entries. */
  int bits = 0;

  /** An entry xor a tag is a row if the entry is in use and has that tag. */
  bool is_row(uint32_t row) const {
    return row < rows;
  }

  /** A row whose key is safe to read. */
  uint32_t or_zero(uint32_t row) const {
    return row & -uint32_t{is_row(row)};
  }

  /** The first row with the query's key, or -1. */
  [[gnu::noinline]] int32_t find(Keys queries, int64_t query) const {
    auto hash = queries.hash(query);
    auto at = home(hash);
    do {
      auto row = seek(at, hash);
      if (!is_row(row) || keys.has_key(row, queries.at(query))) {
        return is_row(row) ? row : -1;
      }
    } while (advance(at, hash));
    return -1;
  }

  /** The same for each of `count` queries. */
  void find_each(Keys queries, int64_t count, bool prefetches, int32_t* found)
      const {
    const auto own = *this;
    own.for_each(queries, count, prefetches, [&](auto i, uint32_t row) {
      // Hits and misses may both be common, so neither takes a branch.
      uint32_t is_hit = own.is_row(row);
      is_hit &= own.keys.has_key(own.or_zero(row), queries.at(i));
      uint32_t is_miss = (row | own.tag_mask) == kNoRow;
      found[i] = row | -is_miss;
      if (is_hit + is_miss == 0) [[unlikely]] {
        found[i] = find(queries, i);
      }
    });
  }

  void find_in_parallel(
      Keys queries,
      int64_t count,
      bool prefetches,
      int32_t* found) const {
    parallel_ranges(count, tuning::kStepsPerKey, [&](auto begin, auto end) {
      find_each(queries.from(begin), end - begin, prefetches, found + begin);
    });
  }

  /** Inserts a range of rows whose keys no other row has. */
  void add_distinct(int64_t begin, int64_t end) const {
    const auto own = *this;
    constexpr int64_t kAhead = tuning::kKeysAhead;
    uint64_t hashes[kAhead] = {};
    for (auto row = begin - kAhead; row < end; ++row) {
      auto& hash = hashes[uint64_t(row) % kAhead];
      if (row >= begin) {
        own.claim(hash, row);
      }
      if (row + kAhead < end) {
        hash = own.keys.hash(row + kAhead);
        __builtin_prefetch(own.entries + own.home(hash), 1);
      }
    }
  }

  /** Returns the row that the key's entry held, or kNoRow if it had none. */
  [[gnu::noinline]] uint32_t insert(uint32_t row) const {
    auto hash = keys.hash(row);
    auto tag = tag_of(hash);
    for (auto at = home(hash);;) {
      auto held = seek(at, hash), seen = held ^ tag;
      if (is_row(held) && !keys.has_key(held, keys.at(row))) {
        advance(at, hash);
      } else if (
          held < row ||
          entries[at].compare_exchange_weak(seen, tag ^ row, kRelaxed)) {
        return is_row(held) ? held : kNoRow;
      }
    }
  }

  /**
   * Calls `visit` with each query, and an entry xor the query's tag. The entry
   * is on the query's search, and is nearly always the one at which that ends.
   */
  template <typename Visit>
  void for_each(Keys queries, int64_t count, bool prefetches, Visit visit)
      const {
    if (!prefetches) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < count; ++i) {
        auto hash = queries.hash(i);
        visit(i, entries[home(hash)].load(kRelaxed) ^ tag_of(hash));
      }
      return;
    }
    // A query misses the cache for its entry, and then for that row's key. So
    // it goes through three stages, kAhead queries apart.
    constexpr int64_t kAhead = tuning::kKeysAhead;
    uint64_t hashes[kAhead] = {};
    uint32_t held[kAhead] = {};
    for (int64_t i = -2 * kAhead; i < count; ++i) {
      auto& hash = hashes[uint64_t(i) % kAhead];
      auto& row = held[uint64_t(i) % kAhead];
      if (i >= 0) {
        visit(i, row);
      }
      auto at = home(hash);
      row = seek(at, hash);
      keys.prefetch(or_zero(row));
      if (i + 2 * kAhead < count) {
        queries.prefetch(i + tuning::kInputsAhead);
        hash = queries.hash(i + 2 * kAhead);
        __builtin_prefetch(entries + home(hash));
      }
    }
  }

 private:
  uint32_t home(uint64_t hash) const {
    return hash >> (64 - bits);
  }

  uint32_t tag_of(uint64_t hash) const {
    return hash | ~tag_mask;
  }

  // Moves to the next entry. Returns false if that is where the search began.
  bool advance(uint32_t& at, uint64_t hash) const {
    at = (at + 1) & ((1u << bits) - 1);
    return at != home(hash);
  }

  // Moves on to an entry that is empty or has the hash's tag, and returns the
  // entry xor that tag. One branch tests for both, as either may be common.
  uint32_t seek(uint32_t& at, uint64_t hash) const {
    auto tag = tag_of(hash);
    do {
      auto seen = entries[at].load(kRelaxed);
      if (uint64_t{seen} * ((seen ^ tag) & tag_mask) == 0) [[likely]] {
        return seen ^ tag;
      }
    } while (advance(at, hash));
    return kNoRow;
  }

  void claim(uint64_t hash, uint32_t row) const {
    auto at = home(hash);
    do {
      auto seen = entries[at].load(kRelaxed);
      if (seen == kEmpty &&
          entries[at].compare_exchange_strong(
              seen, tag_of(hash) ^ row, kRelaxed)) {
        return;
      }
    } while (advance(at, hash));
  }
};

} // namespace mlx_scatter64::cpu
