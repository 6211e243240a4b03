// Running values for every slot, in one copy for each thread or piece of a
// split.

#pragma once

#include "mlx_scatter64/backend/cpu/indexing/split.h"
#include "mlx_scatter64/backend/cpu/runtime/scratch.h"
#include "mlx_scatter64/backend/cpu/runtime/threads.h"

namespace mlx_scatter64::cpu {

template <typename T>
class PrivateCopies {
 public:
  /** If `first` is given, it serves as copy 0, and needs no start. */
  PrivateCopies(const Split& split, int64_t slots, T* first = nullptr)
      : split_(split),
        slots_(slots),
        // A page apart, so that no core prefetches another's.
        pitch_(slots + tuning::kPageBytes / sizeof(T)),
        owned_from_(first ? 1 : 0),
        memory_((split.copy_count() - owned_from_) * pitch_),
        copies_(split.copy_count()) {
    copies_[0] = first;
  }

  /**
   * Calls `reduce(piece, copy)` for each piece of `nest`, after `start(copy)`
   * if that is the copy's first. A thread that comes too late leaves its copy
   * unused.
   */
  void reduce(
      const LoopNest& nest,
      auto start,
      auto reduce,
      const std::function<void()>& meanwhile = nullptr) {
    auto run = [&](const LoopNest& piece, int number) {
      auto& copy = copies_[number];
      if (!copy) {
        start(copy = memory_.data() + (number - owned_from_) * pitch_);
      }
      reduce(piece, copy);
    };
    split_.for_each_piece(nest, run, meanwhile);
    std::erase(copies_, nullptr);
  }

  /**
   * For each stretch of slots, merges the copies into the first in their order,
   * by `join(into, from, count)`. It then calls `finish(first_slot, merged,
   * count)`.
   */
  void merge(auto join, auto finish) const {
    auto steps = copies_.size() * sizeof(T) * tuning::kStepsPerByte;
    parallel_stretches(
        slots_, steps, tuning::kTile, [&](int64_t first, int64_t count) {
          for (auto* copy : std::span(copies_).subspan(1)) {
            join(copies_[0] + first, copy + first, count);
          }
          finish(first, copies_[0] + first, count);
        });
  }

 private:
  Split split_;
  int64_t slots_;
  int64_t pitch_;
  int owned_from_;
  Scratch<T> memory_;
  std::vector<T*> copies_;
};

} // namespace mlx_scatter64::cpu
