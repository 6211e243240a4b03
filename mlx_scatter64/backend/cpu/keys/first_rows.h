// A table of key_table.h that is built for one call, from all of a list's rows.

#pragma once

#include <mutex>

#include "mlx_scatter64/backend/cpu/keys/key_table.h"
#include "mlx_scatter64/backend/cpu/runtime/scratch.h"

namespace mlx_scatter64::cpu {

/** The most that the entries of a FirstRows take. */
inline double table_bytes(int64_t rows, int64_t queries) {
  return sizeof(uint32_t) << table_bits(rows, queries);
}

template <typename Keys>
class FirstRows {
 public:
  /**
   * Inserts every row, into a table that suits that many later queries.
   *
   * Unless `earlier` is null, it gets for each row an earlier row with its key.
   * First rows, and those in displaced(), get their own numbers instead.
   *
   * With `only_if_cached`, it gives up once the distinct keys are too many for
   * the cache, and does not try at all for a short list. is_complete() tells.
   */
  FirstRows(
      Keys keys,
      int64_t rows,
      int64_t queries,
      int32_t* earlier,
      bool only_if_cached = false)
      : earlier_(earlier) {
    int full_bits = table_bits(rows, queries);
    probe_ = {keys, uint32_t(rows), ~0u << full_bits};
    // Much data has few keys, which fit in a table that stays in the cache.
    is_complete_ = full_bits > tuning::kSmallTableBits + 1 &&
        try_insert(tuning::kSmallTableBits,
                   only_if_cached ? tuning::kCachedKeys
                                  : tuning::kSmallTableKeys);
    if (!is_complete_ && !only_if_cached) {
      is_complete_ = try_insert(full_bits, rows);
    }
  }

  bool is_complete() const {
    return is_complete_;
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
    probe_.find_each(queries, count, is_large(), found);
  }

  void find_in_parallel(Keys queries, int64_t count, int32_t* found) const {
    probe_.find_in_parallel(queries, count, is_large(), found);
  }

 private:
  using Probe = KeyProbe<Keys>;

  // A thread may add a whole block before it sees that there are too many keys.
  static_assert(
      tuning::kSmallTableKeys + kMostRangeThreads * tuning::kKeyBlock <
      int64_t{1} << tuning::kSmallTableBits);

  bool is_large() const {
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
    probe_.share_inserts(probe_.rows, [&](auto begin, auto end) {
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
    probe.for_each(
        block, count, is_large(), [&](auto i, uint32_t held, Search search) {
          uint32_t row = first + i;
          if (held > row || !probe.keys.has_key(held, block.at(i)))
              [[unlikely]] {
            held = probe.insert(row, search);
            if (held == Probe::kNoRow) {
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

  int32_t* earlier_;
  bool is_complete_;
  Probe probe_;
  Scratch<std::atomic<uint32_t>> entries_{0};
  std::atomic<int64_t> key_count_ = 0;
  std::vector<int32_t> displaced_;
};

} // namespace mlx_scatter64::cpu
