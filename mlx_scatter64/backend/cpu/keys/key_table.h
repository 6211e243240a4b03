// A lock-free hash table that finds the first row with each key. It works as
// the GPU's does, and kernels/algorithms/key_table.metal states the invariant.

#pragma once

#include <atomic>
#include <span>

#include "mlx_scatter64/backend/common/key_table.h"
#include "mlx_scatter64/backend/cpu/keys/key_list.h"
#include "mlx_scatter64/backend/cpu/runtime/threads.h"

namespace mlx_scatter64::cpu {

/** The entry that a key's search has reached, and that key's tag. */
struct Search {
  uint32_t at;
  uint32_t tag;
};

/**
 * What one thread does with a table. Loops take a copy of it, so the compiler
 * knows that no store changes it.
 */
template <typename Keys>
struct KeyProbe {
  static constexpr uint32_t kEmpty = 0, kNoRow = ~0u;
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  Keys keys;
  /** How many keys there is room for. An entry's row is less. */
  uint32_t rows;
  /** The bits of an entry that come from the hash. */
  uint32_t tag_mask;
  std::atomic<uint32_t>* entries = nullptr;
  /** There are 2^bits entries. */
  int bits = 0;
  /** Whether other threads write too. If not, a store replaces an exchange. */
  bool is_shared = true;

  /** An entry xor a tag is a row if the entry is in use and has that tag. */
  bool is_row(uint32_t row) const {
    return row < rows;
  }

  /** The first row with the query's key, or -1. */
  [[gnu::noinline]] int32_t find(Keys queries, int64_t query) const {
    auto [at, tag] = start(queries.hash(query));
    // If a program has overwritten a KeyTable's entries, none may be empty.
    for (auto left = size_t{1} << bits; left > 0; --left, at = next(at)) {
      auto seen = entries[at].load(kRelaxed), row = seen ^ tag;
      if (seen == kEmpty) {
        break;
      }
      if (is_row(row) && keys.has_key(row, queries.at(query))) {
        return row;
      }
    }
    return -1;
  }

  /** The same for each of `count` queries. */
  void find_each(Keys queries, int64_t count, bool is_large, int32_t* found)
      const {
    const auto own = *this;
    own.for_each(queries, count, is_large, [&](auto i, uint32_t row, Search) {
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
      bool is_large,
      int32_t* found) const {
    parallel_ranges(count, tuning::kStepsPerKey, [&](auto begin, auto end) {
      find_each(queries.from(begin), end - begin, is_large, found + begin);
    });
  }

  /**
   * Cuts `count` inserts into ranges, and calls `run` with each. If they are
   * few, one thread takes them all, and so needs no compare-exchange.
   */
  void share_inserts(int64_t count, auto run) {
    is_shared = count >= tuning::kSharedKeys;
    parallel_ranges(count, is_shared ? tuning::kStepsPerKey : 0, run);
  }

  /** Returns the row that the key's entry held, or kNoRow if it had none. */
  uint32_t insert(uint32_t row, Search search) const {
    for (auto [at, tag] = search;;) {
      auto seen = entries[at].load(kRelaxed), held = seen ^ tag;
      if (seen != kEmpty &&
          !(is_row(held) && keys.has_key(held, keys.at(row)))) {
        at = next(at);
      } else if (held < row || replace(at, seen, tag ^ row)) {
        return seen == kEmpty ? kNoRow : held;
      }
    }
  }

  /** Inserts `count` rows from `first` on, whose keys no other row has. */
  void add_distinct(uint32_t first, int64_t count) const {
    const auto own = *this;
    Search searches[kAhead] = {};
    for (int64_t i = -kAhead; i < count; ++i) {
      auto& search = searches[uint64_t(i) % kAhead];
      if (i >= 0) {
        own.claim(search, first + i);
      }
      if (i + kAhead < count) {
        search = own.start(own.keys.hash(first + i + kAhead));
        __builtin_prefetch(own.entries + search.at);
      }
    }
  }

  /**
   * Calls `visit(i, row, search)` for each query. Its search has passed only
   * the entries of other keys, and is nearly always at its end. `row` is what
   * that entry held a little earlier, xor the tag. A table `is_large` if it has
   * too many keys for the cache.
   */
  [[gnu::always_inline]] void
  for_each(Keys queries, int64_t count, bool is_large, auto visit) const {
    if (!is_large) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < count; ++i) {
        auto search = start(queries.hash(i));
        visit(i, entries[search.at].load(kRelaxed) ^ search.tag, search);
      }
      return;
    }
    Block block;
    for (int64_t first = 0; first < count; first += kBlock) {
      int length = std::min(kBlock, count - first);
      search_block(queries.from(first), length, block);
      for (int i = 0; i < kAhead; ++i) {
        block.rows[length + i] = 0;
        keys.prefetch(or_zero(block.rows[i]));
      }
      for (int i = 0; i < length; ++i) {
        keys.prefetch(or_zero(block.rows[i + kAhead]));
        visit(first + i, block.rows[i], Search{block.at[i], block.tags[i]});
      }
    }
  }

