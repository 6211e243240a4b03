// Evaluates the ops of a KeyTable on the CPU.

#include "mlx_scatter64/ops/lasting_table.h"

#include "kernels/shared/table_counts.h"
#include "mlx_scatter64/backend/common/output.h"
#include "mlx_scatter64/backend/cpu/keys/bitmap.h"
#include "mlx_scatter64/backend/cpu/keys/group.h"
#include "mlx_scatter64/backend/cpu/keys/key_table.h"
#include "mlx_scatter64/backend/cpu/scatter/task.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

// An input of one word, which has its value only once a task runs.
struct Word {
  Word(const mx::array& a) : data(a.data<std::byte>()) {}

  uint32_t get() const {
    return Strided<uint32_t>(data, 0, 1)[0];
  }

  const std::byte* data;
};

// A table and a batch, without handles that would keep their arrays.
struct TableCall {
  /** `table` begins with the entries and the keys. */
  TableCall(const Arrays& table, const Arrays& inputs, mx::Stream s)
      : entries(row_contiguous(table[kTableEntries], s).data<std::byte>()),
        bits(std::countr_zero(table[kTableEntries].size())),
        keys(row_contiguous(table[kTableKeys], s)),
        seed(inputs[kTableSeed]),
        size(inputs[kTableSize]),
        batch(row_contiguous(inputs[kBatch], s)) {}

  /** Calls `run` with the table's KeyProbe, and the batch's KeyList. */
  void with_probe(auto run) const {
    with_key_list(
        keys.data, keys.key_bytes, WordHash{seed.get(), bits}, [&](auto list) {
          KeyProbe probe{
              list,
              uint32_t(keys.rows),
              ~0u << bits,
              reinterpret_cast<std::atomic<uint32_t>*>(entries),
              bits};
          list.data = batch.data;
          run(probe, list);
        });
  }

  void find(int32_t* ids) const {
    bool is_large = size.get() > tuning::kCachedKeys;
    with_probe([&](auto probe, auto queries) {
      probe.find_in_parallel(queries, batch.rows, is_large, ids);
    });
  }

  std::byte* entries;
  int bits;
  KeyColumns keys;
  Word seed;
  Word size;
  KeyColumns batch;
};

struct AssignTask {
  TableCall call;
  Word dropped;
  uint32_t limit;
  int32_t* ids;
  int32_t* new_rows;
  uint32_t* new_size;
  uint32_t* new_dropped;

  void operator()() const {
    call.find(ids);
    MarkedRows unknown(
        call.batch.rows, [ids = ids](int64_t row) { return ids[row] < 0; });
    auto new_keys = unknown.count() > 0 ? give_new_ids(unknown) : 0;
    auto after =
        after_insert({call.size.get(), dropped.get()}, new_keys, limit);
    *new_size = after.size;
    *new_dropped = after.dropped;
  }

  // Groups a copy of the unknown keys. Returns how many are distinct.
  int32_t give_new_ids(const MarkedRows& unknown) const {
    int64_t count = unknown.count();
    Scratch<int32_t> row_memory(count), number_memory(count);
    Scratch<std::byte> key_memory(count * call.batch.key_bytes);
    auto *rows = row_memory.data(), *numbers = number_memory.data();
    unknown.list(rows);
    call.with_probe([&](auto, auto batch) {
      parallel_each(count, 1, [=, copy = key_memory.data()](int64_t i) {
        batch.copy(rows[i], copy, i);
      });
    });

    auto keys = call.batch;
    keys.data = key_memory.data();
    keys.rows = count;
    int32_t new_keys;
    GroupTask{keys, numbers, new_rows, count, &new_keys}();

    parallel_each(
        count,
        1,
        [=, ids = ids, size = call.size.get(), limit = limit](auto i) {
          ids[rows[i]] = new_id(size, numbers[i], limit);
        });
    parallel_each(new_keys, 1, [=, first = new_rows](int64_t i) {
      first[i] = rows[first[i]];
    });
    return new_keys;
  }
};

void append(
    const TableCall& call,
    std::byte* keys,
    const int32_t* new_rows,
    int64_t count) {
  call.with_probe([&, size = call.size.get()](auto probe, auto batch) {
    probe.share_inserts(count, [=, &probe](auto begin, auto end) {
      for (auto i = begin; i < end; ++i) {
        batch.copy(new_rows[i], keys, size + i);
      }
      probe.add_distinct(size + begin, end - begin);
    });
  });
}

} // namespace
} // namespace cpu

std::vector<double> AssignIds::cpu_scratch(const Arrays& inputs) const {
  auto& batch = inputs[kBatch];
  auto scratch = cpu::GroupTask::scratch_bytes(key_count(batch));
  scratch.push_back(batch.nbytes() + 2.0 * sizeof(int32_t) * key_count(batch));
  return scratch;
}

void FindIds::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  cpu::TableCall call(inputs, inputs, stream());
  auto* ids = allocate_output<int32_t>(outputs[0]);
  cpu::dispatch(stream(), inputs, outputs[0], [=] { call.find(ids); });
  stand_in_for_inputs(outputs, sparse_inputs(inputs));
}

void AssignIds::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  cpu::AssignTask task{
      .call = {inputs, inputs, stream()},
      .dropped = inputs[kDropped],
      .limit = limit_,
      .ids = allocate_output<int32_t>(outputs[kAssignedIds]),
      .new_rows = allocate_output<int32_t>(outputs[kAssignedRows]),
      .new_size = allocate_output<uint32_t>(outputs[kAssignedSize]),
      .new_dropped = allocate_output<uint32_t>(outputs[kAssignedDropped])};
  cpu::dispatch(stream(), inputs, outputs[kAssignedIds], task);
  stand_in_for_inputs(outputs, sparse_inputs(inputs));
}

void AppendKeys::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  for (int n : {kTableEntries, kTableKeys}) {
    if (!donate_or_allocate(inputs, outputs, n, outputs[n].itemsize())) {
      cpu::copy_into(inputs[n], outputs[n], stream());
    }
  }
  auto rows = cpu::row_contiguous(inputs[kNewRows], stream());
  cpu::dispatch(
      stream(),
      inputs,
      outputs[kTableEntries],
      [call = cpu::TableCall(outputs, inputs, stream()),
       keys = outputs[kTableKeys].data<std::byte>(),
       new_rows = rows.data<int32_t>(),
       most = uint32_t(rows.size()),
       new_size = cpu::Word(inputs[kNewSize])] {
        auto count = appended(call.size.get(), new_size.get(), call.keys.rows);
        cpu::append(call, keys, new_rows, std::min(count, most));
      });
  stand_in_for_outputs(outputs, in_place_outputs());
}

} // namespace mlx_scatter64
