// Sorts a loop nest's rows by the *band* of the result that they begin in. A
// band is small enough that work on it stays in the cache.

#pragma once

#include <numeric>

#include "mlx_scatter64/backend/cpu/indexing/prefetch.h"
#include "mlx_scatter64/backend/cpu/runtime/scratch.h"

namespace mlx_scatter64::cpu {

class Bands {
 public:
  /** A band has the rows that begin within so many slots. */
  static constexpr int64_t kSpan = tuning::kBandSlots;
  static constexpr int64_t kMostSlots = 2 * kSpan;

  /** What the bands of `nest` take in memory. */
  static int64_t bytes_for(const LoopNest& nest) {
    return nest.layout().update_count() / row_of(nest).size * sizeof(Target);
  }

  /** For a result with `slots` slots. It is a counting sort. */
  Bands(const LoopNest& whole, int64_t slots)
      : row_(row_of(whole)),
        targets_(bytes_for(whole) / sizeof(Target)),
        ends_((slots - 1) / kSpan + 1) {
    auto nest = row_.size == whole.row().size ? whole : whole.by_element();
    nest.for_each_target([&](auto targets) {
      for (auto to : targets) {
        ++ends_[to.slot / kSpan];
      }
    });
    std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), int64_t{0});
    nest.for_each_target([&](auto targets) {
      for (auto to : targets) {
        auto* place = targets_.data() + ends_[to.slot / kSpan]++;
        *place = {to.update, to.slot % kSpan};
        // The hardware follows only a few streams, and each band is one.
        prefetch<Target, true>(place, tuning::kCacheLineBytes / sizeof(Target));
      }
    });
  }

  int64_t count() const {
    return ends_.size();
  }

  /** Its slots are adjacent. */
  const Dim& row() const {
    return row_;
  }

  /** In the loop nest's order. Their slots count from the start of the band. */
  std::span<const Target> targets(int64_t band) const {
    auto* all = targets_.data();
    return {all + (band > 0 ? ends_[band - 1] : 0), all + ends_[band]};
  }

 private:
  // A row that a band could not hold is taken one element at a time.
  static Dim row_of(const LoopNest& nest) {
    bool fits = nest.row().slot_stride == 1 && nest.row().size <= kSpan;
    return fits ? nest.row() : Dim{};
  }

  Dim row_;
  Scratch<Target> targets_;
  std::vector<int64_t> ends_;
};

} // namespace mlx_scatter64::cpu
