#include "mlx_scatter64/backend/cpu/scatter.h"
#include "mlx/backend/cpu/encoder.h"
#include "mlx_scatter64/backend/common/encoding.h"
#include "mlx_scatter64/backend/common/output.h"
#include "mlx_scatter64/backend/cpu/arg_extremum.h"
#include "mlx_scatter64/backend/cpu/atomic.h"
#include "mlx_scatter64/backend/cpu/functors.h"
#include "mlx_scatter64/backend/cpu/histogram.h"
#include "mlx_scatter64/backend/cpu/huge_pages.h"
#include "mlx_scatter64/backend/cpu/loops.h"
#include "mlx_scatter64/backend/cpu/ordered.h"
#include "mlx_scatter64/backend/cpu/reducer.h"
#include "mlx_scatter64/backend/cpu/split.h"
#include "mlx_scatter64/backend/cpu/threads.h"
#include "mlx_scatter64/backend/cpu/updates.h"
#include "mlx_scatter64/guard.h"
#include "mlx_scatter64/primitives.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

uint64_t identity_for(Reduction reduction, const mx::array& out) {
  return identity_bits(reduction, encoding_of(out.dtype()), out.itemsize());
}

class Task {
 public:
  Task(
      Job job,
      Split split,
      Reduction reduction,
      Updates source,
      mx::array& out)
      : job_(std::move(job)),
        split_(split),
        reducer_(reducer_for(reduction, out.dtype())),
        merge_(traits_of(reduction).merge),
        identity_(identity_for(reduction, out)),
        source_(std::move(source)),
        dtype_(out.dtype()),
        adds_64_bits_(
            reduction == Reduction::Add &&
            (dtype_ == mx::int64 || dtype_ == mx::uint64)),
        out_(out.data<std::byte>()),
        size_(out.size()) {}

  void operator()() const {
    if (split_.strategy == Strategy::Privatized) {
      reduce_privately();
    } else {
      split_.for_each_share(
          job_, [&](auto& share, auto range) { reduce(share, range, out_); });
    }
  }

 private:
  void reduce(const Job& job, SlotRange range, std::byte* into) const {
    source_.read(job, range, [&](auto& part, auto* data) {
      if (adds_64_bits_ && range == SlotRange{} && is_histogram(part)) {
        add_histogram(part, data, reinterpret_cast<uint64_t*>(into));
      } else {
        reducer_.reduce(part, range, data, into);
      }
    });
  }

  // Thread 0 has the output. Each of the others has a copy that starts as the
  // identity, and is merged in if the thread came in time to use it.
  void reduce_privately() const {
    // A page apart, so that no core prefetches another's.
    auto pitch = size_ * dtype_.size() + tuning::kPageBytes;
    auto bytes = (split_.threads - 1) * pitch;
    // The encoder's temporaries would all be held until a whole chain of calls
    // had run. This is freed at once.
    auto memory = try_allocate(bytes);
    if (!memory) {
      return reduce(job_, {}, out_);
    }
    advise_huge_pages(memory->data<void>(), bytes);
    std::vector<std::byte*> copies(split_.threads);
    copies[0] = out_;
    split_.for_each_piece(job_, [&](auto& piece, int thread) {
      if (!copies[thread]) {
        copies[thread] = memory->data<std::byte>() + (thread - 1) * pitch;
        with_bits(dtype_, [&]<typename T>(T) {
          fill_elements<T>(
              reinterpret_cast<T*>(copies[thread]), size_, identity_);
        });
      }
      reduce(piece, {}, copies[thread]);
    });

    auto merger = reducer_for(merge_, dtype_);
    int64_t pieces = bytes / tuning::kBytesPerThread + 1;
    parallel_for(pieces, split_.threads, [&](int64_t piece, int) {
      auto begin = size_ * piece / pieces;
      Target target{begin, begin};
      Dim stretch{size_ * (piece + 1) / pieces - begin, 1, 1};
      for (auto* copy : std::span(copies).subspan(1)) {
        if (copy) {
          merger.reduce_targets(out_, copy, {&target, 1}, stretch, false);
        }
      }
    });
  }

