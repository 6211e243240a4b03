// A radix sort that starts from the most significant digit.
//
// It sorts *entries* of 64 bits. An entry has the number of a row in its low
// bits, and above them a *prefix* of the row's key. The prefix takes from each
// column only the bits that its values span, so it often holds the whole key.
// Otherwise, rows that tie on one prefix get another, from the rest of the key.
//
// A *part* is a range of entries that are in their final place as a whole. Each
// step turns one part into smaller ones, or writes its rows to the result.
// Entries with equal prefixes are always in order of their rows, so the sort is
// stable.

#include "mlx_scatter64/backend/cpu/keys/sort.h"

#include <bit>
#include <numeric>
#include <span>

#include "mlx_scatter64/backend/cpu/indexing/functors.h"
#include "mlx_scatter64/backend/cpu/runtime/scratch.h"
#include "mlx_scatter64/backend/cpu/runtime/threads.h"
#include "mlx_scatter64/backend/cpu/scatter/task.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

using Entry = uint64_t;

enum class Stage : uint8_t {
  // Its rows have no prefix yet, or have tied on their last one.
  NeedsPrefix,
  Unsorted,
  // No entry is more than tuning::kInsertionSort places from its own.
  AlmostSorted,
};

struct Part {
  int32_t begin;
  int32_t end;
  // The first column in which rows with one prefix may still differ.
  int32_t column;
  Stage stage;
  // Which of the two lists has its entries.
  bool list;

  int64_t size() const {
    return end - begin;
  }

  Part with(int64_t first, int64_t last, Stage next) const {
    return {int32_t(first), int32_t(last), column, next, list};
  }
};

using Parts = std::vector<Part>;

// Calls `loop(key_of)`, where `key_of(row)` is the sort key of that column.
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

void insertion_sort(Entry* entries, int64_t count) {
  // The greatest so far stays in a register, so that a move by one place takes
  // no branch.
  Entry greatest = entries[0], second = 0;
  for (int64_t i = 1; i < count; ++i) {
    Entry entry = std::min(entries[i], greatest);
    greatest = std::max(entries[i], greatest);
    entries[i - 1] = entry;
    if (entry < second) {
      auto at = i - 1;
      for (; at > 0 && entry < entries[at - 1]; --at) {
        entries[at] = entries[at - 1];
      }
      entries[at] = entry;
    }
    second = std::max(second, entry);
  }
  entries[count - 1] = greatest;
}

struct SortTask {
  std::span<const SortColumn> columns;
  Entry* lists[2];
  int row_bits;
  int32_t* order;
};

// Takes steps, with a fixed number of threads for each.
class Sorter : SortTask {
 public:
  Sorter(const SortTask& task, int threads)
      : SortTask(task), threads_(threads) {}

  /** The parts that its steps have made. */
  Parts parts;

  void step(Part part) {
    if (part.stage == Stage::NeedsPrefix) {
      give_prefixes(
          part, [entries = lists[part.list], mask = row_mask()](int64_t i) {
            return entries[i] & mask;
          });
    } else if (part.stage == Stage::Unsorted) {
      distribute(part);
    } else {
      finish(part);
    }
  }

  // `row_at(i)` is the row of entry i, which need not have been written yet.
  void give_prefixes(Part part, auto row_at) {
    Entry* entries = lists[part.list];
    int room = 64 - row_bits;
    bool is_first = true;
    for (; part.column < std::ssize(columns) && room > 0; ++part.column) {
      auto& column = columns[part.column];
      auto [least, greatest] = range_of(column, part, row_at);
      int width = std::bit_width(greatest - least);
      if (width == 0) {
        continue;
      }
      int dropped = std::max(width - room, 0);
      room -= width - dropped;
      with_keys(
          column, [&, least = least, place = row_bits + room](auto key_of) {
            for_pieces(part, [=](int, int64_t begin, int64_t end) {
              for (auto i = begin; i < end; ++i) {
                auto row = row_at(i);
                entries[i] = (is_first ? row : entries[i]) |
                    (key_of(row) - least) >> dropped << place;
              }
            });
          });
      is_first = false;
      if (dropped > 0) {
        break;
      }
    }
    if (is_first) {
      // All of its keys are equal.
      return write_rows(part, row_at);
    }
    add_bucket(part);
  }

 private:
  Entry row_mask() const {
    return (Entry{1} << row_bits) - 1;
  }

  bool has_whole_keys(Part part) const {
    return part.column == std::ssize(columns);
  }

