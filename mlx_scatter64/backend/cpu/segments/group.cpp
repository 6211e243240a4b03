// Evaluates GroupEntries, which turns ids into offsets and an order.

#include "mlx_scatter64/backend/cpu/indexing/prefetch.h"
#include "mlx_scatter64/backend/cpu/runtime/scratch.h"
#include "mlx_scatter64/backend/cpu/segments/entries.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

// A counting sort. Each *chunk* of the entries has a count for every segment,
// so there are few enough that the counts are no more than the entries.
int64_t chunks_for(const SegmentLayout& layout) {
  int64_t most = layout.batch > 1 ? 1 : thread_limit();
  int64_t each = std::max<int64_t>(layout.targets + 1, tuning::kStepsPerThread);
  return std::clamp<int64_t>(layout.entries / each, 1, most);
}

struct Grouped {
  uint32_t* offsets;
  uint32_t* order;
  uint32_t* ids;
};

template <typename Id>
void group_item(
    const EntryArrays& call,
    bool wraps,
    int64_t chunks,
    Grouped out) {
  int64_t buckets = call.targets + 1;
  // The first chunk's counts are kept in the offsets.
  Scratch<uint32_t> scratch((chunks - 1) * buckets);
  auto counts_of = [&](int64_t chunk) {
    return chunk > 0 ? scratch.data() + (chunk - 1) * buckets : out.offsets;
  };
  auto for_chunks = [&](auto run) {
    parallel_each(chunks, tuning::kStepsPerThread, [&](int64_t chunk) {
      run(counts_of(chunk),
          Span{
              call.entries * chunk / chunks,
              call.entries * (chunk + 1) / chunks});
    });
  };
  for_chunks([=, given = call.data<Id>(kTargetIds)](
                 uint32_t* counts, Span own) {
    uint64_t dropped = buckets - 1;
    std::fill_n(counts, buckets, 0);
    for (auto entry = own.begin; entry < own.end; ++entry) {
      auto id = wraps ? wrap(given[entry], dropped) : uint64_t(given[entry]);
      ++counts[out.ids[entry] = std::min(id, dropped)];
    }
  });
  // Each count becomes the end of its entries. They are then placed backwards,
  // which leaves their start. For the first chunk, that is the offset.
  uint32_t end = 0;
  for (int64_t bucket = 0; bucket < buckets; ++bucket) {
    for (int64_t chunk = 0; chunk < chunks; ++chunk) {
      auto& count = counts_of(chunk)[bucket];
      count = end += count;
    }
  }
  for_chunks([=](uint32_t* ends, Span own) {
    for (auto entry = own.end; entry-- > own.begin;) {
      auto later = std::max(entry - tuning::kEntriesAhead, own.begin);
      prefetch<uint32_t, true>(out.order, ends[out.ids[later]] - 1);
      out.order[--ends[out.ids[entry]]] = entry;
    }
  });
}

} // namespace
} // namespace cpu

std::vector<double> GroupEntries::cpu_scratch(const Arrays& inputs) const {
  auto layout = call_of(inputs).layout();
  return {4.0 * (cpu::chunks_for(layout) - 1) * (layout.targets + 1)};
}

void GroupEntries::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  cpu::EntryArrays call(call_of(inputs));
  auto* offsets = allocate_output<uint32_t>(outputs[kTargetOffsets]);
  auto* order = allocate_output<uint32_t>(outputs[kTargetOrder]);
  auto* ids = allocate_output<uint32_t>(outputs[kTargetIds]);
  auto group = inputs[0].itemsize() == 8 ? cpu::group_item<int64_t>
                                         : cpu::group_item<int32_t>;
  cpu::dispatch(stream(), inputs, outputs[0], [=, wraps = bare_.spec.wraps] {
    auto chunks = cpu::chunks_for(call);
    double steps = call.batch > 1 ? double(call.entries) + call.targets : 0;
    cpu::parallel_each(call.batch, steps, [&](int64_t item) {
      auto first = item * call.entries;
      group(
          call.item(item),
          wraps,
          chunks,
          {offsets + item * (call.targets + 1), order + first, ids + first});
    });
  });
}

} // namespace mlx_scatter64
