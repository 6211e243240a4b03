// A lock-free hash table that finds the first row with each key. It works as
// the GPU's does, and kernels/algorithms/key_table.metal states the invariant.

#pragma once

#include <atomic>
#include <mutex>

#include "mlx_scatter64/backend/common/key_table.h"
#include "mlx_scatter64/backend/cpu/keys/key_list.h"
#include "mlx_scatter64/backend/cpu/runtime/scratch.h"
#include "mlx_scatter64/backend/cpu/runtime/threads.h"

namespace mlx_scatter64::cpu {

/**
 * What one thread does with a table. Loops take a copy of it, so the compiler
 * knows that no store changes it.
 */
template <typename Keys>
struct KeyProbe {
  static constexpr uint32_t kEmpty = ~0u;
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  Keys keys;
  uint32_t tag_mask;
  std::atomic<uint32_t>* entries = nullptr;
  /** There are 2^bits entries. */
  int bits = 0;

  /** An entry xor a tag is a row if the entry is in use and has that tag. */
  bool is_row(uint32_t row) const {
    return row < ~tag_mask;
  }

  /** A row whose key is safe to read. */
  uint32_t or_zero(uint32_t row) const {
    return row & -uint32_t{is_row(row)};
  }

  /** The first row with the query's key, or -1. */
  [[gnu::noinline]] int32_t find(Keys queries, int64_t query) const {
    auto hash = queries.hash(query);
    for (auto at = home(hash);; at = next(at)) {
      auto row = seek(at, hash);
      if (!is_row(row) || keys.has_key(row, queries.at(query))) {
        return is_row(row) ? row : -1;
      }
    }
  }

