// The common case in one loop: adjacent indices into adjacent slots.

#pragma once

#include "mlx_scatter64/backend/cpu/loops.h"

namespace mlx_scatter64::cpu {

/**
 * Indices are read as a signed `Word`, whatever their dtype, since there is one
 * of these for every functor and each is slow to compile.
 */
template <typename Op, typename T, typename U, typename Word>
class FlatLoop {
 public:
  FlatLoop(T* out, const IndexedAxis& axis, Mode mode)
      : out_(out),
        size_(axis.size),
        is_signed_(mx::issubdtype(axis.dtype, mx::signedinteger)),
        mode_(mode) {}

  void operator()(
      const std::byte* index_data,
      Strided<U> updates,
      int64_t count,
      bool misses_cache) const {
    // A local copy, so the compiler knows that no store changes it.
    const auto loop = *this;
    Strided<Word> indices(index_data, 0, 1);
    while (count >= kGroup + tuning::kSlotsAhead) {
      prefetch_adjacent<Word, false>(
          indices.data, tuning::kInputsAhead, kGroup);
      prefetch_adjacent<U, false>(
          updates.data, tuning::kInputsAhead * updates.stride, kGroup);
      auto steps = kGroup;
      if (loop.is_one_slot(indices)) {
        loop.reduce_into_one(indices[0], updates);
      } else {
        if (misses_cache) {
          loop.prefetch_slots(indices.from(tuning::kSlotsAhead));
        }
        if (auto done = loop.reduce_while_in_range(indices, updates);
            done < kGroup) {
          // More are likely to follow, and each would be a mispredicted branch.
          steps = misses_cache ? kGroup : std::min(count, tuning::kBlock);
          reduce_any(indices.from(done).data, updates.from(done), steps - done);
        }
      }
      indices = indices.from(steps);
      updates = updates.from(steps);
      count -= steps;
    }
    reduce_any(indices.data, updates, count);
  }

 private:
  static constexpr int64_t kGroup = tuning::kGroup;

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

  // In registers, where a load need not wait for the last store.
  void reduce_into_one(Word slot, Strided<U> updates) const {
    auto fold = [&](Strided<U> run) {
      T total = out_[slot];
#pragma GCC unroll 1
      for (int64_t i = 0; i < kGroup; ++i) {
        total = Op{}(total, run[i]);
      }
      out_[slot] = total;
    };
    updates.stride == 1 ? fold({updates.data, 0, 1}) : fold(updates);
  }

  void prefetch_slots(Strided<Word> indices) const {
    for (int64_t i = 0; i < kGroup; ++i) {
      prefetch<T, true>(out_, wrap(indices[i], size_));
    }
  }

  // A branch that is never taken costs less than wrapping a negative index.
  int64_t reduce_while_in_range(Strided<Word> indices, Strided<U> updates)
      const {
#pragma GCC unroll 16
    for (int64_t i = 0; i < kGroup; ++i) {
      uint64_t slot = indices[i];
      if (slot >= size_) [[unlikely]] {
        return i;
      }
      out_[slot] = Op{}(out_[slot], updates[i]);
    }
    return kGroup;
  }

  [[gnu::noinline]] void reduce_any(
      const std::byte* index_data,
      Strided<U> updates,
      int64_t count) const {
    auto loop =
        [out = out_, size = size_, mode = mode_, updates, count](auto indices) {
          for (int64_t i = 0; i < count; ++i) {
            if (auto slot = resolve(indices[i], size, mode); slot != kDropped) {
              out[slot] = Op{}(out[slot], updates[i]);
            }
          }
        };
    is_signed_ ? loop(Strided<Word>(index_data, 0, 1))
               : loop(Strided<std::make_unsigned_t<Word>>(index_data, 0, 1));
  }

  T* out_;
  uint64_t size_;
  bool is_signed_;
  Mode mode_;
};

} // namespace mlx_scatter64::cpu
