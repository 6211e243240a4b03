// A scatter that reduces its updates into a wider *total* for each slot, and
// then makes the slot's result from its total. It has totals for every slot at
// once, or if that would take more memory, for one band at a time.

#pragma once

#include "mlx_scatter64/backend/cpu/bands.h"
#include "mlx_scatter64/backend/cpu/loops.h"
#include "mlx_scatter64/backend/cpu/reducer.h"
#include "mlx_scatter64/backend/cpu/sums.h"
#include "mlx_scatter64/backend/cpu/threads.h"
#include "mlx_scatter64/backend/cpu/updates.h"

namespace mlx_scatter64::cpu {

template <typename Total>
Strided<Total> adjacent(const Total* totals) {
  return {reinterpret_cast<const std::byte*>(totals), 0, 1};
}

inline std::byte* bytes_of(void* data) {
  return static_cast<std::byte*>(data);
}

/** A band's updates are read as they are stored, so they must need no cast. */
inline bool suits_bands(const Job& job, bool needs_cast, int64_t total_bytes) {
  return !needs_cast &&
      Bands::bytes_for(job) + tuning::kBandedBytes <= total_bytes;
}

/**
 * `Kind` has a type Total, and two functions of `(first_slot, totals, count)`
 * for a stretch of slots: start() and finish(). Those may skip a slot that gets
 * no update. If a split is privatized, copies of a total are merged by adding.
 */
template <typename Kind>
class WithTotals {
 public:
  /** Each of `passes` goes through all the updates. */
  WithTotals(const Sum& sum, Kind kind, std::vector<Reducer> passes)
      : job_(sum.job),
        split_(sum.split),
        updates_(sum.updates, sum.out.dtype()),
        slots_(sum.out.size()),
        kind_(kind),
        passes_(std::move(passes)) {}

  void operator()() const {
    bool is_banded = split_.strategy != Strategy::Privatized &&
        suits_bands(job_, updates_.needs_cast(), slots_ * sizeof(Total));
    is_banded ? by_band() : all_at_once();
  }

 private:
  using Total = typename Kind::Total;

  void reduce(const Job& share, SlotRange range, Total* totals) const {
    for (auto& pass : passes_) {
      updates_.read(share, range, [&](auto& part, auto* data) {
        pass.reduce(part, range, data, bytes_of(totals));
      });
    }
  }

  void for_each_stretch(int64_t copies, auto run) const {
    auto steps = copies * sizeof(Total) * tuning::kStepsPerByte;
    parallel_ranges(slots_, steps, [&](int64_t begin, int64_t end) {
      for (; begin < end; begin += tuning::kTile) {
        run(begin, std::min(tuning::kTile, end - begin));
      }
    });
  }

  void all_at_once() const {
    bool has_copies = split_.strategy == Strategy::Privatized;
    int64_t copies = has_copies ? split_.pieces : 1;
    // A page apart, so that no core prefetches another's.
    int64_t pitch = slots_ + has_copies * tuning::kPageBytes / sizeof(Total);
    Scratch<Total> memory(copies * pitch);
    auto* totals = memory.data();
    if (has_copies) {
      parallel_for(copies, split_.threads, [&](int64_t copy, int) {
        auto* own = totals + copy * pitch;
        kind_.start(0, own, slots_);
        reduce(job_.slice(split_.dimension, copy, copies), {}, own);
      });
    } else {
      for_each_stretch(1, [&](int64_t first, int64_t count) {
        kind_.start(first, totals + first, count);
      });
      split_.for_each_share(
          job_, [&](auto& share, auto range) { reduce(share, range, totals); });
    }
    for_each_stretch(copies, [&](int64_t first, int64_t count) {
      if constexpr (requires(Total total) { total + total; }) {
        for (int64_t copy = 1; copy < copies; ++copy) {
          auto others = adjacent(totals + copy * pitch + first);
          reduce_row<std::plus<>>(totals + first, 1, others, count);
        }
      }
      kind_.finish(first, totals + first, count);
    });
  }

  // Gives the same bits as all_at_once(), and visits only the updated rows.
  void by_band() const {
    Bands bands(job_, slots_);
    auto width = bands.row().size;
    auto steps = double(job_.layout().update_count()) / bands.count();
    parallel_ranges(bands.count(), steps, [&](int64_t band, int64_t end) {
      Scratch<Total> memory(Bands::kMostSlots);
      auto* totals = memory.data();
      std::vector<uint8_t> is_started(Bands::kSpan);
      std::vector<int64_t> rows;
      for (; band < end; ++band) {
        auto first = band * Bands::kSpan;
        auto targets = bands.targets(band);
        for (auto to : targets) {
          if (!std::exchange(is_started[to.slot], true)) {
            kind_.start(first + to.slot, totals + to.slot, width);
            rows.push_back(to.slot);
          }
        }
        for (auto& pass : passes_) {
          pass.reduce_targets(
              bytes_of(totals), updates_.data(), targets, bands.row(), false);
        }
        for (auto row : rows) {
          kind_.finish(first + row, totals + row, width);
          is_started[row] = false;
        }
        rows.clear();
      }
    });
  }

  Job job_;
  Split split_;
  Updates updates_;
  int64_t slots_;
  Kind kind_;
  std::vector<Reducer> passes_;
};

} // namespace mlx_scatter64::cpu