  /** Returns the row that the key's entry held, or kEmpty if it had none. */
  [[gnu::noinline]] uint32_t insert(uint32_t row) const {
    auto hash = keys.hash(row);
    uint32_t tag = hash & tag_mask;
    for (auto at = home(hash);;) {
      auto held = seek(at, hash), seen = held ^ tag;
      if (is_row(held) && !keys.has_key(held, keys.at(row))) {
        at = next(at);
      } else if (
          held < row ||
          entries[at].compare_exchange_weak(seen, tag | row, kRelaxed)) {
        return is_row(held) ? held : kEmpty;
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
        visit(i, entries[home(hash)].load(kRelaxed) ^ (hash & tag_mask));
      }
      return;
    }
    // A query misses the cache for its entry, and then for that row's key. So
    // it goes through three stages, kAhead queries apart.
    constexpr int64_t kAhead = tuning::kKeysAhead;
    uint64_t hashes[kAhead] = {};
    uint32_t rows[kAhead] = {};
    for (int64_t i = -2 * kAhead; i < count; ++i) {
      auto& hash = hashes[uint64_t(i) % kAhead];
      auto& row = rows[uint64_t(i) % kAhead];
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

  uint32_t next(uint32_t at) const {
    return (at + 1) & ((1u << bits) - 1);
  }

  // Moves on to an entry that is empty or has the hash's tag, and returns the
  // entry xor that tag. One branch tests for both, as either may be common.
  uint32_t seek(uint32_t& at, uint64_t hash) const {
    for (uint32_t tag = hash & tag_mask;; at = next(at)) {
      auto seen = entries[at].load(kRelaxed);
      if (uint64_t{~seen} * ((seen ^ tag) & tag_mask) == 0) [[likely]] {
        return seen ^ tag;
      }
    }
  }
};

template <typename Keys>
class KeyTable {
 public:
  /**
   * Inserts every row, into a table that suits that many later queries.
   *
   * Unless `earlier` is null, it gets for each row an earlier row with its key.
   * First rows, and those in displaced(), get their own numbers instead.
   */
  KeyTable(Keys keys, int64_t rows, int64_t queries, int32_t* earlier)
      : rows_(rows), earlier_(earlier) {
    int full_bits = table_bits(rows, queries);
    probe_ = {keys, ~0u << full_bits};
    // Much data has few keys, which fit in a table that stays in the cache.
    if (full_bits <= tuning::kSmallTableBits + 1 ||
        !try_insert(tuning::kSmallTableBits, tuning::kSmallTableKeys)) {
      try_insert(full_bits, rows);
    }
  }

  /** The most that its entries take. */
  static double bytes_for(int64_t rows, int64_t queries) {
    return sizeof(*Probe::entries) << table_bits(rows, queries);
  }

  /** The rows that held an entry until an earlier row took it. */
  const std::vector<int32_t>& displaced() const {
    return displaced_;
  }

  /** The first row with the same key. */
  int32_t first_row(int64_t row) const {
    return probe_.find(probe_.keys, row);
  }

  /** For each of `count` queries, stores the first row with its key, or -1. */
  void find(Keys queries, int64_t count, int32_t* found) const {
    const auto probe = probe_;
    probe.for_each(queries, count, prefetches(), [&](auto i, uint32_t row) {
      // Hits and misses may both be common, so neither takes a branch.
      uint32_t is_hit = probe.is_row(row);
      is_hit &= probe.keys.has_key(probe.or_zero(row), queries.at(i));
      uint32_t is_miss = (row | probe.tag_mask) == Probe::kEmpty;
      found[i] = row | -is_miss;
      if (is_hit + is_miss == 0) [[unlikely]] {
        found[i] = probe_.find(queries, i);
      }
    });
  }

 private:
  using Probe = KeyProbe<Keys>;

  // A thread may add a whole block before it sees that there are too many keys.
  static_assert(
      tuning::kSmallTableKeys + kMostRangeThreads * tuning::kKeyBlock <
      int64_t{1} << tuning::kSmallTableBits);

  bool prefetches() const {
    return key_count_ > tuning::kCachedKeys;
  }

  // Starts afresh with 2^bits entries, and gives up past `most_keys`.
  bool try_insert(int bits, int64_t most_keys) {
    entries_ = Scratch<std::atomic<uint32_t>>(int64_t{1} << bits);
    probe_.entries = entries_.data();
    probe_.bits = bits;
    key_count_ = 0;
    displaced_.clear();
    fill_in_parallel<uint32_t>(probe_.entries, 1ll << bits, Probe::kEmpty);

    std::mutex mutex;
    parallel_ranges(rows_, tuning::kStepsPerKey, [&](auto begin, auto end) {
      std::vector<int32_t> displaced;
      while (begin < end && key_count_ <= most_keys) {
        auto count = std::min(tuning::kKeyBlock, end - begin);
        insert_block(begin, count, displaced);
        begin += count;
      }
      std::lock_guard lock(mutex);
      displaced_.insert(displaced_.end(), displaced.begin(), displaced.end());
    });
    return key_count_ <= most_keys;
  }

  void
  insert_block(uint32_t first, int64_t count, std::vector<int32_t>& displaced) {
    const auto probe = probe_;
    auto block = probe.keys.from(first);
    int32_t unused[tuning::kKeyBlock];
    auto* earlier = earlier_ ? earlier_ + first : unused;
    int64_t added = 0;
    probe.for_each(block, count, prefetches(), [&](auto i, uint32_t held) {
      uint32_t row = first + i;
      if (held > row || !probe.keys.has_key(held, block.at(i))) [[unlikely]] {
        held = probe_.insert(row);
        if (held == Probe::kEmpty) {
          ++added;
        } else if (held > row) {
          displaced.push_back(held);
        }
        held = std::min(held, row);
      }
      earlier[i] = held;
    });
    if (added > 0) {
      key_count_ += added;
    }
  }

  int64_t rows_;
  int32_t* earlier_;
  Probe probe_;
  Scratch<std::atomic<uint32_t>> entries_{0};
  std::atomic<int64_t> key_count_ = 0;
  std::vector<int32_t> displaced_;
};

} // namespace mlx_scatter64::cpu
