// Loops that read a flat loop nest's indices as they go, and so need only one
// pass.

#pragma once

#include "mlx_scatter64/backend/cpu/indexing/loops.h"
#include "mlx_scatter64/backend/cpu/scatter/reducer.h"

namespace mlx_scatter64::cpu {

/**
 * For single updates into adjacent slots.
 *
 * Indices are read as a signed `Word`, whatever their dtype, since there is one
 * of these for every functor and each is slow to compile.
 */
template <typename Op, typename T, typename U, typename Word>
class FlatLoop {
 public:
  static void run(const FlatLine& line) {
    with_vectors([&line] { FlatLoop(line).reduce(line); });
  }

 private:
  using Unsigned = std::make_unsigned_t<Word>;
  static constexpr int64_t kGroup = tuning::kGroup;

  explicit FlatLoop(const FlatLine& line)
      : out_(reinterpret_cast<T*>(line.out)), size_(line.size) {}

  void reduce(const FlatLine& line) const {
    Strided<Word> indices(line.indices, 0, 1);
    Strided<U> updates(line.updates, 0, line.update_stride);
    auto count = line.count;
    // Slots are prefetched while the indices to do it with are left.
    auto least_to_prefetch =
        line.misses_cache ? kGroup + tuning::kSlotsAhead : INT64_MAX;
    // Updates that are not adjacent are copied here, so that one loop serves.
    U copies[kGroup];
    std::fill_n(copies, updates.stride == 0 ? kGroup : 0, updates[0]);
    while (count >= kGroup) {
      auto* group = updates.stride == 1
          ? updates.data
          : reinterpret_cast<const std::byte*>(copies);
      if (updates.stride != 0 && updates.stride != 1) [[unlikely]] {
        for (int64_t i = 0; i < kGroup; ++i) {
          copies[i] = updates[i];
        }
      }
      prefetch_adjacent<Word, false>(
          indices.data, tuning::kInputsAhead, kGroup);
      prefetch_adjacent<U, false>(
          updates.data, tuning::kInputsAhead * updates.stride, kGroup);
      auto steps = kGroup;
      if (is_one_slot(indices)) {
        reduce_into_one(indices[0], {group, 0, 1});
      } else {
        if (count >= least_to_prefetch) {
          prefetch_slots(indices.from(tuning::kSlotsAhead));
        }
        if (are_in_range(indices)) [[likely]] {
          reduce_group(indices, {group, 0, 1});
        } else {
          // More are likely to follow, and each would be a mispredicted branch.
          steps = line.misses_cache ? kGroup : std::min(count, tuning::kBlock);
          reduce_any(line, indices.data, updates, steps);
        }
      }
      indices = indices.from(steps);
      updates = updates.from(steps);
      count -= steps;
    }
    if (count > 0) {
      reduce_any(line, indices.data, updates, count);
    }
  }

  bool is_one_slot(Strided<Word> indices) const {
    Word first = indices[0];
    if (first != indices[kGroup - 1] || uint64_t(first) >= size_) [[likely]] {
      return false;
    }
    Word differences = 0;
    // Here and below, GCC would otherwise unroll instead of vectorising.
#pragma GCC unroll 1
    for (int64_t i = 0; i < kGroup; ++i) {
      differences |= indices[i] ^ first;
    }
    return differences == 0;
  }

  bool are_in_range(Strided<Word> indices) const {
    // Negative if an index is, or if one is greater than the last.
    Unsigned signs = 0, last = size_ - 1;
#pragma GCC unroll 1
    for (int64_t i = 0; i < kGroup; ++i) {
      signs |= indices[i] | (last - indices[i]);
    }
    return Word(signs) >= 0;
  }

  // In registers, where a load need not wait for the last store.
  void reduce_into_one(Word slot, Strided<U> updates) const {
    T total = out_[slot];
#pragma GCC unroll 1
    for (int64_t i = 0; i < kGroup; ++i) {
      total = Op{}(total, updates[i]);
    }
    out_[slot] = total;
  }

  void prefetch_slots(Strided<Word> indices) const {
    for (int64_t i = 0; i < kGroup; ++i) {
      prefetch<T, true>(out_, wrap(indices[i], size_));
    }
  }

