#include "mlx_scatter64/backend/cpu/reducer.h"

#include "mlx_scatter64/backend/cpu/flat.h"
#include "mlx_scatter64/backend/cpu/functors.h"

namespace mlx_scatter64::cpu {

namespace {

// The width of the indices if the flat loop can take them, and otherwise 0.
size_t flat_index_bytes(const Job& job, SlotRange range) {
  auto& axes = job.layout().axes;
  bool is_flat = range == SlotRange{} && job.row().size == 1 &&
      axes.size() == 1 && axes[0].row_stride * job.layout().row_pitch == 1 &&
      job.dim().slot_stride == 0 && job.dim().index_strides[0] == 1;
  return is_flat ? axes[0].dtype.size() : 0;
}

template <typename Op, typename T>
void reduce(
    const Job& job,
    SlotRange range,
    const std::byte* source,
    std::byte* bytes) {
  auto* out = reinterpret_cast<T*>(bytes);
  bool misses_cache =
      job.layout().row_count() * job.layout().row_pitch * sizeof(T) >
      tuning::kPrefetchBytes;
  auto reduce_flat = [&]<typename Word>(Word) {
    job.for_each_line([&](const Cursor& at) {
      FlatLoop<Op, T, Word> loop(
          out + at.slot, job.layout().axes[0], job.layout().mode);
      Strided<T> updates(source, at.update, job.dim().update_stride);
      loop(
          job.indices<Word>(0, at).data, updates, job.dim().size, misses_cache);
    });
  };
  // Narrower indices are too rare to repay a loop for every functor.
  switch (flat_index_bytes(job, range)) {
    case 4:
      return reduce_flat(int32_t{});
    case 8:
      return reduce_flat(int64_t{});
    default:
      job.for_each_target(
          [&](auto targets) {
            job.row().size == 1
                ? reduce_slots<Op>(out, source, targets, misses_cache)
                : reduce_rows<Op>(out, source, targets, job.row());
          },
          range);
  }
}

template <typename Op, typename T>
void clear(std::byte* copy, int64_t count) {
  std::fill_n(reinterpret_cast<T*>(copy), count, Op::template identity<T>());
}

template <typename Op, typename T>
void merge(const std::byte* copy, int64_t count, std::byte* out) {
  reduce_row<Op>(reinterpret_cast<T*>(out), 1, Strided<T>(copy, 0, 1), count);
}

} // namespace

Reducer reducer_for(Reduction reduction, mx::Dtype dtype) {
  Reducer reducer;
  with_functor(reduction, dtype, [&]<typename Op, typename T>(Op, T) {
    reducer.reduce = reduce<Op, T>;
    if constexpr (requires { Op::template identity<T>(); }) {
      reducer.clear = clear<Op, T>;
      reducer.merge = merge<typename Op::Merge, T>;
    }
  });
  return reducer;
}

} // namespace mlx_scatter64::cpu
