// Evaluates Group and Lookup on the CPU.

#include "mlx_scatter64/ops/keys.h"

#include <span>

#include "mlx_scatter64/backend/cpu/keys/bitmap.h"
#include "mlx_scatter64/backend/cpu/keys/first_rows.h"
#include "mlx_scatter64/backend/cpu/keys/group.h"
#include "mlx_scatter64/backend/cpu/scatter/task.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

// Searches are shorter in an emptier table. So `group` sizes its table as if
// each row were to be searched for this many times.
constexpr int64_t kRoomPerRow = 8;

// Stores for each row an earlier row with its key, or its own number if it is
// the first. Returns the other rows that may be named in place of a first one.
std::vector<int32_t> link_rows(const KeyColumns& keys, int32_t* earlier) {
  std::vector<int32_t> displaced;
  with_key_list(keys.data, keys.key_bytes, WideHash{}, [&](auto list) {
    FirstRows table(list, keys.rows, kRoomPerRow * keys.rows, earlier);
    displaced = table.displaced();
    parallel_each(displaced.size(), tuning::kStepsPerKey, [&](int64_t i) {
      earlier[displaced[i]] = table.first_row(displaced[i]);
    });
  });
  return displaced;
}

// The table holds the queries, and every key searches it.
template <typename Keys>
void match(Keys keys, int64_t rows, Keys queries, int64_t count, int32_t* out) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  FirstRows table(queries, count, rows, nullptr);
  // For the first query with each key, the least row that has found it. A miss
  // reads place -1, which no row is less than.
  Scratch<std::atomic<uint32_t>> memory(count + 1);
  auto* matches = memory.data() + 1;
  fill_in_parallel<int32_t>(matches, count, -1);
  matches[-1] = 0;

  auto match_block = [&table, keys, matches](uint32_t first, int64_t length) {
    int32_t found[tuning::kKeyBlock], earlier[tuning::kKeyBlock];
    table.find(keys.from(first), length, found);
    // Listed without a branch, as either case may be common.
    int64_t listed = 0;
    for (int32_t i = 0; i < length; ++i) {
      earlier[listed] = i;
      listed += first + i < matches[found[i]].load(kRelaxed);
    }
    for (auto i : std::span(earlier, listed)) {
      auto& least = matches[found[i]];
      auto seen = least.load(kRelaxed);
      while (first + i < seen &&
             !least.compare_exchange_weak(seen, first + i, kRelaxed)) {
      }
    }
  };
  parallel_stretches(
      rows, tuning::kStepsPerKey, tuning::kKeyBlock, match_block);
  table.find_in_parallel(queries, count, out);
  parallel_each(
      count, 1, [=](int64_t i) { out[i] = matches[out[i]].load(kRelaxed); });
}

void look_up(const KeyColumns& keys, const KeyColumns& queries, int32_t* rows) {
  with_key_list(keys.data, keys.key_bytes, WideHash{}, [&](auto key_list) {
    auto query_list = key_list;
    query_list.data = queries.data;
    // With few queries, a table of the keys is still quicker if few of those
    // are distinct. So that is tried first.
    bool has_few_queries = hashes_queries(keys.rows, queries.rows);
    FirstRows table(
        key_list, keys.rows, queries.rows, nullptr, has_few_queries);
    if (table.is_complete()) {
      table.find_in_parallel(query_list, queries.rows, rows);
    } else {
      match(key_list, keys.rows, query_list, queries.rows, rows);
    }
  });
}

} // namespace

void GroupTask::operator()() const {
  auto displaced = link_rows(keys, ids);
  MarkedRows marked(
      keys.rows, [earlier = ids](int32_t row) { return earlier[row] == row; });
  *count = marked.count();

  Scratch<int32_t> memory(*count > size ? *count : 0);
  auto* first_rows = *count > size ? memory.data() : first;
  marked.list(first_rows);
  if (!sort_by.empty()) {
    sort_rows(sort_by, first_rows, *count, true);
  }
  number_groups(first_rows, displaced);
  if (*count > size) {
    std::copy_n(first_rows, size, first);
  } else {
    fill_in_parallel<int32_t>(first + *count, size - *count, -1);
  }
}

// Replaces each row's link to an earlier row by the number of its group.
void GroupTask::number_groups(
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

std::vector<double> GroupTask::scratch_bytes(int64_t rows) {
  return {
      table_bytes(rows, kRoomPerRow * rows), double(rows) * sizeof(int32_t)};
}

} // namespace cpu

// Every key may be distinct.
std::vector<double> Group::cpu_scratch(const Arrays& inputs) const {
  int64_t rows = inputs[kKeys].shape(0);
  auto scratch = cpu::GroupTask::scratch_bytes(rows);
  scratch.push_back(sorts_ ? cpu::sort_bytes(rows) : 0);
  return scratch;
}

std::vector<double> Lookup::cpu_scratch(const Arrays& inputs) const {
  int64_t rows = inputs[kKeys].shape(0), count = key_count(inputs[kQueries]);
  if (hashes_queries(rows, count)) {
    return {
        sizeof(uint32_t) << cpu::tuning::kSmallTableBits,
        cpu::table_bytes(count, rows),
        double(count) * sizeof(int32_t)};
  }
  return {cpu::table_bytes(rows, count)};
}

void Group::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  auto keys = cpu::row_contiguous(inputs[kKeys], stream());
  cpu::GroupTask task{
      .keys = cpu::KeyColumns(keys),
      .ids = allocate_output<int32_t>(outputs[kIds]),
      .first = allocate_output<int32_t>(outputs[kFirstRows]),
      .size = size_,
      .count = allocate_output<int32_t>(outputs[kGroupCount])};
  if (sorts_) {
    task.sort_by = cpu::columns_of({keys}, {sort_rule_of(keys.dtype())});
  }
  cpu::dispatch(stream(), inputs, outputs[kIds], task);
}

void Lookup::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  cpu::KeyColumns keys(cpu::row_contiguous(inputs[kKeys], stream()));
  cpu::KeyColumns queries(cpu::row_contiguous(inputs[kQueries], stream()));
  auto* rows = allocate_output<int32_t>(outputs[0]);
  cpu::dispatch(
      stream(), inputs, outputs[0], [=] { cpu::look_up(keys, queries, rows); });
}

} // namespace mlx_scatter64
