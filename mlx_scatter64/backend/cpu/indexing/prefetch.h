// Asks for memory a little before a loop needs it.

#pragma once

#include <algorithm>

#include "mlx_scatter64/backend/cpu/indexing/loop_nest.h"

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

/** The first and the last cache line of a row, which is all of a short one. */
template <typename T, bool for_writing>
void prefetch_ends(const void* base, uint64_t offset, int64_t count) {
  prefetch<T, for_writing>(base, offset);
  prefetch<T, for_writing>(base, offset + count - 1);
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
 * The same for rows, by their numbers. It has one loop, as each copy of a row's
 * body is slow to compile, and its branches cost little beside a row.
 */
void pipeline_rows(int64_t count, int64_t ahead, auto fetch, auto apply) {
  for (int64_t i = -ahead; i < count; ++i) {
    if (i + ahead < count) {
      fetch(i + ahead);
    }
    if (i >= 0) {
      apply(i);
    }
  }
}

/** Prefetches the start of a row of T, and says how far ahead to do so. */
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
  void fetch(const void* base, uint64_t offset) const {
    // A row need not begin where a cache line does.
    constexpr int64_t kLine = tuning::kCacheLineBytes / sizeof(T);
    prefetch_ends<T, for_writing>(base, offset, head);
    prefetch_adjacent<T, for_writing>(base, offset + kLine, head - kLine);
  }

  int64_t head;
};

} // namespace mlx_scatter64::cpu