  // Calls `run(piece, begin, end)` with a piece of the part for each thread.
  void for_pieces(Part part, auto run) const {
    if (threads_ == 1) {
      return run(0, part.begin, part.end);
    }
    parallel_for(threads_, threads_, [&](int64_t piece, int) {
      // A copy, so the compiler knows that no store changes what it captured.
      auto own = run;
      own(piece,
          part.begin + part.size() * piece / threads_,
          part.begin + part.size() * (piece + 1) / threads_);
    });
  }

  // Joins what `measure(begin, end)` gives for each piece.
  auto reduce(Part part, auto measure, auto join) const {
    if (threads_ == 1) {
      return measure(part.begin, part.end);
    }
    std::vector<decltype(measure(0, 0))> results(threads_);
    for_pieces(part, [&](int piece, int64_t begin, int64_t end) {
      results[piece] = measure(begin, end);
    });
    return std::accumulate(results.begin(), results.end(), results[0], join);
  }

  struct Range {
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;

    static Range join(Range a, Range b) {
      return {std::min(a.least, b.least), std::max(a.greatest, b.greatest)};
    }
  };

  Range range_of(const SortColumn& column, Part part, auto row_at) const {
    Range range;
    with_keys(column, [&](auto key_of) {
      auto measure = [=](int64_t begin, int64_t end) {
        Range own;
        for (auto i = begin; i < end; ++i) {
          uint64_t key = key_of(row_at(i));
          own = Range::join(own, {key, key});
        }
        return own;
      };
      range = reduce(part, measure, Range::join);
    });
    return range;
  }

  void add_bucket(Part part) {
    bool is_short = part.size() <= tuning::kInsertionSort;
    part.stage = is_short ? Stage::AlmostSorted : Stage::Unsorted;
    parts.push_back(part);
  }

  // Cuts a sorted part into ones that stay in the cache. Tied rows are not
  // separated, if there is more of their keys to compare.
  void add_sorted(Part part) {
    Entry* entries = lists[part.list];
    while (part.size() > 0) {
      auto end = part.begin + std::min(part.size(), tuning::kSortedPart);
      auto ties = end;
      if (!has_whole_keys(part) && end < part.end) {
        auto [first, last] = std::ranges::equal_range(
            entries + part.begin,
            entries + part.end,
            entries[end] >> row_bits,
            {},
            [&](Entry entry) { return entry >> row_bits; });
        ties = first - entries, end = last - entries;
        parts.push_back(part.with(ties, end, Stage::NeedsPrefix));
      }
      if (ties > part.begin) {
        parts.push_back(part.with(part.begin, ties, Stage::AlmostSorted));
      }
      part.begin = end;
    }
  }

  // The bits in which a part's prefixes differ, or 0 if they are in order.
  Entry unsorted_bits(Part part) const {
    const Entry* entries = lists[part.list];
    if (std::is_sorted(entries + part.begin, entries + part.end)) {
      return 0;
    }
    auto measure = [=, first = entries[part.begin]](int64_t i, int64_t end) {
      Entry bits = 0;
      for (; i < end; ++i) {
        bits |= entries[i] ^ first;
      }
      return bits;
    };
    return reduce(part, measure, std::bit_or{}) & ~row_mask();
  }

  // Moves the entries to the other list, in *buckets* by their highest digit
  // that differs.
  void distribute(Part part) {
    Entry bits = unsorted_bits(part);
    if (bits == 0) {
      return add_sorted(part);
    }
    int top = std::bit_width(bits), span = top - std::countr_zero(bits);
    // It takes this many levels of equal digits to leave about one entry in a
    // bucket.
    int wanted = std::min<int>(std::bit_width<uint64_t>(part.size()), span);
    int levels = (wanted - 1) / tuning::kMostDigitBits + 1;
    int width = (wanted - 1) / levels + 1, shift = top - width;
    int64_t buckets = 1 << width;

    const Entry* from = lists[part.list];
    part.list = !part.list;
    Entry* to = lists[part.list];
    counts_.assign(threads_ * buckets, 0);
    uint32_t* counts = counts_.data();
    auto digit = [=](Entry entry) { return entry >> shift & (buckets - 1); };
    for_pieces(part, [=](int piece, int64_t i, int64_t end) {
      for (auto* own = counts + piece * buckets; i < end; ++i) {
        ++own[digit(from[i])];
      }
    });

    // Each count becomes the place of its first entry. Short buckets that are
    // adjacent make one part.
    int64_t place = part.begin, listed = part.begin;
    auto list_short_buckets = [&](int64_t end) {
      if (end > listed) {
        parts.push_back(part.with(listed, end, Stage::AlmostSorted));
      }
    };
    bool sorts_fully = width == span;
    for (int64_t bucket = 0, all = threads_ * buckets; bucket < buckets;
         ++bucket) {
      auto begin = place;
      for (auto at = bucket; at < all; at += buckets) {
        place += std::exchange(counts[at], place);
      }
      if (place - begin > tuning::kInsertionSort && !sorts_fully) {
        list_short_buckets(begin);
        parts.push_back(part.with(begin, place, Stage::Unsorted));
        listed = place;
      }
    }
    for_pieces(part, [=](int piece, int64_t i, int64_t end) {
      for (auto* own = counts + piece * buckets; i < end; ++i) {
        to[own[digit(from[i])]++] = from[i];
      }
    });
    sorts_fully ? add_sorted(part) : list_short_buckets(part.end);
  }

