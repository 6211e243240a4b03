// Adds one value many times through 8-bit indices, as in the histogram of an
// image. It is quicker to count the 256 possible indices first.

#pragma once

#include "mlx_scatter64/backend/cpu/indexing/loops.h"

namespace mlx_scatter64::cpu {

/** Whether `nest`, if it is a sum of 64-bit integers, is such a histogram. */
inline bool is_histogram(const LoopNest& nest) {
  auto& axes = nest.layout().axes;
  auto& dim = nest.dim();
  return axes.size() == 1 && axes[0].dtype.size() == 1 && !axes[0].is_mask() &&
      nest.row().size == 1 && dim.size >= tuning::kHistogramSteps &&
      dim.index_strides[0] == 1 && dim.update_stride == 0 &&
      dim.slot_stride == 0;
}

inline void
add_histogram(const LoopNest& nest, const std::byte* updates, uint64_t* out) {
  auto& axis = nest.layout().axes[0];
  nest.for_each_line([&](const Cursor& at) {
    // Neighbors are often equal. In separate tables, neither waits for the
    // other's store. No line is long enough to overflow a count.
    constexpr int kTables = 8;
    uint32_t counts[kTables][256] = {};
    auto* data = nest.indices<uint8_t>(0, at).data;
    for_each_chunk<kTables>(nest.dim().size, [&](int64_t first, auto size) {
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
      auto place = resolve(index, axis.size, nest.layout().mode);
      for (int table = 0; table < kTables && place != kDropped; ++table) {
        out[at.slot + place * nest.axis_stride(0)] +=
            counts[table][byte] * update;
      }
    }
  });
}

} // namespace mlx_scatter64::cpu
