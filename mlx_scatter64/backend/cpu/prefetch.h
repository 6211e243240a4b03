// Asks for memory a little before a loop needs it.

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

/** Prefetches the start of a row of T, and says how many rows ahead to do so.
 */
template <typename T>
struct RowPrefetch {
  RowPrefetch(int64_t size, int64_t stride)
      : head(
            std::min<int64_t>(
                stride == 1 ? size : 1,
                tuning::kRowPrefetchBytes / sizeof(T))) {}

  int64_t rows_ahead() const {
    return std::min<int64_t>(
        tuning::kRowBytesAhead / (head * sizeof(T)), tuning::kMostRowsAhead);
  }

  template <bool for_writing>
  void fetch(const void* base, int64_t offset) const {
    // A row need not begin where a cache line does. A short one skips the loop.
    constexpr int64_t kLine = tuning::kCacheLineBytes / sizeof(T);
    prefetch<T, for_writing>(base, offset);
    prefetch_adjacent<T, for_writing>(base, offset + kLine, head - kLine);
    prefetch<T, for_writing>(base, offset + head - 1);
  }

  int64_t head;
};

} // namespace mlx_scatter64::cpu
