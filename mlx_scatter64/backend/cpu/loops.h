// The inner loops of the CPU backend. Each covers a run: consecutive steps
// along one dimension.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <type_traits>

#include "mlx_scatter64/backend/common/layout.h"

namespace mlx_scatter64::cpu {

// How many updates ahead a slot is prefetched, and how many rows ahead a row.
constexpr int64_t kSlotsAhead = 32;
constexpr int64_t kRowsAhead = 4;
// Past this much of a row, the hardware prefetcher has taken over.
constexpr int64_t kRowPrefetchBytes = 512;
constexpr int64_t kCacheLineBytes = 64;

// Not -1, which is a slot of an operand that runs backwards.
constexpr int64_t kDropped = INT64_MIN;

/** Strided elements. They may be unaligned, so they are read as bytes. */
template <typename T>
struct Run {
  const std::byte* data;
  int64_t stride;

  Run(const std::byte* base, int64_t offset, int64_t stride)
      : data(base + offset * int64_t{sizeof(T)}), stride(stride) {}

  T operator[](int64_t i) const {
    T value;
    std::memcpy(&value, data + i * stride * int64_t{sizeof(T)}, sizeof(T));
    return value;
  }
};

/** Counts a negative index from the end. In range if the result is < size. */
template <typename Index>
uint64_t wrap(Index index, uint64_t size) {
  if constexpr (std::is_signed_v<Index>) {
    return index + (size & (int64_t{index} >> 63));
  } else {
    return index;
  }
}

/** The place of `index` on an axis, or kDropped. */
template <typename Index>
int64_t resolve(Index index, int64_t size, Mode mode) {
  uint64_t place = wrap(index, size);
  if (place < static_cast<uint64_t>(size)) [[likely]] {
    return place;
  }
  if (mode == Mode::Drop) {
    return kDropped;
  }
  return index > 0 ? size - 1 : 0;
}

/** The common case in one loop: one index array, into adjacent slots. */
template <typename Op, typename T, typename Index>
void reduce_indexed(
    T* out,
    int64_t size,
    Mode mode,
    Run<Index> indices,
    Run<T> updates,
    int64_t count,
    bool prefetch) {
  auto reduce = [&](int64_t i) {
    if (auto slot = resolve(indices[i], size, mode); slot != kDropped) {
      out[slot] = Op{}(out[slot], updates[i]);
    }
  };
  int64_t i = 0;
  for (; prefetch && i + kSlotsAhead < count; ++i) {
    auto ahead = wrap(indices[i + kSlotsAhead], size);
    __builtin_prefetch(out + std::min<uint64_t>(ahead, size - 1), 1);
    reduce(i);
  }
  for (; i < count; ++i) {
    reduce(i);
  }
}

/** Moves each of `slots` by its index on one more axis, or drops it. */
template <typename Index>
void apply_axis(
    int64_t* slots,
    int64_t count,
    Run<Index> indices,
    int64_t size,
    int64_t stride,
    Mode mode) {
  for (int64_t i = 0; i < count; ++i) {
    auto place = resolve(indices[i], size, mode);
    bool dropped = place == kDropped || slots[i] == kDropped;
    slots[i] = dropped ? kDropped : slots[i] + place * stride;
  }
}

inline void apply_mask(int64_t* slots, int64_t count, Run<uint8_t> mask) {
  for (int64_t i = 0; i < count; ++i) {
    slots[i] = mask[i] ? slots[i] : kDropped;
  }
}

/** Reduces one update into each of `slots`. */
template <typename Op, typename T>
void reduce_slots(
    T* out,
    const int64_t* slots,
    int64_t count,
    Run<T> updates,
    bool prefetch) {
  for (int64_t i = 0; i < count; ++i) {
    if (prefetch && i + kSlotsAhead < count) {
      __builtin_prefetch(out + std::max<int64_t>(slots[i + kSlotsAhead], 0), 1);
    }
    if (slots[i] != kDropped) {
      out[slots[i]] = Op{}(out[slots[i]], updates[i]);
    }
  }
}

template <typename Op, typename T>
void reduce_row(
    T* __restrict out,
    int64_t out_stride,
    Run<T> updates,
    int64_t count) {
  auto loop = [&](int64_t out_step, int64_t update_step) {
    Run<T> row(updates.data, 0, update_step);
    for (int64_t i = 0; i < count; ++i) {
      out[i * out_step] = Op{}(out[i * out_step], row[i]);
    }
  };
  // Constant strides let the compiler vectorise.
  if (out_stride == 1 && updates.stride == 1) {
    loop(1, 1);
  } else if (out_stride == 1 && updates.stride == 0) {
    loop(1, 0);
  } else {
    loop(out_stride, updates.stride);
  }
}

/** Reduces a row of updates, along `row`, from each of `slots` on. */
template <typename Op, typename T>
void reduce_rows(
    T* out,
    const int64_t* slots,
    int64_t count,
    Run<T> row_starts,
    const Dim& row,
    bool prefetch) {
  auto size = row.size;
  constexpr int64_t bytes = sizeof(T);
  auto prefetched = prefetch && row.slot_stride == 1
      ? std::min(size, kRowPrefetchBytes / bytes)
      : 0;
  for (int64_t i = 0; i < count; ++i) {
    if (i + kRowsAhead < count && slots[i + kRowsAhead] != kDropped) {
      for (int64_t j = 0; j < prefetched; j += kCacheLineBytes / bytes) {
        __builtin_prefetch(out + slots[i + kRowsAhead] + j, 1);
      }
    }
    if (slots[i] != kDropped) {
      Run<T> updates(row_starts.data, i * row_starts.stride, row.update_stride);
      reduce_row<Op>(out + slots[i], row.slot_stride, updates, size);
    }
  }
}

} // namespace mlx_scatter64::cpu
