#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

#include "mlx/backend/cpu/encoder.h"
#include "mlx/dtype_utils.h"
#include "mlx_scatter64/backend/common/output.h"
#include "mlx_scatter64/backend/cpu/loops.h"
#include "mlx_scatter64/backend/cpu/reductions.h"
#include "mlx_scatter64/primitives.h"

namespace mlx_scatter64 {

namespace cpu {
namespace {

// An output larger than this is taken to miss the cache. Prefetching into one
// that fits only slows the loop.
constexpr size_t kPrefetchBytes = 2 << 20;
constexpr size_t kHugePageBytes = 4 << 20;
// Slots resolved at a time: few enough to stay in the first-level cache.
constexpr int64_t kBlock = 1024;

/** Raw pointers, since MLX keeps the arrays alive until the task has run. */
struct Job {
  Layout layout;
  uint64_t* out;
  const std::byte* updates;
  std::vector<const std::byte*> indices;
  bool prefetch;
};

/** The offsets at which a run starts. */
struct Cursor {
  int64_t update = 0;
  int64_t slot = 0;
  mx::Strides index;

  void advance(const Dim& dim, int64_t steps) {
    update += steps * dim.update_stride;
    slot += steps * dim.slot_stride;
    for (size_t k = 0; k < index.size(); ++k) {
      index[k] += steps * dim.index_strides[k];
    }
  }
};

/** Calls `f` at each point of the layout's dims, in row-major order. */
template <typename F>
void for_each_point(const Layout& layout, F&& f) {
  auto& dims = layout.dims;
  Cursor cursor{.index = mx::Strides(layout.axes.size(), 0)};
  mx::Strides point(dims.size(), 0);
  for (int64_t left = layout.update_count(); left > 0; --left) {
    f(cursor);
    for (int d = std::ssize(dims) - 1; d >= 0; --d) {
      if (++point[d] < dims[d].size) {
        cursor.advance(dims[d], 1);
        break;
      }
      point[d] = 0;
      cursor.advance(dims[d], 1 - dims[d].size);
    }
  }
}

/** Calls `f` with the run of indices for axis `k`, in their own type. */
template <typename F>
void with_indices(
    const Job& job,
    size_t k,
    const Dim& dim,
    const Cursor& at,
    int64_t first,
    F&& f) {
  mx::dispatch_int_types(job.layout.axes[k].dtype, "[scatter]", [&](auto tag) {
    auto stride = dim.index_strides[k];
    f(Run<MLX_GET_TYPE(tag)>(
        job.indices[k], at.index[k] + first * stride, stride));
  });
}

void resolve_block(
    const Job& job,
    const Dim& dim,
    const Cursor& at,
    int64_t first,
    int64_t count,
    int64_t* slots) {
  auto& layout = job.layout;
  for (int64_t i = 0; i < count; ++i) {
    slots[i] = at.slot + (first + i) * dim.slot_stride;
  }
  for (size_t k = 0; k < layout.axes.size(); ++k) {
    auto& axis = layout.axes[k];
    auto stride = axis.row_stride * layout.row_pitch;
    with_indices(job, k, dim, at, first, [&](auto indices) {
      apply_axis(slots, count, indices, axis.size, stride, layout.mode);
    });
  }
}

// Updates are applied in row-major order, which is what makes the last one win
// under `set`.
template <typename Op>
void run(Job job) {
  auto& layout = job.layout;
  bool has_rows = !layout.dims.empty() && !layout.dims.back().is_indexed();
  auto row = has_rows ? layout.pop_dim() : Dim{};
  auto dim = layout.pop_dim();

  if (!has_rows && layout.axes.size() == 1 && layout.row_pitch == 1) {
    return for_each_point(layout, [&](const Cursor& at) {
      with_indices(job, 0, dim, at, 0, [&](auto indices) {
        reduce_indexed<Op>(
            job.out + at.slot,
            layout.axes[0].size,
            layout.mode,
            indices,
            {job.updates, at.update, dim.update_stride},
            dim.size,
            job.prefetch);
      });
    });
  }

  int64_t slots[kBlock];
  for_each_point(layout, [&](const Cursor& at) {
    for (int64_t first = 0; first < dim.size; first += kBlock) {
      auto count = std::min(kBlock, dim.size - first);
      resolve_block(job, dim, at, first, count, slots);
      Run<uint64_t> updates(
          job.updates,
          at.update + first * dim.update_stride,
          dim.update_stride);
      if (has_rows) {
        reduce_rows<Op>(job.out, slots, count, updates, row, job.prefetch);
      } else {
        reduce_slots<Op>(job.out, slots, count, updates, job.prefetch);
      }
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
  auto& operand = inputs[kOperand];
  bool donated = donate_or_allocate(operand, out);

  auto& encoder = mx::cpu::get_command_encoder(stream());
  for (auto& in : inputs) {
    encoder.set_input_array(in);
  }
  encoder.set_output_array(out);
  auto dispatch = [&]<typename Op>(Op, Layout layout, const mx::array& source) {
    cpu::Job job{
        .layout = std::move(layout),
        .out = out.data<uint64_t>(),
        .updates = source.data<std::byte>(),
        .prefetch = out.nbytes() > cpu::kPrefetchBytes};
    for (auto& axis : job.layout.axes) {
      job.indices.push_back(inputs[axis.input].data<std::byte>());
    }
    encoder.dispatch(
        [job = std::move(job)]() mutable { cpu::run<Op>(std::move(job)); });
  };

  if (!donated) {
    if (out.nbytes() >= cpu::kHugePageBytes) {
      cpu::advise_huge_pages(out);
    }
    auto layout = copy_layout(operand.shape(), operand.strides());
    dispatch(cpu::Replace{}, std::move(layout), operand);
  }
  cpu::with_functor(spec_.reduction, out.dtype(), [&](auto op) {
    dispatch(op, scatter_layout(inputs, spec_), inputs[kUpdates]);
  });
}

} // namespace mlx_scatter64
