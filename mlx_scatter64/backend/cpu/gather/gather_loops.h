// The inner loops of a gather.

#pragma once

#include "mlx_scatter64/backend/cpu/indexing/functors.h"
#include "mlx_scatter64/backend/cpu/indexing/loops.h"

namespace mlx_scatter64::cpu {

// These two copy what adjacent indices name to adjacent places. They stop at or
// before an index that is negative or too great, and return the steps taken.

template <typename T, typename Index>
int64_t gather_elements(
    const std::byte* index_data,
    int64_t count,
    Strided<T> elements,
    uint64_t size,
    T* out) {
  // As in the flat loop of a scatter, a few are read before any is stored.
  constexpr int64_t kTogether = 8;
  int64_t first = 0;
  for (; first + kTogether <= count; first += kTogether) {
    Strided<Index> indices(index_data, first, 1);
    prefetch<Index, false>(indices.data, tuning::kInputsAhead);
    prefetch<T, true>(out, first + tuning::kInputsAhead);
    T values[kTogether];
    for (int64_t i = 0; i < kTogether; ++i) {
      if (indices[i] >= size) [[unlikely]] {
        return first;
      }
      values[i] = elements[indices[i]];
    }
    for (int64_t i = 0; i < kTogether; ++i) {
      out[first + i] = values[i];
    }
  }
  return first;
}

template <typename T, typename Index>
SCATTER64_INLINE int64_t gather_short_rows(
    const std::byte* index_data,
    int64_t count,
    Strided<T> rows,
    uint64_t size,
    int64_t width,
    T* out) {
  // These rows share the branches on their width, which cost more than a copy.
  constexpr int64_t kTogether = 4;
  bool misses_cache = size * width * sizeof(T) > tuning::kPrefetchBytes;
  int64_t first = 0;
  for (; first + kTogether <= count;
       first += kTogether, out += kTogether * width) {
    Strided<Index> indices(index_data, first, 1);
    const std::byte* sources[kTogether];
    for (int64_t i = 0; i < kTogether; ++i) {
      if (indices[i] >= size) [[unlikely]] {
        return first;
      }
      sources[i] = rows.from(indices[i]).data;
    }
    if (misses_cache && first + tuning::kMostRowsAhead + kTogether <= count) {
      for (int64_t i = 0; i < kTogether; ++i) {
        uint64_t ahead = indices[i + tuning::kMostRowsAhead];
        prefetch_ends<T, false>(rows.data, ahead * rows.stride, width);
      }
    }
    prefetch_adjacent<T, true>(
        out, tuning::kRowBytesAhead / sizeof(T), kTogether * width);
    for_each_chunk<kLanes<T, T>>(
        width, [&](int64_t at, auto lanes) SCATTER64_INLINE_LAMBDA {
          for (int64_t i = 0; i < kTogether; ++i) {
            std::memcpy(
                out + i * width + at,
                sources[i] + at * sizeof(T),
                lanes * sizeof(T));
          }
        });
  }
  return first;
}

// Runs one of those on up to `count` steps, if either suits the loop nest.
template <typename T>
int64_t gather_flat(
    const LoopNest& nest,
    const Cursor& at,
    int64_t count,
    const std::byte* operand,
    T* out,
    int64_t pitch) {
  auto width = nest.row().size;
  bool has_short_rows =
      nest.row().slot_stride == 1 && width * sizeof(T) <= tuning::kFlatRowBytes;
  auto index_bytes = nest.flat_index_bytes();
  if (!index_bytes || !operand || pitch != width ||
      !(width == 1 || has_short_rows)) {
    return 0;
  }
  Strided<T> rows(operand, at.slot, nest.axis_stride(0));
  auto size = nest.layout().axes[0].size;
  auto run = [&]<typename Index>(Index) {
    auto* indices = nest.indices<Index>(0, at).data;
    if (width == 1) {
      return gather_elements<T, Index>(indices, count, rows, size, out);
    }
    return with_vectors([=] {
      return gather_short_rows<T, Index>(
          indices, count, rows, size, width, out);
    });
  };
  return index_bytes == 4 ? run(uint32_t{}) : run(uint64_t{});
}

// Not inlined, so that a short block of elements does not pay for its set-up.
template <typename T>
[[gnu::noinline]] void gather_rows(
    const Block& block,
    const Dim& row,
    const std::byte* operand,
    Grid<T> fills,
    T* out,
    int64_t pitch) {
  auto size = row.size, stride = row.slot_stride;
  RowPrefetch<T> rows(size, stride);
  auto for_each_row = [=, slots = block.slots, count = block.count](auto copy) {
    auto fetch = [=](int64_t i) {
      rows.template fetch<false>(operand, slots[i]);
    };
    pipeline_rows(count, rows.rows_ahead(), fetch, [=](int64_t i) {
      if (slots[i] == kDropped) [[unlikely]] {
        Strided<T> own(fills.starts.from(i).data, 0, fills.stride);
        reduce_strided<Replace>(out + i * pitch, 1, own, size);
      } else {
        copy(out + i * pitch, Strided<T>(operand, slots[i], stride));
      }
    });
  };
  if (stride != 1) {
    for_each_row([=](T* to, Strided<T> from) {
      reduce_strided<Replace>(to, 1, from, size);
    });
  } else {
    for_each_row([=](T* to, Strided<T> from) {
      std::memcpy(to, from.data, size * sizeof(T));
    });
  }
}

// Copies a block's rows to `out`, `pitch` apart. A dropped row gets its fills.
template <typename T>
void gather_block(
    const Block& block,
    const Dim& row,
    const std::byte* operand,
    Grid<T> fills,
    T* out,
    int64_t pitch) {
  if (row.size > 1) {
    return gather_rows(block, row, operand, fills, out, pitch);
  }
  for (int64_t i = 0; auto slot : std::span(block.slots, block.count)) {
    out[i * pitch] =
        slot == kDropped ? fills.starts[i] : Strided<T>(operand, slot, 0)[0];
    ++i;
  }
}

} // namespace mlx_scatter64::cpu