  // A load may wait until it is known where the stores before it go. So a few
  // updates are read before any of them is stored.
  void reduce_group(Strided<Word> indices, Strided<U> updates) const {
    constexpr int64_t kTogether = 4;
#pragma GCC unroll 1
    for (int64_t first = 0; first < kGroup; first += kTogether) {
      Word slots[kTogether];
      std::conditional_t<kNeedsF16C<U>, float, U> values[kTogether];
      for (int64_t i = 0; i < kTogether; ++i) {
        slots[i] = indices[first + i];
        if constexpr (kNeedsF16C<U>) {
          values[i] = Widened<U, 1>(updates.from(first + i).data).values[0];
        } else {
          values[i] = updates[first + i];
        }
      }
      for (int64_t i = 0; i < kTogether; ++i) {
        out_[slots[i]] = Op{}(out_[slots[i]], values[i]);
      }
    }
  }

  [[gnu::noinline]] static void reduce_any(
      const FlatLine& line,
      const std::byte* index_data,
      Strided<U> updates,
      int64_t count) {
    auto loop = [out = reinterpret_cast<T*>(line.out),
                 size = line.size,
                 mode = line.mode,
                 updates,
                 count](auto indices) {
      for (int64_t i = 0; i < count; ++i) {
        if (auto slot = resolve(indices[i], size, mode); slot != kDropped) {
          out[slot] = Op{}(out[slot], updates[i]);
        }
      }
    };
    line.is_signed ? loop(Strided<Word>(index_data, 0, 1))
                   : loop(Strided<Unsigned>(index_data, 0, 1));
  }

  T* out_;
  uint64_t size_;
};

/**
 * For short rows of adjacent slots and updates, with 64-bit indices. It stops
 * at an index that is negative or too great, and returns how many steps it
 * took.
 */
template <typename Op, typename T, typename U>
int64_t reduce_short_rows(const FlatLine& line) {
  auto loop = [&line](int64_t width) SCATTER64_INLINE_LAMBDA {
    auto* out = reinterpret_cast<T*>(line.out);
    auto size = line.size, pitch = uint64_t(line.pitch);
    Strided<uint64_t> indices(line.indices, 0, 1);
    Strided<U> rows(line.updates, 0, line.update_stride);
    int64_t step = 0, count = line.count;
    auto prefetched = width * sizeof(T) > kVectorBytes || line.misses_cache
        ? count - tuning::kMostRowsAhead
        : 0;
    for (; step < count && indices[step] < size; ++step, rows = rows.from(1)) {
      auto* row = out + indices[step] * pitch;
      if (step < prefetched) {
        auto ahead = indices[step + tuning::kMostRowsAhead] * pitch;
        prefetch_ends<T, true>(out, ahead, width);
      }
      prefetch<std::byte, false>(rows.data, tuning::kRowBytesAhead);
      reduce_adjacent<Op, U>(row, rows.data, width);
    }
    return step;
  };
  // Narrow elements have too many remainders to compile a copy for each.
  constexpr int64_t kRemainders = sizeof(U) >= 4 ? kLanes<T, U> : 1;
  return with_vectors([=, width = line.width] {
    return with_known_remainder<kRemainders>(width, loop);
  });
}

/** For adjacent updates that all go to the first slot. It reads no indices. */
template <typename Op, typename T, typename U>
void fold(const FlatLine& line) {
  auto* out = reinterpret_cast<T*>(line.out);
  with_vectors([out, data = line.updates, count = line.count] {
    T total = *out;
    for (int64_t i = 0; i < count; ++i) {
      total = Op{}(total, Strided<U>(data, 0, 1)[i]);
    }
    *out = total;
  });
}

/** Compiles the loops for a functor. */
template <typename Op, typename T, typename U = T>
Reducer reducer_of() {
  return {
      sizeof(T),
      sizeof(U),
      FlatLoop<Op, T, U, int32_t>::run,
      FlatLoop<Op, T, U, int64_t>::run,
      reduce_short_rows<Op, T, U>,
      fold<Op, T, U>,
      [](std::byte* bytes,
         const std::byte* source,
         std::span<const Target> targets,
         const Dim& row,
         bool misses_cache) {
        auto* out = reinterpret_cast<T*>(bytes);
        row.size == 1 ? reduce_slots<Op, U>(out, source, targets, misses_cache)
                      : reduce_rows<Op, U>(out, source, targets, row);
      }};
}

} // namespace mlx_scatter64::cpu
