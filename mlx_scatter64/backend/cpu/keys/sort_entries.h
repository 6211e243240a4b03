// What the CPU's sort moves, and how threads share a pass over it.
//
// An *entry* has 64 bits: the number of a row in its low bits, and above them a
// *prefix* of the row's key. The prefix takes from each column only the bits
// that its values span, so it often holds the whole key.

#pragma once

#include <bit>
#include <numeric>
#include <span>

#include "mlx_scatter64/backend/cpu/indexing/functors.h"
#include "mlx_scatter64/backend/cpu/indexing/indices.h"
#include "mlx_scatter64/backend/cpu/keys/sort.h"
#include "mlx_scatter64/backend/cpu/runtime/threads.h"

namespace mlx_scatter64::cpu::sorting {

using Entry = uint64_t;

/** The places from `begin` to `end`, cut into a piece for each thread. */
struct Pieces {
  int64_t begin;
  int64_t end;
  int threads;

  /** Calls `run(piece, begin, end)` for each. */
  void each(auto run) const {
    if (threads == 1) {
      return run(0, begin, end);
    }
    parallel_for(threads, threads, [&](int64_t piece, int) {
      // A copy, so the compiler knows that no store changes what it captured.
      auto own = run;
      auto start = [&](int64_t n) {
        return begin + (end - begin) * n / threads;
      };
      own(piece, start(piece), start(piece + 1));
    });
  }

  /** Joins what `measure(begin, end)` gives for each. */
  auto reduce(auto measure, auto join) const {
    if (threads == 1) {
      return measure(begin, end);
    }
    std::vector<decltype(measure(0, 0))> results(threads);
    each([&](int piece, int64_t first, int64_t last) {
      results[piece] = measure(first, last);
    });
    return std::accumulate(
        results.begin() + 1, results.end(), results[0], join);
  }
};

/** Calls `loop(key_of)`, where `key_of(row)` is a sort key of that column. */
void with_keys(const SortColumn& column, auto loop) {
  with_bits(column.dtype, [&]<typename Bits>(Bits) {
    Strided<Bits> elements(column.data, 0, column.stride);
    auto rule = column.rule;
    if (rule.infinity != 0) {
      loop([=](int64_t row) { return sort_key<true>(elements[row], rule); });
    } else {
      loop([=](int64_t row) { return sort_key<false>(elements[row], rule); });
    }
  });
}

/** Of the sort keys that some rows have in one column. */
struct Summary {
  uint64_t least = UINT64_MAX;
  uint64_t greatest = 0;
  /** How many are less than the one before. */
  int64_t descents = 0;

  static Summary join(Summary a, Summary b) {
    return {
        std::min(a.least, b.least),
        std::max(a.greatest, b.greatest),
        a.descents + b.descents};
  }

  /** `row_at(place)` gives the rows. */
  static Summary of(const SortColumn& column, Pieces places, auto row_at) {
    Summary all;
    with_keys(column, [&](auto key_of) {
      auto measure = [=](int64_t at, int64_t end) {
        Summary own;
        uint64_t last = key_of(row_at(std::max(at - 1, places.begin)));
        for (; at < end; ++at) {
          uint64_t key = key_of(row_at(at));
          own = join(own, {key, key, key < std::exchange(last, key)});
        }
        return own;
      };
      all = places.reduce(measure, join);
    });
    return all;
  }
};

/** How the prefixes of some rows are made from their columns. */
class Prefix {
 public:
  /** Starts again, with no column. */
  void clear(int row_bits) {
    fields_.clear();
    row_bits_ = row_bits;
    lowest_bit_ = 64;
  }

  bool is_empty() const {
    return fields_.empty();
  }

  bool is_full() const {
    return lowest_bit_ == row_bits_;
  }

  /** The bits of an entry that it takes. It must not be empty. */
  Entry bits() const {
    return ~Entry{0} << lowest_bit_;
  }

  /** Returns whether there was room for the whole column. */
  bool add(const SortColumn& column, Summary keys) {
    int width = std::bit_width(keys.greatest - keys.least);
    int kept = std::min(width, lowest_bit_ - row_bits_);
    if (kept > 0) {
      lowest_bit_ -= kept;
      fields_.push_back({&column, keys.least, width - kept, lowest_bit_});
    }
    return kept == width;
  }

  /** Makes the entries of the rows from `row_at(first)` on. */
  void write(std::span<Entry> entries, int64_t first, auto row_at) const {
    for (auto& field : fields_) {
      with_keys(
          *field.column, [=, is_first = &field == &fields_[0]](auto key_of) {
            for (size_t i = 0; i < entries.size(); ++i) {
              Entry row = row_at(first + i), key = key_of(row) - field.least;
              entries[i] = (is_first ? row : entries[i]) |
                  key >> field.dropped_bits << field.lowest_bit;
            }
          });
    }
  }

 private:
  struct Field {
    const SortColumn* column;
    uint64_t least;
    int dropped_bits;
    int lowest_bit;
  };

  std::vector<Field> fields_;
  int row_bits_ = 0;
  int lowest_bit_ = 0;
};

} // namespace mlx_scatter64::cpu::sorting
