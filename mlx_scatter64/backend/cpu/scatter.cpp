#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

#include "mlx_scatter64/backend/common/output.h"
#include "mlx_scatter64/backend/cpu/job.h"
#include "mlx_scatter64/backend/cpu/ordered.h"
#include "mlx_scatter64/backend/cpu/reductions.h"
#include "mlx_scatter64/primitives.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

// An output larger than this is taken to miss the cache. Prefetching into one
// that fits only slows the loop.
constexpr size_t kPrefetchBytes = 2 << 20;
constexpr size_t kHugePageBytes = 4 << 20;

// The dtype of the one index array into adjacent slots, if that is the index.
std::optional<mx::Dtype> flat_index_dtype(const Job& job) {
  auto& axes = job.layout.axes;
  bool is_flat = job.row.size == 1 && job.dim.slot_stride == 0 &&
      axes.size() == 1 && axes[0].row_stride * job.layout.row_pitch == 1;
  return is_flat ? std::optional(axes[0].dtype) : std::nullopt;
}

// Updates are applied in row-major order, which is what makes the last one win
// under `set`.
template <typename Op, typename T>
void run(const Job& job, T* out, const std::byte* source, bool prefetch) {
  auto updates = [&](const Cursor& at) {
    return Run<T>(source, at.update, job.dim.update_stride);
  };
  auto run_flat = [&]<typename Index>(Index) {
    job.for_each_run([&](const Cursor& at) {
      reduce_indexed<Op>(
          out + at.slot,
          job.layout.axes[0].size,
          job.layout.mode,
          job.indices<Index>(0, at),
          updates(at),
          job.dim.size,
          prefetch);
    });
  };
  // Narrower indices are too rare to repay a loop for every functor.
  if (auto dtype = flat_index_dtype(job); dtype == mx::int32) {
    return run_flat(int32_t{});
  } else if (dtype == mx::uint32) {
    return run_flat(uint32_t{});
  } else if (dtype == mx::int64) {
    return run_flat(int64_t{});
  } else if (dtype == mx::uint64) {
    return run_flat(uint64_t{});
  }
  job.for_each_block([&](auto& at, auto* slots, auto count) {
    if (job.row.size > 1) {
      reduce_rows<Op>(out, slots, count, updates(at), job.row, prefetch);
    } else {
      reduce_slots<Op>(out, slots, count, updates(at), prefetch);
    }
  });
}

// Faulting a fresh output in 4 KiB at a time can cost more than the scatter,
// and MLX's allocator does not ask for larger pages.
void advise_huge_pages([[maybe_unused]] mx::array& out) {
#ifdef __linux__
  static const uintptr_t page = sysconf(_SC_PAGESIZE);
  auto begin = reinterpret_cast<uintptr_t>(out.data<void>());
  auto skip = -begin % page;
  auto length = (out.nbytes() - skip) / page * page;
  madvise(reinterpret_cast<void*>(begin + skip), length, MADV_HUGEPAGE);
#endif
}

} // namespace
} // namespace cpu

void Scatter::eval_cpu(const std::vector<mx::array>& inputs, mx::array& out) {
  Selection selection(inputs, spec_);
  if (share_if_unchanged(inputs, selection, out)) {
    return;
  }
  auto& operand = inputs[kOperand];
  bool donated = donate_or_allocate(operand, out, out.itemsize());

  auto reduce = [&]<typename Op, typename T>(Op, T, Layout layout, Input from) {
    cpu::dispatch(
        stream(),
        inputs,
        out,
        [job = cpu::Job(std::move(layout), inputs),
         slots = out.data<T>(),
         source = inputs[from].data<std::byte>(),
         prefetch = out.nbytes() > cpu::kPrefetchBytes] {
          cpu::run<Op>(job, slots, source, prefetch);
        });
  };
  if (!donated) {
    if (out.nbytes() >= cpu::kHugePageBytes) {
      cpu::advise_huge_pages(out);
    }
    cpu::with_bits(out.dtype(), [&](auto bits) {
      auto layout = copy_layout(operand.shape(), operand.strides());
      reduce(cpu::Replace{}, bits, std::move(layout), kOperand);
    });
  }
  auto layout = scatter_layout(inputs, spec_, selection);
  if (spec_.is_deterministic && rounds(*reduction_, encoding_of(out.dtype()))) {
    return cpu::reduce_in_order(
        stream(), inputs, out, std::move(layout), *reduction_);
  }
  cpu::with_functor(*reduction_, out.dtype(), [&](auto op, auto bits) {
    reduce(op, bits, std::move(layout), kUpdates);
  });
}

} // namespace mlx_scatter64
