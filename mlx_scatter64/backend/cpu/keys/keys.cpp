// Evaluates Group, SortKeys and Lookup on the CPU.

#include "mlx_scatter64/ops/keys.h"

#include <numeric>

#include "mlx_scatter64/backend/cpu/indexing/loop_nest.h"
#include "mlx_scatter64/backend/cpu/keys/bitmap.h"
#include "mlx_scatter64/backend/cpu/keys/key_table.h"
#include "mlx_scatter64/backend/cpu/scatter/task.h"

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
  uint64_t key_of(int64_t row, int64_t column) const {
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

// With its first column beside a row, most comparisons need no other memory.
struct SortEntry {
  uint64_t key;
  int32_t row;
};

// Sorts `count` rows by their keys, and then by their numbers.
void sort_rows(const KeyColumns& keys, int32_t* rows, int64_t count) {
  auto is_less = [&](SortEntry a, SortEntry b) {
    for (int64_t i = 1; a.key == b.key && i < keys.columns; ++i) {
      a.key = keys.key_of(a.row, i);
      b.key = keys.key_of(b.row, i);
    }
    return a.key != b.key ? a.key < b.key : a.row < b.row;
  };
  Scratch<SortEntry> memory(count), spare_memory(count);
  auto *entries = memory.data(), *spare = spare_memory.data();

  // Threads sort a run each, and then merge pairs of runs.
  int threads =
      std::clamp<int64_t>(count / tuning::kSortedRun, 1, thread_limit());
  auto start = [&](int64_t run) {
    return std::min(count * run / threads, count);
  };
  parallel_for(threads, threads, [&](int64_t run, int) {
    for (auto i = start(run); i < start(run + 1); ++i) {
      entries[i] = {keys.key_of(rows[i], 0), rows[i]};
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
  std::transform(
      entries, entries + count, rows, [](SortEntry e) { return e.row; });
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

    BitmapTiles tiles(keys.rows);
    Scratch<uint32_t> words(tiles.words());
    Bitmap bitmap(tiles, words.data());
    auto for_each_tile = [&](auto run) {
      parallel_each(tiles.count, tiles.size * kStepsPerId, run);
    };
    for_each_tile([&, earlier = ids](int64_t tile) {
      bitmap.mark(tile, [=](int32_t row) { return earlier[row] == row; });
    });
    *count = bitmap.sum_counts();

    Scratch<int32_t> memory(*count > size ? *count : 0);
    auto* first_rows = *count > size ? memory.data() : first;
    for_each_tile([&](int64_t tile) { bitmap.list(tile, first_rows, *count); });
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

// A sort has two lists, and every key may be distinct.
std::vector<double> Group::cpu_scratch(const Arrays& inputs) const {
  double rows = inputs[kKeys].shape(0);
  return {
      cpu::KeyTable<cpu::KeyList<0>>::bytes_for(rows, 0),
      rows * sizeof(int32_t),
      sorts_ ? 2 * rows * sizeof(cpu::SortEntry) : 0};
}

std::vector<double> SortKeys::cpu_scratch(const Arrays& inputs) const {
  return {2.0 * inputs[kKeys].shape(0) * sizeof(cpu::SortEntry)};
}

std::vector<double> Lookup::cpu_scratch(const Arrays& inputs) const {
  auto &keys = inputs[kKeys], &queries = inputs[kQueries];
  return {cpu::KeyTable<cpu::KeyList<0>>::bytes_for(
      keys.shape(0), queries.size() / keys.shape(1))};
}

void Group::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  cpu::GroupTask task{
      .keys = cpu::KeyColumns(cpu::row_contiguous(inputs[kKeys], stream())),
      .sorts = sorts_,
      .ids = allocate_output<int32_t>(outputs[kIds]),
      .first = allocate_output<int32_t>(outputs[kFirstRows]),
      .size = size_,
      .count = allocate_output<int32_t>(outputs[kGroupCount])};
  cpu::dispatch(stream(), inputs, outputs[kIds], task);
}

void SortKeys::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  cpu::KeyColumns keys(cpu::row_contiguous(inputs[kKeys], stream()));
  auto* order = allocate_output<int32_t>(outputs[kOrder]);
  auto* places = allocate_output<int32_t>(outputs[kPlaces]);
  cpu::dispatch(stream(), inputs, outputs[kOrder], [=] {
    std::iota(order, order + keys.rows, 0);
    cpu::sort_rows(keys, order, keys.rows);
    cpu::parallel_each(keys.rows, 1, [=](int64_t i) { places[order[i]] = i; });
  });
}

void Lookup::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  cpu::KeyColumns keys(cpu::row_contiguous(inputs[kKeys], stream()));
  cpu::KeyColumns queries(cpu::row_contiguous(inputs[kQueries], stream()));
  auto* rows = allocate_output<int32_t>(outputs[0]);
  cpu::dispatch(
      stream(), inputs, outputs[0], [=] { cpu::look_up(keys, queries, rows); });
}

} // namespace mlx_scatter64
