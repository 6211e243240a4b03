// A scatter that reduces its updates into a wider *total* for each slot, and
// then makes the slot's result from its total. It has totals for every slot at
// once, or if that would take more memory, for one band at a time.

#pragma once

#include "mlx_scatter64/backend/cpu/indexing/loops.h"
#include "mlx_scatter64/backend/cpu/indexing/private_copies.h"
#include "mlx_scatter64/backend/cpu/scatter/task.h"
#include "mlx_scatter64/backend/cpu/sums/bands.h"

namespace mlx_scatter64::cpu {

/**
 * `Kind` is made from the task. It has a type Total, its passes() through all
 * the updates, and two functions of `(first_slot, totals, count)` for a stretch
 * of slots: start() and finish(). Those may skip a slot that gets no update. If
 * totals can be added, a small result has several copies of them.
 */
template <typename Kind>
class WithTotals {
 public:
  static void use(Task& task) {
    task.split = task.splitter().for_scatter(
        {.is_costly = !kCanAdd,
         .total_bytes = kCanAdd ? int64_t{sizeof(Total)} : 0});
    task.scratch_bytes = {double(
        is_banded(task) ? Bands::bytes_for(task.nest) : bytes_for_all(task))};
    task.run = [](const Task& own) {
      is_banded(own) ? WithTotals(own).by_band()
                     : WithTotals(own).all_at_once();
    };
  }

 private:
  using Total = typename Kind::Total;

  static constexpr bool kCanAdd = requires(Total total) { total + total; };

  explicit WithTotals(const Task& task)
      : task_(task), kind_(task), passes_(Kind::passes(task)) {}

  static int64_t bytes_for_all(const Task& task) {
    return task.slots * sizeof(Total) *
        (task.split.has_copy_per_piece ? task.split.pieces : 1);
  }

  // A band's updates are read as they are stored, so they must need no cast.
  static bool is_banded(const Task& task) {
    return !task.split.has_copy_per_piece && !task.updates.needs_cast() &&
        Bands::bytes_for(task.nest) + tuning::kBandedBytes <=
        bytes_for_all(task);
  }

  void reduce(const LoopNest& share, SlotRange range, Total* totals) const {
    for (auto& pass : passes_) {
      task_.reduce(pass, share, range, totals);
    }
  }

  void all_at_once() const {
    if constexpr (kCanAdd) {
      if (task_.split.has_copy_per_piece) {
        PrivateCopies<Total> copies(task_.split, task_.slots);
        copies.reduce(
            task_.nest,
            [&](Total* copy) { kind_.start(0, copy, task_.slots); },
            [&](auto& piece, Total* copy) { reduce(piece, {}, copy); });
        return copies.merge(add_each<Total>, [&](auto... stretch) {
          kind_.finish(stretch...);
        });
      }
    }
    Scratch<Total> memory(task_.slots);
    auto* totals = memory.data();
    auto steps = sizeof(Total) * tuning::kStepsPerByte;
    parallel_stretches(
        task_.slots, steps, tuning::kTile, [&](auto first, auto count) {
          kind_.start(first, totals + first, count);
        });
    task_.split.for_each_share(task_.nest, [&](auto& share, auto range) {
      reduce(share, range, totals);
    });
    parallel_stretches(
        task_.slots, steps, tuning::kTile, [&](auto first, auto count) {
          kind_.finish(first, totals + first, count);
        });
  }

  // Gives the same bits as all_at_once(), and visits only the updated rows.
  void by_band() const {
    Bands bands(task_.nest, task_.slots);
    auto width = bands.row().size;
    auto steps = double(task_.nest.layout().update_count()) / bands.count();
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
              bytes_of(totals),
              task_.updates.data(),
              targets,
              bands.row(),
              false);
        }
        for (auto row : rows) {
          kind_.finish(first + row, totals + row, width);
          is_started[row] = false;
        }
        rows.clear();
      }
    });
  }

  const Task& task_;
  Kind kind_;
  std::vector<Reducer> passes_;
};

} // namespace mlx_scatter64::cpu
