// The inner loops of the CPU backend. They are plain C++ with constant strides
// and trip counts where it matters, which compilers turn into NEON or SSE.

#pragma once

#include <algorithm>

#include "mlx_scatter64/backend/cpu/job.h"

namespace mlx_scatter64::cpu {

/** A prefetch cannot fault, so `offset` may lead anywhere. */
template <typename T, bool for_writing>
void prefetch(const void* base, uint64_t offset) {
  auto address = reinterpret_cast<uintptr_t>(base) + offset * sizeof(T);
  __builtin_prefetch(reinterpret_cast<const void*>(address), for_writing);
  // Otherwise GCC deletes a loop that only prefetches.
  asm volatile("");
}

template <typename T, bool for_writing>
void prefetch_adjacent(const void* base, uint64_t offset, int64_t count) {
  for (int64_t i = 0; i < count; i += tuning::kCacheLineBytes / sizeof(T)) {
    prefetch<T, for_writing>(base, offset + i);
  }
}

/** Calls `apply` for each target, and `fetch` for the one `ahead` places on. */
void pipeline(
    std::span<const Target> targets,
    size_t ahead,
    auto fetch,
    auto apply) {
  for (auto to : targets.first(std::min(ahead, targets.size()))) {
    fetch(to);
  }
  size_t i = 0;
  for (; ahead > 0 && i + ahead < targets.size(); ++i) {
    fetch(targets[i + ahead]);
    apply(targets[i]);
  }
  for (auto to : targets.subspan(i)) {
    apply(to);
  }
}

/**
 * Calls `f` with the size of a row: as a constant if it is a common short one,
 * whose loop would otherwise spend most of its time in starting.
 */
void with_row_size(int64_t size, auto f) {
  switch (size) {
    case 1:
      return f(std::integral_constant<int64_t, 1>{});
    case 2:
      return f(std::integral_constant<int64_t, 2>{});
    case 4:
      return f(std::integral_constant<int64_t, 4>{});
    case 8:
      return f(std::integral_constant<int64_t, 8>{});
    default:
      return f(size);
  }
}

// In these loops, T is the type of a slot and U that of an update.

template <typename Op, typename T, typename U>
void reduce_row(
    T* __restrict out,
    int64_t out_stride,
    Strided<U> updates,
    int64_t count) {
  auto loop = [&](int64_t out_step, int64_t update_step) {
    Strided<U> row(updates.data, 0, update_step);
    for (int64_t i = 0; i < count; ++i) {
      out[i * out_step] = Op{}(out[i * out_step], row[i]);
    }
  };
  if (out_stride == 1 && updates.stride == 1) {
    loop(1, 1);
  } else if (out_stride == 1 && updates.stride == 0) {
    loop(1, 0);
  } else {
    loop(out_stride, updates.stride);
  }
}

/** The same for strides of 1, and a count that the caller may know. */
template <typename Op, typename U, typename T>
[[gnu::always_inline]] inline void
reduce_adjacent(T* __restrict out, const void* __restrict data, int64_t count) {
  Strided<U> updates(static_cast<const std::byte*>(data), 0, 1);
  // GCC would otherwise unroll a short loop instead of vectorising it.
#pragma GCC unroll 1
  for (int64_t i = 0; i < count; ++i) {
    out[i] = Op{}(out[i], updates[i]);
  }
}

template <typename Op, typename U, typename T>
void reduce_slots(
    T* out,
    const std::byte* source,
    std::span<const Target> targets,
    bool misses_cache) {
  pipeline(
      targets,
      misses_cache ? tuning::kSlotsAhead : 0,
      [=](Target to) { prefetch<T, true>(out, to.slot); },
      [=](Target to) {
        out[to.slot] = Op{}(out[to.slot], Strided<U>(source, to.update, 0)[0]);
      });
}

template <typename Op, typename U, int64_t size, typename T>
void reduce_short_rows(
    T* out,
    const std::byte* source,
    std::span<const Target> targets) {
  for (size_t i = 0; i < targets.size(); ++i) {
    auto ahead =
        std::min<size_t>(i + tuning::kShortRowsAhead, targets.size() - 1);
    prefetch<T, true>(out, targets[ahead].slot);
    auto updates = Strided<U>(source, targets[i].update, 1);
    reduce_adjacent<Op, U>(out + targets[i].slot, updates.data, size);
  }
}

template <typename Op, typename U, typename T>
void reduce_rows(
    T* out,
    const std::byte* source,
    std::span<const Target> targets,
    const Dim& row) {
  auto size = row.size;
  auto update_stride = row.update_stride;
  auto slot_stride = row.slot_stride;
  auto head = std::min<int64_t>(size, tuning::kRowPrefetchBytes / sizeof(T));
  // Each size is one more loop to compile, so only 32-bit updates get them.
  if constexpr (sizeof(U) == sizeof(uint32_t)) {
    switch (slot_stride == 1 && update_stride == 1 ? size : 0) {
      case 2:
        return reduce_short_rows<Op, U, 2>(out, source, targets);
      case 4:
        return reduce_short_rows<Op, U, 4>(out, source, targets);
      case 8:
        return reduce_short_rows<Op, U, 8>(out, source, targets);
    }
  }
  pipeline(
      targets,
      tuning::kRowsAhead,
      [=](Target to) {
        prefetch_adjacent<T, true>(out, to.slot, slot_stride == 1 ? head : 1);
        prefetch_adjacent<U, false>(
            source, to.update, update_stride == 1 ? head : 1);
      },
      [=](Target to) {
        Strided<U> updates(source, to.update, update_stride);
        reduce_row<Op>(out + to.slot, slot_stride, updates, size);
      });
}

template <typename Op, typename U, typename T>
void reduce_targets(
    T* out,
    const std::byte* source,
    std::span<const Target> targets,
    const Dim& row,
    bool misses_cache) {
  row.size == 1 ? reduce_slots<Op, U>(out, source, targets, misses_cache)
                : reduce_rows<Op, U>(out, source, targets, row);
}

} // namespace mlx_scatter64::cpu
