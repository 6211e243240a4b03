// Reads a call on grouped entries, and shares its segments among threads.

#pragma once

#include <mutex>

#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/backend/cpu/runtime/threads.h"
#include "mlx_scatter64/backend/cpu/runtime/vectors.h"
#include "mlx_scatter64/backend/cpu/scatter/task.h"
#include "mlx_scatter64/ops/segments.h"

namespace mlx_scatter64::cpu {

/** A range of places, as defined in ops/segments.h, or of segments. */
struct Span {
  int64_t begin;
  int64_t end;

  int64_t size() const {
    return end - begin;
  }
};

/** The arrays of a call, or of one item of its batch. */
struct EntryArrays : SegmentLayout {
  EntryArrays(const SegmentCall& call) : SegmentLayout(call.layout()) {
    for (size_t n = 0; n < kSegmentInputs; ++n) {
      if (auto& input = call.arrays[n]) {
        starts[n] = row_contiguous(*input, call.s).data<std::byte>();
      }
    }
  }

  EntryArrays item(int64_t number) const {
    auto own = *this;
    for (size_t n = 0; n < kSegmentInputs; ++n) {
      own.starts[n] += number * item_strides[n] * element_bytes[n];
    }
    return own;
  }

  /** Null if the call has no such array. */
  template <typename T>
  const T* data(SegmentInput input) const {
    return reinterpret_cast<const T*>(starts[input]);
  }

  /**
   * Calls `loop(id_of)`, where `id_of(entry)` reads one side's ids as unsigned.
   * If the call has no such ids, it gives the entry itself.
   */
  SCATTER64_INLINE void with_id_reader(SegmentInput input, auto loop) const {
    if (element_bytes[input] == 8) {
      loop([ids = data<uint64_t>(input)](auto entry) { return ids[entry]; });
    } else if (auto* ids = data<uint32_t>(input)) {
      loop([=](auto entry) { return ids[entry]; });
    } else {
      loop([](auto entry) { return uint32_t(entry); });
    }
  }

  // These are within the entries, whatever the arrays hold.

  int64_t offset(int64_t segment) const {
    return std::min(data<uint32_t>(kTargetOffsets)[segment], entries);
  }

  Span places(int64_t segment) const {
    auto end = offset(segment + 1);
    return {std::min(offset(segment), end), end};
  }

  uint32_t entry(int64_t place) const {
    auto* order = data<uint32_t>(kTargetOrder);
    return order ? std::min(order[place], entries - 1) : place;
  }

  /** The work of one entry or segment, for parallel_ranges(). */
  double steps_each() const {
    return 1 + tuning::kStepsPerByte * width * element_bytes[kSourceRows];
  }

  std::array<const std::byte*, kSegmentInputs> starts{};
};

/**
 * Divides the numbers from 0 to `length`, for each item of the batch, among the
 * threads. It calls `run(item, span)` for each range of them.
 */
void parallel_spans(
    int64_t batch,
    int64_t length,
    double steps_each,
    auto run) {
  parallel_ranges(batch * length, steps_each, [&](int64_t begin, int64_t end) {
    for (auto item = begin / length; item * length < end; ++item) {
      auto first = item * length;
      run(item,
          Span{
              std::max<int64_t>(begin - first, 0),
              std::min(end - first, length)});
    }
  });
}

/** Up to kSharedSegment places of a segment that is longer than that. */
struct Part {
  int64_t item;
  int64_t segment;
  Span places;
  /** The parts of the same segment, which are adjacent in their list. */
  Span siblings;
};

/**
 * Calls `run(item, segments)` in parallel, with about equal shares of work. It
 * must skip each segment that is longer than kSharedSegment. Returns the parts
 * of those.
 */
std::vector<Part> for_each_share(const EntryArrays& call, auto run) {
  std::vector<Part> parts;
  std::mutex mutex;
  auto share = [&](int64_t item, Span work) {
    auto own = call.item(item);
    // The work before a segment is one step for each place and each segment.
    auto first_from = [&](int64_t steps) {
      int64_t low = 0, high = own.targets;
      while (low < high) {
        auto middle = (low + high) / 2;
        if (own.offset(middle) + middle < steps) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      return low;
    };
    Span segments{first_from(work.begin), first_from(work.end)};
    run(item, segments);
    for (auto segment = segments.begin; segment < segments.end; ++segment) {
      constexpr auto kMost = tuning::kSharedSegment;
      if (auto all = own.places(segment); all.size() > kMost) {
        std::lock_guard lock(mutex);
        int64_t first = parts.size();
        Span siblings{first, first + (all.size() + kMost - 1) / kMost};
        for (auto at = all.begin; at < all.end; at += kMost) {
          parts.push_back(
              {item, segment, {at, std::min(at + kMost, all.end)}, siblings});
        }
      }
    }
  };
  parallel_spans(
      call.batch,
      int64_t{call.entries} + call.targets,
      call.steps_each(),
      share);
  return parts;
}

/** Calls `run(number)` for each part, in parallel. */
void for_each_part(const EntryArrays& call, std::span<Part> parts, auto run) {
  if (!parts.empty()) {
    parallel_each(
        parts.size(), call.steps_each() * tuning::kSharedSegment, run);
  }
}

/** A pairwise reduction into the first number. `merge(a, b)` adds b to a. */
void merge_in_pairs(Span numbers, auto merge) {
  for (int64_t step = 1; step < numbers.size(); step *= 2) {
    for (auto n = numbers.begin; n + step < numbers.end; n += 2 * step) {
      merge(n, n + step);
    }
  }
}

} // namespace mlx_scatter64::cpu
