// Picks the loop that suits a job.

#pragma once

#include "mlx_scatter64/backend/cpu/flat.h"

namespace mlx_scatter64::cpu {

// The width of the indices if the flat loop can take them, and otherwise 0.
inline size_t flat_index_bytes(const Job& job, SlotRange range) {
  auto& axes = job.layout().axes;
  bool is_flat = range == SlotRange{} && job.row().size == 1 &&
      axes.size() == 1 && axes[0].row_stride * job.layout().row_pitch == 1 &&
      job.dim().slot_stride == 0 && job.dim().index_strides[0] == 1;
  return is_flat ? axes[0].dtype.size() : 0;
}

/** Applies, in order, the updates of `job` that fall in `range`. */
template <typename Op, typename T, typename U = T>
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
      FlatLoop<Op, T, U, Word> loop(
          out + at.slot, job.layout().axes[0], job.layout().mode);
      Strided<U> updates(source, at.update, job.dim().update_stride);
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
            reduce_targets<Op, U>(
                out, source, targets, job.row(), misses_cache);
          },
          range);
  }
}

} // namespace mlx_scatter64::cpu
