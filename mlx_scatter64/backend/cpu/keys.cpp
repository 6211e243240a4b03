// Evaluates Group and Lookup on the CPU.

#include "mlx_scatter64/keys.h"

#include "mlx_scatter64/backend/cpu/job.h"
#include "mlx_scatter64/backend/cpu/key_table.h"
#include "mlx_scatter64/backend/cpu/marks.h"
#include "mlx_scatter64/backend/cpu/scatter.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

constexpr double kStepsPerId = sizeof(int32_t) * tuning::kStepsPerByte;

// The keys of a row-contiguous array, without a handle that would keep it.
struct KeyColumns {
  explicit KeyColumns(const mx::array& keys)
      : data(keys.data<std::byte>()),
        rows(keys.size() / keys.shape(-1)),
        columns(keys.shape(-1)),
        itemsize(keys.itemsize()),
        is_signed(mx::issubdtype(keys.dtype(), mx::signedinteger)) {}

  int64_t key_bytes() const {
    return columns * itemsize;
  }

  /** An unsigned integer in the order of the values. */
  uint64_t rank(int64_t row, int64_t column) const {
    auto at = row * columns + column;
    uint64_t bits = itemsize == 8 ? Strided<uint64_t>(data, 0, 1)[at]
                                  : Strided<uint32_t>(data, 0, 1)[at];
    return bits ^ uint64_t{is_signed} << (8 * itemsize - 1);
  }

  const std::byte* data;
  int64_t rows;
  int64_t columns;
  int64_t itemsize;
  bool is_signed;
};

// Stores for each row an earlier row with its key, or its own number if it is
// the first. Returns the other rows that may be named in place of a first one.
std::vector<int32_t> link_rows(const KeyColumns& keys, int32_t* earlier) {
  std::vector<int32_t> displaced;
  with_key_list(keys.data, keys.key_bytes(), [&](auto list) {
    KeyTable table(list, keys.rows, 0, earlier);
    displaced = table.displaced();
    parallel_each(displaced.size(), tuning::kStepsPerKey, [&](int64_t i) {
      earlier[displaced[i]] = table.first_row(displaced[i]);
    });
  });
  return displaced;
}

// Sorts `count` rows, whose keys are distinct, by those keys.
void sort_rows(const KeyColumns& keys, int32_t* rows, int64_t count) {
  // With its first column beside it, most comparisons need no other memory.
  struct Entry {
    uint64_t rank;
    int32_t row;
  };
  auto is_less = [&](Entry a, Entry b) {
    for (int64_t i = 1; a.rank == b.rank && i < keys.columns; ++i) {
      a.rank = keys.rank(a.row, i);
      b.rank = keys.rank(b.row, i);
    }
    return a.rank < b.rank;
  };
  Scratch<Entry> memory(count), spare_memory(count);
  auto *entries = memory.data(), *spare = spare_memory.data();

  // Threads sort a run each, and then merge pairs of runs.
  int threads =
      std::clamp<int64_t>(count / tuning::kSortedRun, 1, thread_limit());
  auto start = [&](int64_t run) {
    return std::min(count * run / threads, count);
  };
  parallel_for(threads, threads, [&](int64_t run, int) {
    for (auto i = start(run); i < start(run + 1); ++i) {
      entries[i] = {keys.rank(rows[i], 0), rows[i]};
    }
    std::sort(entries + start(run), entries + start(run + 1), is_less);
  });
  for (int64_t runs = 1; runs < threads; runs *= 2) {
    parallel_for(
        (threads - 1) / (2 * runs) + 1, threads, [&](int64_t pair, int) {
          auto begin = start(2 * pair * runs);
          auto* middle = entries + start((2 * pair + 1) * runs);
          auto* end = entries + start((2 * pair + 2) * runs);
          std::merge(
              entries + begin, middle, middle, end, spare + begin, is_less);
        });
    std::swap(entries, spare);
  }
  std::transform(entries, entries + count, rows, [](Entry e) { return e.row; });
}

struct GroupTask {
  KeyColumns keys;
  bool sorts;
  int32_t* ids;
  int32_t* first;
  int64_t size;
  int32_t* count;

  void operator()() const {
    auto displaced = link_rows(keys, ids);

    MarkTiles tiles(keys.rows);
    Scratch<uint32_t> words(tiles.words());
    Marks marks(tiles, words.data());
    auto for_each_tile = [&](auto run) {
      parallel_each(tiles.count, tiles.size * kStepsPerId, run);
    };
    for_each_tile([&, earlier = ids](int64_t tile) {
      marks.mark(tile, [=](int32_t row) { return earlier[row] == row; });
    });
    *count = marks.sum_counts();

    Scratch<int32_t> memory(*count > size ? *count : 0);
    auto* first_rows = *count > size ? memory.data() : first;
    for_each_tile([&](int64_t tile) { marks.list(tile, first_rows, *count); });
    if (sorts) {
      sort_rows(keys, first_rows, *count);
    }
    number_groups(first_rows, displaced);
    if (*count > size) {
      std::copy_n(first_rows, size, first);
    } else {
      fill_in_parallel<int32_t>(first + *count, size - *count, -1);
    }
  }

  // Replaces each row's link to an earlier row by the number of its group.
  void number_groups(
      const int32_t* first_rows,
      const std::vector<int32_t>& displaced) const {
    Scratch<int32_t> memory(keys.rows);
    auto* numbers = memory.data();
    parallel_each(*count, 1, [=](int64_t i) { numbers[first_rows[i]] = i; });
    for (auto row : displaced) {
      numbers[row] = numbers[ids[row]];
    }
    parallel_each(keys.rows, 1, [=, ids = ids](int64_t row) {
      ids[row] = numbers[ids[row]];
    });
  }
};

void look_up(const KeyColumns& keys, const KeyColumns& queries, int32_t* rows) {
  with_key_list(keys.data, keys.key_bytes(), [&](auto list) {
    KeyTable table(list, keys.rows, queries.rows, nullptr);
    list.data = queries.data;
    parallel_ranges(
        queries.rows, tuning::kStepsPerKey, [&](auto begin, auto end) {
          table.find(list.from(begin), end - begin, rows + begin);
        });
  });
}

} // namespace
} // namespace cpu

void Group::eval_cpu(
    const std::vector<mx::array>& inputs,
    std::vector<mx::array>& outputs) {
  cpu::GroupTask task{
      .keys = cpu::KeyColumns(cpu::row_contiguous(inputs[kKeys], stream())),
      .sorts = spec_.sorts,
      .ids = cpu::allocated(outputs[kIds]),
      .first = cpu::allocated(outputs[kFirstRows]),
      .size = spec_.size,
      .count = cpu::allocated(outputs[kGroupCount])};
  cpu::dispatch(stream(), inputs, outputs[kIds], task);
}

void Lookup::eval_cpu(
    const std::vector<mx::array>& inputs,
    std::vector<mx::array>& outputs) {
  cpu::KeyColumns keys(cpu::row_contiguous(inputs[kKeys], stream()));
  cpu::KeyColumns queries(cpu::row_contiguous(inputs[kQueries], stream()));
  auto* rows = cpu::allocated(outputs[0]);
  cpu::dispatch(
      stream(), inputs, outputs[0], [=] { cpu::look_up(keys, queries, rows); });
}

} // namespace mlx_scatter64
