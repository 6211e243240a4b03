#include "mlx_scatter64/backend/cpu/histogram.h"

#include "mlx_scatter64/backend/cpu/loops.h"

namespace mlx_scatter64::cpu {

bool is_histogram(const Job& job) {
  auto& axes = job.layout().axes;
  auto& dim = job.dim();
  return axes.size() == 1 && axes[0].dtype.size() == 1 && !axes[0].is_mask() &&
      job.row().size == 1 && dim.size >= tuning::kHistogramSteps &&
      dim.index_strides[0] == 1 && dim.update_stride == 0 &&
      dim.slot_stride == 0;
}

void add_histogram(const Job& job, const std::byte* updates, uint64_t* out) {
  auto& axis = job.layout().axes[0];
  job.for_each_line([&](const Cursor& at) {
    // Neighbors are often equal. In separate tables, neither waits for the
    // other's store. No line is long enough to overflow a count.
    constexpr int kTables = 8;
    uint32_t counts[kTables][256] = {};
    auto* data = job.indices<uint8_t>(0, at).data;
    for_each_chunk<kTables>(job.dim().size, [&](int64_t first, auto size) {
      uint64_t bytes = 0;
      prefetch<std::byte, false>(data, first + tuning::kRowBytesAhead);
      std::memcpy(&bytes, data + first, size);
      for (int table = 0; table < size; ++table) {
        ++counts[table][uint8_t(bytes >> 8 * table)];
      }
    });
    auto update = Strided<uint64_t>(updates, at.update, 0)[0];
    for (int byte = 0; byte < 256; ++byte) {
      int index = axis.dtype == mx::int8 ? int8_t(byte) : byte;
      auto place = resolve(index, axis.size, job.layout().mode);
      for (int table = 0; table < kTables && place != kDropped; ++table) {
        out[at.slot + place * job.axis_stride(0)] +=
            counts[table][byte] * update;
      }
    }
  });
}

} // namespace mlx_scatter64::cpu