  void write_rows(Part part, auto row_at) const {
    for_pieces(part, [=, order = order](int, int64_t i, int64_t end) {
      for (; i < end; ++i) {
        order[i] = row_at(i);
      }
    });
  }

  // Tied rows are written too, and written again once they are sorted.
  void finish(Part part) {
    Entry *entries = lists[part.list], mask = row_mask();
    insertion_sort(entries + part.begin, part.size());
    write_rows(part, [=](int64_t i) { return entries[i] & mask; });
    if (has_whole_keys(part)) {
      return;
    }
    auto are_tied = [=](Entry a, Entry b) { return (a ^ b) <= mask; };
    Entry *last = entries + part.begin, *end = entries + part.end, *first;
    while ((first = std::adjacent_find(last, end, are_tied)) != end) {
      last = std::find_if_not(first, end, std::bind_front(are_tied, *first));
      parts.push_back(
          part.with(first - entries, last - entries, Stage::NeedsPrefix));
    }
  }

  int threads_;
  std::vector<uint32_t> counts_;
};

} // namespace

std::vector<SortColumn> columns_of(
    const Arrays& matrices,
    const std::vector<SortRule>& rules) {
  std::vector<SortColumn> columns;
  for (size_t n = 0; n < matrices.size(); ++n) {
    auto& a = matrices[n];
    for (int64_t column = 0; column < a.shape(1); ++column) {
      auto* data =
          a.data<std::byte>() + column * a.strides(1) * a.dtype().size();
      columns.push_back({data, a.strides(0), a.dtype(), rules[n]});
    }
  }
  return columns;
}

void sort_rows(
    const std::vector<SortColumn>& columns,
    int32_t* order,
    int64_t count,
    bool is_listed) {
  Scratch<Entry> memory(2 * count);
  uint32_t last_row = is_listed ? order[count - 1] : count - 1;
  SortTask task{
      columns,
      {memory.data(), memory.data() + count},
      int(std::bit_width(last_row)),
      order};
  int threads =
      std::clamp<int64_t>(count / tuning::kSortedPerThread, 1, thread_limit());
  Sorter together(task, threads);
  Part all{.end = int32_t(count)};
  if (is_listed) {
    together.give_prefixes(all, [=](int64_t i) -> Entry { return order[i]; });
  } else {
    together.give_prefixes(all, [](int64_t i) -> Entry { return i; });
  }

  // The threads take each step of a large part together. Then they share out
  // the rest.
  auto large = std::max(count / (2 * threads), threads * tuning::kSortedPart);
  Parts rest;
  while (!together.parts.empty()) {
    auto part = together.parts.back();
    together.parts.pop_back();
    part.size() > large ? together.step(part) : rest.push_back(part);
  }
  auto pieces =
      std::min<int64_t>(rest.size(), threads * tuning::kPiecesPerThread);
  parallel_for(pieces, threads, [&](int64_t piece, int) {
    Sorter alone(task, 1);
    for (auto n = piece; n < std::ssize(rest); n += pieces) {
      alone.parts.push_back(rest[n]);
    }
    while (!alone.parts.empty()) {
      auto part = alone.parts.back();
      alone.parts.pop_back();
      alone.step(part);
    }
  });
}

} // namespace cpu

std::vector<double> SortRows::cpu_scratch(const Arrays& inputs) const {
  return {cpu::sort_bytes(inputs[0].shape(0))};
}

void SortRows::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  int64_t rows = inputs[0].shape(0);
  auto* order = allocate_output<int32_t>(outputs[kOrder]);
  auto* places =
      spec_.gives_places ? allocate_output<int32_t>(outputs[kPlaces]) : nullptr;
  auto sort = [=, columns = cpu::columns_of(inputs, spec_.rules)] {
    cpu::sort_rows(columns, order, rows, false);
    if (places) {
      cpu::parallel_each(rows, 1, [=](int64_t i) { places[order[i]] = i; });
    }
  };
  cpu::dispatch(stream(), inputs, outputs[kOrder], sort);
}

} // namespace mlx_scatter64
