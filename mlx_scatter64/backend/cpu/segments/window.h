// A window is a few hundred places whose entries are looked up together, so
// that the loops over their rows are the same for every form of call.

#pragma once

#include <numeric>

#include "mlx_scatter64/backend/cpu/indexing/prefetch.h"
#include "mlx_scatter64/backend/cpu/segments/entries.h"

namespace mlx_scatter64::cpu {

using tuning::kEntriesAhead;
using tuning::kWindow;

inline bool misses_cache(const SegmentLayout& call, double rows) {
  return rows * call.width * call.element_bytes[kSourceRows] >
      tuning::kPrefetchBytes;
}

/** A row need not begin with a cache line. */
template <typename T>
SCATTER64_INLINE void prefetch_row(const T* rows, int64_t first, int64_t size) {
  prefetch_adjacent<T, false>(rows, first, size);
  prefetch<T, false>(rows, first + size - 1);
}

class Window {
 public:
  /** Looks up places whose `ends` are set, and leaves out those it drops. */
  void look_up(const EntryArrays& call, Span places) {
    int64_t count = places.size() + kEntriesAhead;
    auto* ids = call.data<uint32_t>(kSourceIds);
    if (!call.starts[kTargetOrder] && call.element_bytes[kSourceIds] == 4 &&
        places.begin + count <= call.entries &&
        greatest(ids + places.begin, places.size()) < call.sources) {
      first_entry = places.begin;
      entries = kNumbers.data();
      sources = ids + places.begin;
      return;
    }
    count = std::min(count, call.entries - places.begin);
    with_any_vectors([=, this, &call] { copy(call, places.begin, count); });
    first_entry = 0;
    entries = own_entries_;
    sources = own_sources_;
    if (greatest(sources, places.size()) >= call.sources) {
      leave_out_dropped(call.sources);
    }
  }

  /** The entries of its nth segment. */
  int64_t count(int64_t n) const {
    return ends[n] - (n > 0 ? ends[n - 1] : 0);
  }

  Span segments;
  /** Where each segment's entries end in the next two. */
  uint32_t ends[kWindow];
  /** Counted from `first_entry`. */
  const uint32_t* entries;
  /** There are kEntriesAhead more, which are only for prefetching. */
  const uint32_t* sources;
  int64_t first_entry;

 private:
  static constexpr auto kNumbers = [] {
    std::array<uint32_t, kWindow> numbers;
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  }();

  static uint32_t greatest(const uint32_t* ids, int64_t count) {
    return with_any_vectors([=] {
      uint32_t most = 0;
      for (int64_t i = 0; i < count; ++i) {
        most = std::max(most, ids[i]);
      }
      return most;
    });
  }

  SCATTER64_INLINE void
  copy(const EntryArrays& call, uint32_t first, int64_t count) {
    auto* order = call.data<uint32_t>(kTargetOrder);
    uint32_t last = call.entries - 1;
    for (int64_t i = 0; i < count; ++i) {
      own_entries_[i] =
          order ? std::min(order[first + i], last) : first + uint32_t(i);
    }
    auto* weights = order ? call.starts[kWeights] : nullptr;
    uint64_t pitch = uint64_t{call.heads} * call.element_bytes[kWeights];
    auto loop = [&](auto source_of) SCATTER64_INLINE_LAMBDA {
      for (int64_t i = 0; i < count; ++i) {
        if (weights) {
          prefetch<std::byte, false>(weights, own_entries_[i] * pitch);
        }
        // An id past 32 bits stays out of range.
        auto source = source_of(own_entries_[i]);
        own_sources_[i] = std::min<decltype(source)>(source, UINT32_MAX);
      }
    };
    call.with_id_reader(kSourceIds, loop);
  }

  void leave_out_dropped(uint32_t limit) {
    uint32_t kept = 0, i = 0;
    for (auto& end : std::span(ends, segments.size())) {
      for (; i < end; ++i) {
        own_entries_[kept] = own_entries_[i];
        own_sources_[kept] = own_sources_[i];
        kept += own_sources_[i] < limit;
      }
      end = kept;
    }
  }

  uint32_t own_entries_[kWindow + kEntriesAhead];
  uint32_t own_sources_[kWindow + kEntriesAhead] = {};
};

} // namespace mlx_scatter64::cpu