 private:
  static constexpr int64_t kBlock = tuning::kKeyBlock;
  static constexpr int kAhead = tuning::kKeysAhead;

  // The searches of a block of queries, with room to prefetch past its end.
  struct Block {
    uint32_t at[kBlock + kAhead];
    uint32_t tags[kBlock];
    uint32_t rows[kBlock + kAhead];
  };

  // A loop over one search would often mispredict where that ends. So all the
  // searches of a block advance together, by one entry at a time. Each round
  // lists, without a branch, the searches that are still open.
  [[gnu::always_inline]] void
  search_block(Keys queries, int length, Block& block) const {
    for (int i = 0; i < length; ++i) {
      auto [at, tag] = start(queries.hash(i));
      block.at[i] = at;
      block.tags[i] = tag;
    }
    for (int i = 0; i < kAhead; ++i) {
      block.at[length + i] = 0;
      __builtin_prefetch(entries + block.at[i]);
    }
    uint32_t open[kBlock];
    int listed = 0;
    auto read = [&](uint32_t i) {
      auto seen = entries[block.at[i]].load(kRelaxed);
      block.rows[i] = seen ^ block.tags[i];
      open[listed] = i;
      listed += (seen != kEmpty) & !is_row(seen ^ block.tags[i]);
    };
    for (int i = 0; i < length; ++i) {
      __builtin_prefetch(entries + block.at[i + kAhead]);
      read(i);
    }
    for (auto i : std::span(open, listed)) {
      // It may run on into the next cache line.
      __builtin_prefetch(entries + block.at[i] + 4);
    }
    for (int step = 0; step < tuning::kKeySteps && listed > 0; ++step) {
      for (auto i : std::span(open, std::exchange(listed, 0))) {
        block.at[i] = next(block.at[i]);
        read(i);
      }
    }
  }

  Search start(uint64_t hash) const {
    return {uint32_t(hash >> (64 - bits)), uint32_t(hash) | ~tag_mask};
  }

  uint32_t next(uint32_t at, uint32_t steps = 1) const {
    return (at + steps) & ((1u << bits) - 1);
  }

  // A row whose key is safe to read.
  uint32_t or_zero(uint32_t row) const {
    return row & -uint32_t{is_row(row)};
  }

  bool replace(uint32_t at, uint32_t seen, uint32_t entry) const {
    if (is_shared) {
      return entries[at].compare_exchange_strong(seen, entry, kRelaxed);
    }
    entries[at].store(entry, kRelaxed);
    return true;
  }

  void claim(Search search, uint32_t row) const {
    auto [at, tag] = search;
    // The first steps take no branch, as it would often be mispredicted.
    for (int step = 0; step < 2; ++step) {
      at = next(at, entries[at].load(kRelaxed) != kEmpty);
    }
    while (!(entries[at].load(kRelaxed) == kEmpty &&
             replace(at, kEmpty, tag ^ row)) &&
           (at = next(at)) != search.at) {
    }
  }
};

} // namespace mlx_scatter64::cpu
