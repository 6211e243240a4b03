// A radix sort of the entries of sort_entries.h, from their most significant
// digit. Rows that tie on one prefix get another, from the rest of their keys.
//
// A *part* is a range of entries that are in their final place as a whole. Each
// step turns one part into smaller ones, or writes its rows to the result.
// Entries with equal prefixes are always in order of their rows, so the sort is
// stable.

#include "mlx_scatter64/backend/cpu/keys/sort.h"

#include "mlx_scatter64/backend/cpu/indexing/prefetch.h"
#include "mlx_scatter64/backend/cpu/keys/sort_entries.h"
#include "mlx_scatter64/backend/cpu/runtime/scratch.h"
#include "mlx_scatter64/backend/cpu/scatter/task.h"

namespace mlx_scatter64 {

namespace cpu {

namespace sorting {
namespace {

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
  // Which of the two lists has its entries. Its range of the other is unused.
  bool list;

  int64_t size() const {
    return end - begin;
  }

  Part with(int64_t first, int64_t last, Stage next) const {
    return {int32_t(first), int32_t(last), column, next, list};
  }
};

void insertion_sort(Entry* entries, int64_t count) {
  // The two greatest so far stay in registers, so that a move by one place
  // takes no branch.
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

// The highest of the bits in which some entries differ.
struct Digit {
  Digit(Entry differences, uint64_t count) {
    int top = std::bit_width(differences);
    int span = top - std::countr_zero(differences);
    // Some digits of one width should leave about one entry with each value.
    int wanted = std::min<int>(std::bit_width(count), span);
    int digits = (wanted - 1) / tuning::kMostDigitBits + 1;
    int width = (wanted - 1) / digits + 1;
    shift = top - width;
    values = 1 << width;
    is_last = width == span;
  }

  int64_t of(Entry entry) const {
    return entry >> shift & (values - 1);
  }

  // From one thread's counts to the next's, so that they share no cache line.
  int64_t pitch() const {
    return values + 2 * tuning::kCacheLineBytes / sizeof(uint32_t);
  }

  int shift;
  int64_t values;
  bool is_last;
};

struct Task {
  std::span<const SortColumn> columns;
  Entry* lists[2];
  int row_bits;
  int32_t* order;
};

// Takes steps, with a fixed number of threads for each.
class alignas(2 * tuning::kCacheLineBytes) Sorter {
 public:
  Sorter(const Task& task, int threads) : task_(task), threads_(threads) {}

  /** The first step, for the first `count` rows. */
  void start(int32_t count) {
    Part all{.end = count};
    auto row_at = [](int64_t place) { return place; };
    if (!choose_prefix(all, row_at)) {
      return;
    }
    // To make each entry twice is quicker than to store them all.
    distribute(all, prefix_.bits(), [&](int64_t at, int64_t end, auto visit) {
      Entry block[tuning::kBlock];
      for (; at < end; at += tuning::kBlock) {
        std::span entries(block, std::min(end - at, tuning::kBlock));
        prefix_.write(entries, at, row_at);
        visit(entries);
      }
    });
  }

  void add(Part part) {
    parts_.push_back(part);
  }

  /** Takes steps until no part is larger than `most`, and returns those. */
  std::vector<Part> split(int64_t most) {
    std::vector<Part> rest;
    while (!parts_.empty()) {
      auto part = parts_.back();
      parts_.pop_back();
      if (part.size() <= most) {
        rest.push_back(part);
      } else if (part.stage == Stage::NeedsPrefix) {
        give_prefixes(part);
      } else if (part.stage == Stage::Unsorted) {
        sort_by_digit(part);
      } else {
        finish(part);
      }
    }
    return rest;
  }

  /** Takes every step of a part of `whole`. */
  void sort(const Task& whole, Part part) {
    // Any unused range will do as the second list. The same one is kept while
    // it is long enough, so that most of that list is never touched.
    if (part.size() > std::ssize(spare_)) {
      spare_ = {whole.lists[!part.list] + part.begin, size_t(part.size())};
    }
    task_.lists[part.list] = whole.lists[part.list] + part.begin;
    task_.lists[!part.list] = spare_.data();
    task_.order = whole.order + part.begin;
    add(part.with(0, part.size(), part.stage));
    split(0);
  }

 private:
  Pieces pieces(Part part) const {
    return {part.begin, part.end, threads_};
  }

  Entry row_mask() const {
    return (Entry{1} << task_.row_bits) - 1;
  }

  auto rows_of(Part part) const {
    return [entries = task_.lists[part.list], mask = row_mask()](int64_t at) {
      return entries[at] & mask;
    };
  }

  bool has_whole_keys(Part part) const {
    return part.column == std::ssize(task_.columns);
  }

  void write_rows(Part part, auto row_at) const {
    pieces(part).each([=, order = task_.order](int, int64_t at, int64_t end) {
      for (; at < end; ++at) {
        order[at] = row_at(at);
      }
    });
  }

  // Returns false if it finds the rows' order on the way, and has written that.
  bool choose_prefix(Part& part, auto row_at) {
    prefix_.clear(task_.row_bits);
    for (; !has_whole_keys(part) && !prefix_.is_full(); ++part.column) {
      auto& column = task_.columns[part.column];
      auto keys = Summary::of(column, pieces(part), row_at);
      bool is_last = &column == &task_.columns.back();
      if (prefix_.is_empty() && keys.descents == 0 && is_last) {
        write_rows(part, row_at);
        return false;
      } else if (prefix_.is_empty() && keys.descents == part.size() - 1) {
        write_rows(part, [=](int64_t at) {
          return row_at(part.end - 1 - (at - part.begin));
        });
        return false;
      } else if (!prefix_.add(column, keys)) {
        break;
      }
    }
    return true;
  }

  void give_prefixes(Part part) {
    if (choose_prefix(part, rows_of(part))) {
      pieces(part).each([&](int, int64_t begin, int64_t end) {
        auto* entries = task_.lists[part.list];
        prefix_.write({entries + begin, entries + end}, begin, rows_of(part));
      });
      bool is_short = part.size() <= tuning::kInsertionSort;
      part.stage = is_short ? Stage::AlmostSorted : Stage::Unsorted;
      add(part);
    }
  }

  // Cuts a sorted part into ones that stay in the cache. Tied rows are not
  // separated, if there is more of their keys to compare.
  void add_sorted(Part part) {
    Entry* entries = task_.lists[part.list];
    auto prefix_of = [&](Entry entry) { return entry >> task_.row_bits; };
    while (part.size() > 0) {
      auto end = part.begin + std::min(part.size(), tuning::kSortedPart);
      auto ties = end;
      if (!has_whole_keys(part) && end < part.end) {
        auto [first, last] = std::ranges::equal_range(
            entries + part.begin,
            entries + part.end,
            prefix_of(entries[end]),
            {},
            prefix_of);
        ties = first - entries, end = last - entries;
        add(part.with(ties, end, Stage::NeedsPrefix));
      }
      if (ties > part.begin) {
        add(part.with(part.begin, ties, Stage::AlmostSorted));
      }
      part.begin = end;
    }
  }

  void sort_by_digit(Part part) {
    const Entry* entries = task_.lists[part.list];
    if (std::is_sorted(entries + part.begin, entries + part.end)) {
      return add_sorted(part);
    }
    auto differences = [=, first = entries[part.begin]](
                           int64_t at, int64_t end) {
      Entry bits = 0;
      for (; at < end; ++at) {
        bits |= entries[at] ^ first;
      }
      return bits;
    };
    distribute(
        part,
        pieces(part).reduce(differences, std::bit_or{}) & ~row_mask(),
        [=](int64_t begin, int64_t end, auto visit) {
          visit(std::span(entries + begin, entries + end));
        });
  }

  // Moves the entries to the other list, into a *bucket* for each value of a
  // digit. `read(begin, end, visit)` calls `visit` with spans of them.
  void distribute(Part part, Entry differences, auto read) {
    Digit digit(differences, part.size());
    counts_.assign(threads_ * digit.pitch(), 0);
    // Calls `update(entry, count)` with the count of the entry's digit.
    auto for_entries = [&](auto update) {
      pieces(part).each([&](int piece, int64_t begin, int64_t end) {
        auto* own = counts_.data() + piece * digit.pitch();
        read(begin, end, [=](std::span<const Entry> entries) {
          for (Entry entry : entries) {
            update(entry, own[digit.of(entry)]);
          }
        });
      });
    };
    for_entries([](Entry, uint32_t& count) { ++count; });
    part.list = !part.list;
    place_buckets(part, digit);
    if (digit.is_last && has_whole_keys(part)) {
      return for_entries(
          [order = task_.order, mask = row_mask()](Entry entry, uint32_t& at) {
            order[at++] = entry & mask;
          });
    }
    for_entries([to = task_.lists[part.list]](Entry entry, uint32_t& at) {
      to[at++] = entry;
    });
    if (digit.is_last) {
      add_sorted(part);
    }
  }

  // Replaces each count by the place of its first entry, and adds the buckets
  // that need more sorting. Short ones that are adjacent make one part.
  void place_buckets(Part part, Digit digit) {
    uint32_t place = part.begin, added = part.begin;
    auto add_up_to = [&](uint32_t end, Stage stage) {
      if (end > added && !digit.is_last) {
        add(part.with(std::exchange(added, end), end, stage));
      }
    };
    std::span counts(counts_);
    for (int64_t bucket = 0; bucket < digit.values; ++bucket) {
      auto begin = place;
      for (size_t at = bucket; at < counts.size(); at += digit.pitch()) {
        place += std::exchange(counts[at], place);
      }
      if (place - begin > tuning::kInsertionSort) {
        add_up_to(begin, Stage::AlmostSorted);
        add_up_to(place, Stage::Unsorted);
      }
    }
    add_up_to(place, Stage::AlmostSorted);
  }

  // Tied rows are written too, and written again once they are sorted.
  void finish(Part part) {
    Entry *entries = task_.lists[part.list], mask = row_mask();
    insertion_sort(entries + part.begin, part.size());
    write_rows(part, rows_of(part));
    if (has_whole_keys(part)) {
      return;
    }
    auto are_tied = [=](Entry a, Entry b) { return (a ^ b) <= mask; };
    auto& column = task_.columns[part.column];
    int64_t row_bytes = column.stride * column.dtype.size();
    Entry *last = entries + part.begin, *end = entries + part.end, *first;
    while ((first = std::adjacent_find(last, end, are_tied)) != end) {
      for (last = first; last != end && are_tied(*first, *last); ++last) {
        prefetch<std::byte, false>(column.data, (*last & mask) * row_bytes);
      }
      add(part.with(first - entries, last - entries, Stage::NeedsPrefix));
    }
  }

  Task task_;
  int threads_;
  std::vector<Part> parts_;
  // These are kept from step to step, to save allocating them.
  Prefix prefix_;
  std::vector<uint32_t> counts_;
  std::span<Entry> spare_;
};

} // namespace
} // namespace sorting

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
  using sorting::Sorter;
  Scratch<sorting::Entry> first(count), second(count);
  uint32_t last_row = is_listed ? order[count - 1] : count - 1;
  sorting::Task task{
      columns,
      {first.data(), second.data()},
      int(std::bit_width(last_row)),
      order};
  int threads =
      std::clamp<int64_t>(count / tuning::kSortedPerThread, 1, thread_limit());

  // The threads take each step of a large part together. Then they share out
  // the rest.
  Sorter together(task, threads);
  if (is_listed) {
    std::copy_n(order, count, first.data());
    together.add({.end = int32_t(count), .stage = sorting::Stage::NeedsPrefix});
  } else {
    together.start(count);
  }
  auto parts = together.split(
      std::max(count / (2 * threads), threads * tuning::kSortedPart));
  std::vector alone(threads, Sorter(task, 1));
  parallel_for(parts.size(), threads, [&](int64_t n, int thread) {
    alone[thread].sort(task, parts[n]);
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
