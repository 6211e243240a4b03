// The task of ArgExtremum, as one scatter of minima. Each update is packed into
// 64 bits: how far it is from winning, and below that its number. So the least
// value for a slot names its first best update.

#include "kernels/shared/ties.h"
#include "mlx_scatter64/backend/cpu/indexing/functors.h"
#include "mlx_scatter64/backend/cpu/indexing/loops.h"
#include "mlx_scatter64/backend/cpu/runtime/threads.h"
#include "mlx_scatter64/backend/cpu/scatter/task.h"
#include "mlx_scatter64/ops/primitives.h"

namespace mlx_scatter64 {

using namespace cpu;

namespace {

template <typename T>
Updates::Cast packer(Reduction reduction, Encoding encoding) {
  // Elements that tie are equally far, although their ordered keys differ.
  auto packed = [ordering = ordering_for(reduction, encoding),
                 rule = tie_rule<uint32_t>(encoding, sizeof(T))](
                    uint32_t bits, uint32_t number) {
    auto magnitude = bits & rule.magnitude;
    auto word = magnitude == 0 ? 0 : bits << (32 - 8 * sizeof(T));
    auto distance =
        magnitude > rule.infinity ? 0 : ~ordered_key(word, ordering);
    return uint64_t{distance} << 32 | number;
  };
  return [packed](const Tile& tile) {
    uint32_t start = tile.nest.start().position;
    uint32_t step = tile.nest.dim().position_stride;
    // A run is one row, or if rows have one element, all of them.
    bool has_elements = tile.nest.row().size == 1;
    auto pack = [=](int64_t row, Strided<T> run, int64_t count, uint64_t* out) {
      auto loop = [&](auto number_of) {
        for_each_element(run, count, [=](int64_t i, T bits) {
          out[i] = packed(bits, number_of(uint32_t(i)));
        });
      };
      uint32_t first = start + row * step;
      has_elements ? loop([=](uint32_t i) { return first + i * step; })
                   : loop([=](uint32_t) { return first; });
    };
    tile.for_each_run<T, uint64_t>(has_elements, pack);
  };
}

// Turns each slot's least value into its number, or -1 if it got none.
void keep_numbers(const Task& task) {
  auto* slots = reinterpret_cast<uint64_t*>(task.out);
  auto steps = sizeof(uint64_t) * tuning::kStepsPerByte;
  parallel_ranges(task.slots, steps, [slots](int64_t begin, int64_t end) {
    with_any_vectors([own = std::span(slots + begin, slots + end)] {
      for (auto& packed : own) {
        packed = int32_t(packed);
      }
    });
  });
}

} // namespace

bool ArgExtremum::use_fallback(const Call& call) {
  return call.s.device != mx::Device::cpu ||
      call.inputs[kUpdates].itemsize() > sizeof(uint32_t);
}

Task ArgExtremum::cpu_task(const Arrays& inputs, Layout layout) const {
  // Each update gets its number as its position.
  auto stride = layout.most_updates_of_a_slot();
  for (auto& dim : layout.dims) {
    dim.position_stride = dim.slot_stride == 0 ? stride /= dim.size : 0;
  }
  auto& data = inputs[kUpdates];
  Task task(
      scatter_nest(std::move(layout), inputs, spec_),
      spec_,
      inputs[kOperand],
      data);
  with_bits(data.dtype(), [&]<typename T>(T) {
    if constexpr (sizeof(T) <= sizeof(uint32_t)) {
      task.updates.cast_by(
          packer<T>(spec_.reduction, encoding_of(data.dtype())), ~0ull);
    }
  });
  task.reduction = Reduction::Minimum;
  task.dtype = mx::uint64;
  use_plain_loops(task);
  task.run = [](const Task& own) {
    run_plain_loops(own);
    keep_numbers(own);
  };
  return task;
}

} // namespace mlx_scatter64
