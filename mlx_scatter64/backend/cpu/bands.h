// Sorts a job's rows by the *band* of the result that they go to. A band is a
// stretch of whole rows, small enough that work on it stays in the cache.

#pragma once

#include <numeric>

#include "mlx_scatter64/backend/cpu/job.h"
#include "mlx_scatter64/backend/cpu/scratch.h"

namespace mlx_scatter64::cpu {

class Bands {
 public:
  /** A band has the rows that begin within so many slots. */
  static constexpr int64_t kSpan = tuning::kBandSlots;
  static constexpr int64_t kMostSlots = 2 * kSpan;

  /** Whether every step of `job` is a whole row, which a band can hold. */
  static bool can_take(const Job& job) {
    auto& layout = job.layout();
    return layout.dims.size() == 2 && layout.origin == 0 &&
        job.dim().slot_stride == 0 && job.row().slot_stride == 1 &&
        job.row().size == layout.row_pitch && job.row().size <= kSpan;
  }

  /** For a result with `slots` slots. It is a counting sort. */
  Bands(const Job& job, int64_t slots)
      : targets_(job.step_count()), ends_((slots - 1) / kSpan + 1) {
    auto width = job.row().size;
    for (int64_t band = 0; band <= count(); ++band) {
      auto first = (band * kSpan + width - 1) / width * width;
      first_slots_.push_back(std::min(first, slots));
    }
    job.for_each_target([&](auto targets) {
      for (auto to : targets) {
        ++ends_[to.slot / kSpan];
      }
    });
    std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), int64_t{0});
    job.for_each_target([&](auto targets) {
      for (auto to : targets) {
        auto band = to.slot / kSpan;
        to.slot -= first_slots_[band];
        targets_.data()[ends_[band]++] = to;
      }
    });
  }

  int64_t count() const {
    return ends_.size();
  }

  SlotRange slots(int64_t band) const {
    return {first_slots_[band], first_slots_[band + 1]};
  }

  /** In the job's order. Their slots count from the start of the band. */
  std::span<const Target> targets(int64_t band) const {
    auto* all = targets_.data();
    return {all + (band > 0 ? ends_[band - 1] : 0), all + ends_[band]};
  }

 private:
  Scratch<Target> targets_;
  std::vector<int64_t> ends_;
  std::vector<int64_t> first_slots_;
};

} // namespace mlx_scatter64::cpu
