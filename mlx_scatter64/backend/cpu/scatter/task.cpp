#include "mlx_scatter64/backend/cpu/scatter/task.h"

#include "mlx/backend/cpu/encoder.h"
#include "mlx_scatter64/backend/common/accuracy.h"
#include "mlx_scatter64/backend/common/output.h"
#include "mlx_scatter64/backend/cpu/indexing/functors.h"
#include "mlx_scatter64/backend/cpu/indexing/loops.h"
#include "mlx_scatter64/backend/cpu/indexing/private_copies.h"
#include "mlx_scatter64/backend/cpu/scatter/histogram.h"
#include "mlx_scatter64/ops/guard.h"
#include "mlx_scatter64/ops/primitives.h"

namespace mlx_scatter64 {

namespace cpu {

namespace {

uint64_t identity_for(Reduction reduction, mx::Dtype dtype) {
  return identity_bits(reduction, encoding_of(dtype), dtype.size());
}

} // namespace

void run_plain_loops(const Task& task) {
  auto loops = reducer_for(task.reduction, task.dtype);
  bool adds_64_bits = task.reduction == Reduction::Add &&
      (task.dtype == mx::int64 || task.dtype == mx::uint64);
  auto reduce = [&](const LoopNest& nest, SlotRange range, void* into) {
    task.updates.read(nest, range, [&](auto& part, auto* data) {
      if (adds_64_bits && range == SlotRange{} && is_histogram(part)) {
        add_histogram(part, data, static_cast<uint64_t*>(into));
      } else {
        loops.reduce(part, range, data, bytes_of(into));
      }
    });
  };
  if (task.split.strategy != Strategy::Privatized) {
    return task.split.for_each_share(task.nest, [&](auto& share, auto range) {
      reduce(share, range, task.out);
    });
  }
  with_bits(task.dtype, [&]<typename T>(T) {
    auto copies = if_memory_allows<PrivateCopies<T>>(
        task.split, task.slots, reinterpret_cast<T*>(task.out));
    if (!copies) {
      return reduce(task.nest, {}, task.out);
    }
    T identity = identity_for(task.reduction, task.dtype);
    copies->reduce(
        task.nest,
        [&](T* copy) { fill_elements(copy, task.slots, identity); },
        [&](auto& piece, T* copy) { reduce(piece, {}, copy); });
    auto merger = reducer_for(traits_of(task.reduction).merge, task.dtype);
    auto join = [&](T* into, T* from, int64_t count) {
      Target start{};
      merger.reduce_targets(
          bytes_of(into), bytes_of(from), {&start, 1}, {count, 1, 1}, false);
    };
    copies->merge(join, [](auto...) {});
  });
}

Task::Task(
    LoopNest nest,
    const CallSpec& spec,
    const mx::array& result,
    const mx::array& updates)
    : nest(std::move(nest)),
      reduction(spec.reduction),
      request(spec.request),
      dtype(result.dtype()),
      slots(result.size()),
      updates(updates, dtype, identity_for(reduction, dtype)) {}

void Task::reduce(
    const Reducer& loops,
    const LoopNest& part,
    SlotRange range,
    void* into) const {
  updates.read(part, range, [&](auto& tile, auto* data) {
    loops.reduce(tile, range, data, bytes_of(into));
  });
}

void use_plain_loops(Task& task) {
  task.run = run_plain_loops;
  task.split = task.splitter().for_scatter(
      {depends_on_order(task.reduction, encoding_of(task.dtype))});
}

Task scatter_task(
    LoopNest nest,
    const CallSpec& spec,
    const mx::array& result,
    const mx::array& updates) {
  auto encoding = encoding_of(result.dtype());
  bool is_deterministic = spec.options.deterministic;
  auto most = spec.options.promises_distinct_slots()
      ? 1
      : nest.layout().most_updates_of_a_slot();
  Task task(std::move(nest), spec, result, updates);
  if (needs_fixed_order(spec, encoding) && (most > 1 || is_deterministic)) {
    use_fixed_order(task);
  } else if (!is_float_sum(spec, encoding)) {
    use_plain_loops(task);
  } else if (is_deterministic) {
    use_fixed_point_sum(task, most == 1);
  } else if (is_half(encoding) && most > 1) {
    use_wide_sum(task);
  } else if (encoding != Encoding::Float64 && most > kMaxPlainUpdates) {
    use_counted_sum(task);
  } else {
    use_plain_loops(task);
  }
  return task;
}

void copy_into(const mx::array& source, mx::array& out, mx::Stream stream) {
  LoopNest nest(copy_layout(source.shape(), source.strides()), {});
  Task task(std::move(nest), {Reduction::Set}, out, source);
  task.run = run_plain_loops;
  task.split = task.splitter().for_writes(&Dim::slot_stride);
  task.out = out.data<std::byte>();
  dispatch(stream, {source}, out, std::move(task));
}

mx::array row_contiguous(const mx::array& input, mx::Stream stream) {
  if (input.flags().row_contiguous) {
    return input;
  }
  mx::array copy(allocate(input.nbytes()), input.shape(), input.dtype());
  mx::cpu::get_command_encoder(stream).add_temporary(copy);
  copy_into(input, copy, stream);
  return copy;
}

} // namespace cpu

void Guard::eval_cpu(const Arrays& inputs, mx::array& out) {
  if (!share_if_aligned(inputs[0], out)) {
    cpu::copy_into(inputs[0], out, stream());
  }
}

void Updating::eval_cpu(const Arrays& inputs, Arrays& outputs) {
  auto& out = outputs[kResult];
  Selection selection(inputs, spec_);
  if (share_if_unchanged(inputs, selection, out)) {
    return;
  }
  if (!donate_or_allocate(inputs, outputs, kOperand, out.itemsize())) {
    cpu::copy_into(inputs[kOperand], out, stream());
  }
  auto task = cpu_task(inputs, scatter_layout(inputs, spec_, selection));
  task.request.check(task.split.strategy);
  task.out = out.data<std::byte>();
  if (outputs.size() > 1) {
    task.old_values = allocate_output(outputs[kOldValues]);
  }
  cpu::dispatch(stream(), inputs, out, std::move(task));
  stand_in_for_outputs(outputs, in_place_outputs());
}

std::vector<double> Updating::cpu_scratch(const Arrays& inputs) const {
  return cpu_task(
             inputs, scatter_layout(inputs, spec_, Selection(inputs, spec_)))
      .scratch_bytes;
}

cpu::Task Scatter::cpu_task(const Arrays& inputs, Layout layout) const {
  return cpu::scatter_task(
      cpu::scatter_nest(std::move(layout), inputs, spec_),
      spec_,
      inputs[kOperand],
      inputs[kUpdates]);
}

cpu::Task FloatMean::cpu_task(const Arrays& inputs, Layout layout) const {
  cpu::Task task(
      cpu::scatter_nest(std::move(layout), inputs, spec_),
      spec_,
      inputs[kOperand],
      inputs[kUpdates]);
  auto& counts = inputs.back();
  task.divisors = {
      reinterpret_cast<const uint32_t*>(cpu::data_of(counts)),
      task.slots / int64_t(counts.size()),
      spec_.options.include_self};
  bool needs_fixed_point =
      spec_.options.deterministic || task.dtype == mx::float64;
  needs_fixed_point ? cpu::use_fixed_point_sum(task, false)
                    : cpu::use_wide_sum(task);
  return task;
}

} // namespace mlx_scatter64