  Job job_;
  Split split_;
  Reducer reducer_;
  Reduction merge_;
  uint64_t identity_;
  Updates source_;
  mx::Dtype dtype_;
  bool adds_64_bits_;
  std::byte* out_;
  int64_t size_;
};

// `inputs` begins with the array to copy.
void copy_first(
    const std::vector<mx::array>& inputs,
    mx::array& out,
    mx::Stream stream) {
  auto& source = inputs[0];
  advise_huge_pages(out.data<void>(), out.nbytes());
  Job job(copy_layout(source.shape(), source.strides()), inputs);
  auto split = split_writes(job, out, &Dim::slot_stride);
  Task copy(std::move(job), split, Reduction::Set, {source, out.dtype()}, out);
  dispatch(stream, inputs, out, std::move(copy));
}

} // namespace

mx::array row_contiguous(const mx::array& input, mx::Stream stream) {
  if (input.flags().row_contiguous) {
    return input;
  }
  mx::array copy(allocate(input.nbytes()), input.shape(), input.dtype());
  mx::cpu::get_command_encoder(stream).add_temporary(copy);
  copy_first({input}, copy, stream);
  return copy;
}

std::function<void()> scatter_task(
    Job job,
    Split split,
    const CallSpec& spec,
    const mx::array& updates,
    mx::array& out,
    Divisors divisors) {
  auto sum = [&] { return Sum{job, split, spec, updates, out, divisors}; };
  switch (sum_method(job, out.dtype(), spec)) {
    case SumMethod::Counted:
      return counted_sum(sum());
    case SumMethod::Wide:
      return wide_sum(sum());
    case SumMethod::FixedPoint:
      return fixed_point_sum(sum());
    case SumMethod::IntegerMean:
      return integer_mean(sum());
    case SumMethod::InPlace:
      break;
  }
  if (spec.is_arg_extremum()) {
    Task bid(
        std::move(job),
        split,
        spec.reduction,
        bids_of(updates, spec.kind),
        out);
    return [bid, slots = std::span(out.data<uint64_t>(), out.size())] {
      bid();
      keep_numbers(slots);
    };
  }
  Updates source(updates, out.dtype(), identity_for(spec.reduction, out));
  return Task(std::move(job), split, spec.reduction, std::move(source), out);
}

} // namespace cpu

void Guard::eval_cpu(const Arrays& inputs, mx::array& out) {
  if (!share_if_aligned(inputs[0], out)) {
    cpu::copy_first(inputs, out, stream());
  }
}

void Scatter::eval_cpu(
    const std::vector<mx::array>& inputs,
    std::vector<mx::array>& outputs) {
  auto& out = outputs[kResult];
  Selection selection(inputs, spec_);
  if (share_if_unchanged(inputs, selection, out)) {
    return;
  }
  auto& operand = inputs[kOperand];
  if (!donate_or_allocate(operand, out, out.itemsize())) {
    cpu::copy_first(inputs, out, stream());
  }
  auto layout = scatter_layout(inputs, spec_, selection);
  if (spec_.returns_old_values()) {
    return cpu::run_atomics(
        stream(), inputs, outputs, std::move(layout), spec_, request_);
  }
  if (spec_.is_arg_extremum()) {
    layout = cpu::bids_layout(std::move(layout));
  }
  auto job = cpu::scatter_job(std::move(layout), inputs, spec_);
  auto split = cpu::split_scatter(job, out, spec_, request_);
  if (cpu::runs_in_order(job, out.dtype(), spec_)) {
    return cpu::reduce_in_order(stream(), inputs, out, job, spec_.reduction);
  }
  cpu::Divisors divisors;
  if (auto& counts = inputs.back(); spec_.kind == CallKind::FloatMean) {
    divisors = {
        counts.data<uint32_t>(),
        int64_t(out.size() / counts.size()),
        spec_.options.include_self};
  }
  auto task = cpu::scatter_task(
      std::move(job), split, spec_, inputs[kUpdates], out, divisors);
  cpu::dispatch(stream(), inputs, out, std::move(task));
}

} // namespace mlx_scatter64
